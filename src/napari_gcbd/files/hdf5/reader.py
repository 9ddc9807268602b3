"""Reading the images and movies of an HDF5 or NWB file."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.datasets import named, only
from napari_gcbd.files.hdf5 import attributes, nwb
from napari_gcbd.files.hdf5.storage import checked_files
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import LazyArray
from napari_gcbd.files.watch import Watch

_NARROWEST = 8  # a choice: anything narrower is taken for a table, unless it is asked for by name


@dataclass(frozen=True)
class Hdf5Origin(Origin):
    dataset: str
    attributes: dict[str, dict[str, attributes.Attribute]]  # of it and the groups above it, by name
    fill_value: NDArray | None


def read(path: Path, dataset: str | None = None) -> list[Image]:
    with h5py.File(path, "r") as file:
        return [_image(path, file, name) for name in _chosen(path, file, dataset)]


def _chosen(path: Path, file: h5py.File, wanted: str | None) -> list[str]:
    wanted = (wanted or "").strip("/")
    if wanted and isinstance(found := file.get(wanted), h5py.Dataset):
        if not _holds_pixels(found):
            raise GCBDError(
                f"{wanted} in {path} is no image: it has shape {found.shape} and type "
                f"{found.dtype}. Name a data set of real numbers along two or more axes."
            )
        return [wanted]
    shapes = {name: file[name].shape for name in _likely_images(file)}
    if not shapes:
        raise GCBDError(
            f"{path} holds no image. If its movies are in external files, open those; if a data "
            "set was overlooked, name it (--dataset in the shell, dataset= in Python)."
        )
    if wanted:
        return named(path, shapes, wanted, separator="/")
    if all(attributes.OURS in file[name].attrs for name in shapes):
        return list(shapes)
    return [only(path, shapes)]


def _holds_pixels(item: Any) -> bool:
    is_array = isinstance(item, h5py.Dataset) and item.ndim > 1 and item.size > 0
    return is_array and item.dtype.kind in "buif"


def _likely_images(file: h5py.File) -> list[str]:
    def is_likely(item: Any) -> bool:
        if not _holds_pixels(item):
            return False
        if nwb.is_nwb(file):
            return nwb.is_image(item)
        return attributes.OURS in item.attrs or sorted(item.shape)[-2] >= _NARROWEST

    names: list[str] = []
    file.visit_links(names.append)
    # A soft link is another name for something that is listed anyway.
    hard = [name for name in names if not isinstance(file.get(name, getlink=True), h5py.SoftLink)]
    likely = [name for name in hard if is_likely(file.get(name))]
    # Booleans beside an image are its mask. Alone, they are a mask to be read.
    return [name for name in likely if file[name].dtype.kind != "b"] or likely


def _image(path: Path, file: h5py.File, name: str) -> Image:
    dataset = file[name]
    files = tuple(dict.fromkeys([path, *checked_files(path, dataset)]))
    meaning = nwb if nwb.is_nwb(file) and nwb.is_image(dataset) else attributes
    parts = name.split("/")
    places = ["/" + "/".join(parts[:depth]) for depth in range(len(parts) + 1)]
    kept = {place: attributes.plain_attributes(file[place]) for place in places}
    fill, bad = attributes.fill_value(dataset), None
    origin = Hdf5Origin(files, dataset.shape, places[-1], kept, fill)
    fetch = partial(_fetch, path, name, Watch(files[1:]))
    data = LazyArray(path, dataset.shape, dataset.dtype, fetch)
    if fill is not None and np.isfinite(fill):
        bad = LazyArray(path, dataset.shape, bool, partial(_is_fill, data, fill))
    return Image(data, name=name, **meaning.description(dataset), origin=origin, bad=bad)


def _is_fill(data: LazyArray, fill: NDArray, box: Box) -> NDArray:
    return data[box] == fill


def _fetch(path: Path, name: str, others: Watch, box: Box) -> NDArray:
    try:
        with h5py.File(path, "r") as file:
            return file[name][box]
    finally:
        others.check()
