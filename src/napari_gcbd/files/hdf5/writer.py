"""Writing HDF5. A result from HDF5 keeps its place in the tree, and the attributes along it."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from napari_gcbd.files.atomic import check_writable, whole_file
from napari_gcbd.files.hdf5 import nwb
from napari_gcbd.files.hdf5.attributes import ABOUT_AXES, FILL_VALUE, describe
from napari_gcbd.files.hdf5.reader import Hdf5Origin
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_space, size_in_bytes
from napari_gcbd.files.stream import fill

_STALE = (*ABOUT_AXES, *nwb.IDENTITY, FILL_VALUE, "IMAGE_MINMAXRANGE")


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_writable(path, overwrite)
    check_space(path, sum(size_in_bytes(image.data) for image in images))


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    with whole_file(path, overwrite) as scratch:
        # The format of 1.8 is the first in which an attribute may be over 64 kB.
        with h5py.File(scratch, "w", libver=("v108", "v108")) as file:
            datasets = [_create(file, *pair) for pair in zip(_names(images), images, strict=True)]
            arrays = [RawArray(scratch, d.id.get_offset(), d.shape, d.dtype) for d in datasets]
        # Outside h5py, whose one lock would otherwise make a worker that reads HDF5 wait.
        for array, image in zip(arrays, images, strict=True):
            fill(array, image)


def _names(images: Sequence[Image]) -> list[str]:
    """Their sources' names, if they all have one and none clash; otherwise numbers."""
    names = [origin.dataset for image in images if (origin := image.origin_as(Hdf5Origin))]
    nested = any(other.startswith(f"{name}/") for name in names for other in names)
    if len(set(names)) == len(images) and not nested:
        return names
    if len(images) == 1:
        return ["/data"]
    return [f"/data{n:0{len(str(len(images) - 1))}}" for n in range(len(images))]


def _create(file: h5py.File, name: str, image: Image) -> h5py.Dataset:
    """In one piece, whose place in the file is fixed at once."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    dtype = np.dtype(image.data.dtype).newbyteorder("=")
    dataset = file.create_dataset(name, image.shape, dtype, dcpl=properties, fill_time="never")
    if origin := image.origin_as(Hdf5Origin):
        for place, attributes in origin.attributes.items():
            if place == origin.dataset or name == origin.dataset:
                holder = dataset if place == origin.dataset else file[place]
                for key in (key for key in attributes if key not in _STALE):
                    holder.attrs.create(key, attributes[key].value, dtype=attributes[key].dtype)
        _keep_fill_value(dataset, origin)
    describe(dataset, image)
    return dataset


def _keep_fill_value(dataset: h5py.Dataset, origin: Hdf5Origin) -> None:
    """Those pixels were copied. It must have the data set's type, which may be a new one."""
    if (fill := origin.fill_value) is not None and np.can_cast(fill.dtype, dataset.dtype):
        dataset.attrs[FILL_VALUE] = fill.astype(dataset.dtype)
