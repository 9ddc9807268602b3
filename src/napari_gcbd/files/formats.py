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

from napari_gcbd.arrays.axes import checked_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import colours, numbered
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import reading
from napari_gcbd.files.limits import check_shape, size_in_bytes
from napari_gcbd.files.paths import check_not_a_source
from napari_gcbd.files.tiff.reader import SUFFIXES as TIFF_SUFFIXES
from napari_gcbd.files.units import unit_name

_FITS = tuple(name + end for end in ("", ".gz", ".bz2") for name in (".fits", ".fit", ".fts"))
FITS_SUFFIXES = (*_FITS, ".fits.fz", ".fit.fz", ".fts.fz", ".fz")
_TIFF = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
_ZARR = (".ome.zarr", ".zarr")
_MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali")
_HDF5 = (".h5", ".hdf5")

# Modules are imported on first use, so that a TIFF costs no astropy.
_READERS = {
    **dict.fromkeys(FITS_SUFFIXES, "fits.reader"),
    **dict.fromkeys((*_TIFF, *TIFF_SUFFIXES), "tiff.reader"),
    **dict.fromkeys(_ZARR, "zarr.reader"),
    ".png": "png",
    **dict.fromkeys((".jpg", ".jpeg"), "jpeg"),
    ".npy": "npy",
    **dict.fromkeys((*_HDF5, ".nwb"), "hdf5.reader"),
    ".lif": "vendors.lif",
    ".czi": "vendors.czi",
    ".nd2": "vendors.nd2",
    **dict.fromkeys(_MRC, "vendors.mrc"),
    **dict.fromkeys((".dv", ".r3d"), "vendors.dv"),
}
_WRITERS = {
    **dict.fromkeys(_FITS, "fits.writer"),
    **dict.fromkeys(_TIFF, "tiff.writer"),
    **dict.fromkeys(_ZARR, "zarr.writer"),
    ".png": "png",
    **dict.fromkeys(_HDF5, "hdf5.writer"),
    **dict.fromkeys(_MRC, "vendors.mrc_writer"),
}
_HAVE_DATASETS = ("fits.reader", "hdf5.reader")
READ_SUFFIXES = tuple(_READERS)
WRITE_SUFFIXES = tuple(_WRITERS)
IN_MEMORY_BYTES = 2**27


def suffix_of(path: Path) -> str:
    """The longest known suffix that the name ends in, in lower case; "" if there is none."""
    return max((s for s in READ_SUFFIXES if path.name.lower().endswith(s)), key=len, default="")


def usual_suffix(source: Path) -> str:
    """That of a result, unless the user names another. MRC and HDF5 are written only on request."""
    suffix = suffix_of(source)
    if suffix in (*_FITS, *_TIFF, *_ZARR, ".png"):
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
        files = numbered.files_of(sources, suffix_of)
        name = numbered.name_of(files, suffix_of)
        images = [numbered.stacked(files, name, partial(_opened, dataset=dataset))]
    elif len(sources) == 1:
        images = _opened(sources[0].absolute(), dataset)
    else:
        raise GCBDError("read takes one file. For several as one stack, pass stack=True.")
    if lazy or sum(size_in_bytes(image.data) for image in images) > IN_MEMORY_BYTES:
        return images
    return [_in_memory(image) for image in images]


def _opened(path: Path, dataset: str | None) -> list[Image]:
    reader = _reader(path)
    choice = {} if dataset is None else {"dataset": dataset}
    if choice and _READERS[suffix_of(path)] not in _HAVE_DATASETS:
        raise GCBDError(
            f"{path} has no data sets to choose from: only HDF5, NWB and FITS files do. Read it "
            "without naming one."
        )
    with reading(path):
        images: list[Image] = reader.read(path, path.name[: -len(suffix_of(path))], **choice)
        for image in images:
            check_shape(path, image.shape)
        return images


def _in_memory(image: Image) -> Image:
    arrays = {name: getattr(image, name) for name in ("data", "variance", "bad")}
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
    path, images = Path(path), check(Path(path), images, overwrite=overwrite)
    try:
        _writer(path).write(path, images, overwrite)
    except OSError as error:
        raise GCBDError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error


def check(path: Path, images: Image | Sequence[Image], *, overwrite: bool) -> list[Image]:
    """Refuse, without reading a pixel, what `write` would refuse. Gives the images, tidied."""
    writer = _writer(path)
    images = [_tidied(image) for image in (images if isinstance(images, Sequence) else [images])]
    if not images:
        raise GCBDError(f"There is no image to write to {path}. Pass at least one.")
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
    channels = replace(image, axes=axes).length("C")
    names, shown = image.channel_names or (), image.channel_colours or ()
    if not all(map(colours.from_text, shown)):
        raise GCBDError(f"channel_colours {shown!r} are not all colours. Give each as '#rrggbb'.")
    return replace(
        image,
        axes=axes,
        scale=None if image.scale is None else tuple(map(float, image.scale)),
        translate=None if image.translate is None else tuple(map(float, image.translate)),
        units=None if image.units is None else tuple(map(unit_name, image.units)),
        channel_names=names if len(names) == channels else None,
        channel_colours=colours.complete(map(colours.from_text, shown))
        if len(shown) == channels
        else None,
    )


def _reader(path: Path) -> ModuleType:
    if not path.exists():
        raise GCBDError(f"There is no file {path}. Check the name.")
    if path.name.lower().endswith(".zarr.partial"):
        raise GCBDError(f"{path} is an unfinished result. Run its command again to finish it.")
    suffix = suffix_of(path)
    if path.is_dir() and suffix not in _ZARR:
        raise GCBDError(
            f"{path} is a folder. Name the files in it, as in {path / '*.tif'}, or ask for them "
            "as one stack (--stack in the shell, stack=True in Python)."
        )
    if not suffix:
        raise GCBDError(
            f"The format of {path} is not known from its name. Convert it, or give it the right "
            f"suffix: {', '.join(READ_SUFFIXES)}."
        )
    return _imported(_READERS[suffix], suffix)


def _writer(path: Path) -> ModuleType:
    if suffix_of(path) not in _WRITERS:
        raise GCBDError(f"Cannot write {path}. End its name in {', '.join(WRITE_SUFFIXES)}.")
    return _imported(_WRITERS[suffix_of(path)], suffix_of(path))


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
