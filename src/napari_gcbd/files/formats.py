"""Reading and writing images, in the format that a name's suffix gives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from napari_gcbd.arrays.axes import axes_from_names, checked_axes, side_view_notes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import colours, numbered
from napari_gcbd.files.claims import writing
from napari_gcbd.files.image import NO_UNIT, PIXEL_FIELDS, Image, Origin
from napari_gcbd.files.lazy import reading
from napari_gcbd.files.limits import check_shape, size_in_bytes
from napari_gcbd.files.paths import check_not_a_source
from napari_gcbd.files.suffixes import (
    FITS,
    FITS_SUFFIXES,
    HAVE_DATASETS,
    READERS,
    TIFF,
    WRITERS,
    ZARR,
    stem_of,
    suffix_of,
)
from napari_gcbd.files.units import spacings

READ_SUFFIXES = tuple(READERS)
WRITE_SUFFIXES = tuple(WRITERS)
IN_MEMORY_BYTES = 2**27  # a choice: as float64, even 8-bit pixels then take only 1 GiB


def usual_suffix(source: Path) -> str:
    """That of a result, unless the user names another. MRC and HDF5 are written only on request."""
    suffix = suffix_of(source)
    if suffix in (*FITS, *TIFF, *ZARR, ".png"):
        return suffix
    return ".fits" if suffix in FITS_SUFFIXES else ".ome.tif"


def read(
    path: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    lazy: bool = False,
    dataset: str | None = None,
    stack: bool = False,
) -> list[Image]:
    """Read a file's images: one for each science extension, series, scene or stage position.

    `dataset` names what to read of an HDF5, NWB or FITS file: a data set, a group or an extension,
    or a pattern such as "*". With `stack`, a folder, a pattern or a list of numbered files gives
    one image.

    Up to 128 MiB are read into numpy arrays. Larger files, and all with `lazy`, give arrays that
    read only what is indexed.

    Examples
    --------
    >>> (image,) = gcbd.read("stack.ome.tif")  # doctest: +SKIP
    >>> clean = gcbd.denoise(image.data, image.axes)  # doctest: +SKIP
    """
    sources = [Path(path)] if isinstance(path, str | PathLike) else [Path(one) for one in path]
    if stack:
        images = [numbered.stacked(sources, partial(_opened, dataset=dataset))]
    elif len(sources) == 1:
        images = _opened(sources[0].absolute(), dataset)
    else:
        raise GCBDError("read takes one file. For several as one stack, pass stack=True.")
    return images if lazy else loaded_if_small(images)


def loaded_if_small(images: list[Image]) -> list[Image]:
    if sum(size_in_bytes(image.data) for image in images) > IN_MEMORY_BYTES:
        return images
    return [_in_memory(image) for image in images]


def _opened(path: Path, dataset: str | None) -> list[Image]:
    reader = _reader(path)
    choice = {} if dataset is None else {"dataset": dataset}
    if choice and READERS[suffix_of(path)] not in HAVE_DATASETS:
        raise GCBDError(
            f"{path} has no data sets to choose from: only HDF5, NWB and FITS files do. Read it "
            "without naming one."
        )
    with reading(path):
        images: list[Image] = reader.read(path, **choice)
    return [_completed(path, image, len(images)) for image in images]


def _completed(path: Path, image: Image, count: int) -> Image:
    """A reader names an image by what tells it from the file's others, and may give no origin."""
    check_shape(path, image.shape)
    name = f"{stem_of(path)} [{image.name}]" if count > 1 else stem_of(path)
    return replace(
        _with_planes(image), name=name, origin=image.origin or Origin((path,), image.shape)
    )


def _with_planes(image: Image) -> Image:
    """Formats that must have a Y hold a side view or a line scan as planes of one row."""
    sides = zip(image.axes, image.shape, strict=True)
    names = ["Q" if letter in "YX" and length == 1 else letter for letter, length in sides]
    axes = axes_from_names(names, image.shape, rgb=False)
    if any(image.shape[axes.index(letter)] == 1 for letter in "YX"):
        return image
    return replace(image, axes=axes, notes=(*side_view_notes(image.axes, axes), *image.notes))


def _in_memory(image: Image) -> Image:
    arrays = {name: getattr(image, name) for name in PIXEL_FIELDS}
    loaded: dict[str, Any] = {name: np.asarray(a) for name, a in arrays.items() if a is not None}
    return replace(image, **loaded)


def write(
    path: str | PathLike[str], images: Image | Sequence[Image], *, overwrite: bool = False
) -> None:
    """Write images to one file, whole or not at all, and never over a file they came from.

    Examples
    --------
    >>> gcbd.write("clean.ome.tif", dataclasses.replace(image, data=clean))  # doctest: +SKIP
    """
    path = Path(path)
    images = check(path, images, overwrite=overwrite)
    with writing(path):
        _writer(path).write(path, images, overwrite)


def check(path: Path, images: Image | Sequence[Image], *, overwrite: bool) -> list[Image]:
    """Refuse, without reading a pixel, what `write` would refuse. Gives the images, tidied."""
    writer = _writer(path)
    images = [_tidied(image) for image in (images if isinstance(images, Sequence) else [images])]
    if not images:
        raise GCBDError(f"There is no image to write to {path}. Pass at least one.")
    if suffix_of(path) not in FITS and any(np.dtype(i.data.dtype).itemsize > 8 for i in images):
        raise GCBDError(
            f"{path} cannot hold long doubles. Convert the image to float64, or write a .fits file."
        )
    check_not_a_source(path, [f for image in images if image.origin for f in image.origin.files])
    writer.check(path, images, overwrite)
    return images


def stored_type(path: Path, dtype: np.dtype) -> str:
    """What values of this type become, in a format that lacks it."""
    return np.dtype(getattr(_writer(path), "STORED_TYPES", {}).get(dtype.name, dtype)).name


def _tidied(image: Image) -> Image:
    if not isinstance(image, Image):
        raise GCBDError("write takes images, not bare arrays. Pass gcbd.Image(array, axes).")
    if np.dtype(image.data.dtype).kind not in "uif":
        raise GCBDError(f"Pixels of type {image.data.dtype} cannot be written. Pass real numbers.")
    axes = checked_axes(image.axes, image.shape)
    for field in ("scale", "units", "translate"):
        if (values := getattr(image, field)) is not None and len(values) != len(axes):
            raise GCBDError(f"{field} has {len(values)} entries. Give one for each of {axes}.")
    image = replace(image, axes=axes)
    if len(image.channel_names or ()) != image.length("C"):
        image = replace(image, channel_names=None)
    shown = image.channel_colours or ()
    if not all(map(colours.from_text, shown)):
        raise GCBDError(f"channel_colours {shown!r} are not all colours. Give each as '#rrggbb'.")
    shown = shown if len(shown) == image.length("C") else ()
    image = replace(image, channel_colours=colours.complete(map(colours.from_text, shown)))
    if image.translate is not None:
        image = replace(image, translate=tuple(map(float, image.translate)))
    sizes = [1.0] * len(axes) if image.scale is None else image.scale
    units = [NO_UNIT] * len(axes) if image.units is None else image.units
    return replace(image, **spacings(zip(sizes, units, strict=True)))


def _reader(path: Path) -> ModuleType:
    if not path.exists():
        raise GCBDError(f"There is no file {path}. Check the name.")
    if path.name.lower().endswith(".zarr.partial"):
        raise GCBDError(f"{path} is an unfinished result. Run its command again to finish it.")
    suffix = suffix_of(path)
    if path.is_dir() and suffix not in ZARR:
        raise GCBDError(
            f"{path} is a folder. Name the files in it, as in {path / '*.tif'}, or ask for them "
            "as one stack (--stack in the shell, stack=True in Python)."
        )
    if not suffix:
        raise GCBDError(
            f"The name of {path} is of no format that can be read: export the image as FITS or "
            "OME-TIFF from the program that made it, or give the file its right suffix."
        )
    return _imported(READERS[suffix], suffix)


def _writer(path: Path) -> ModuleType:
    if suffix_of(path) not in WRITERS:
        raise GCBDError(
            f"Cannot write {path}. End its name in .tif, .fits, .zarr, .h5, .mrc or .png."
        )
    return _imported(WRITERS[suffix_of(path)], suffix_of(path))


def _imported(module: str, suffix: str) -> ModuleType:
    try:
        return import_module(f"napari_gcbd.files.{module}")
    except ModuleNotFoundError as error:
        if not module.startswith("vendors."):
            raise
        raise GCBDError(
            f"{suffix} files need the 'formats' extra ({error.name} is missing). In your copy of "
            'the napari-gcbd repository, run: pip install ".[formats]"'
        ) from error
