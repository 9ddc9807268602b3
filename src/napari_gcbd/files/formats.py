"""Reading and writing images, in the format that a name's suffix gives."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType

import numpy as np

from napari_gcbd.arrays.axes import checked_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import reading
from napari_gcbd.files.limits import check_shape, size_in_bytes
from napari_gcbd.files.paths import check_not_a_source
from napari_gcbd.files.tiff_reader import SUFFIXES as TIFF_SUFFIXES
from napari_gcbd.files.units import unit_name

_FITS = (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz")
FITS_SUFFIXES = (*_FITS, ".fits.fz", ".fit.fz", ".fts.fz", ".fz")
_TIFF = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
_ZARR = (".ome.zarr", ".zarr")

# Modules are imported on first use, so that a TIFF costs no astropy.
_READERS = {
    **dict.fromkeys(FITS_SUFFIXES, "fits_reader"),
    **dict.fromkeys((*_TIFF, *TIFF_SUFFIXES), "tiff_reader"),
    **dict.fromkeys(_ZARR, "zarr_reader"),
    ".png": "png",
    ".czi": "vendors.czi",
    ".nd2": "vendors.nd2",
    **dict.fromkeys((".mrc", ".mrcs", ".map", ".rec", ".st"), "vendors.mrc"),
    **dict.fromkeys((".dv", ".r3d"), "vendors.dv"),
}
_WRITERS = {
    **dict.fromkeys(_FITS, "fits_writer"),
    **dict.fromkeys(_TIFF, "tiff_writer"),
    **dict.fromkeys(_ZARR, "zarr_writer"),
    ".png": "png",
}
READ_SUFFIXES = tuple(_READERS)
WRITE_SUFFIXES = tuple(_WRITERS)
IN_MEMORY_BYTES = 2**27


def suffix_of(path: Path) -> str:
    """The longest known suffix that the name ends in, in lower case; "" if there is none."""
    return max((s for s in READ_SUFFIXES if path.name.lower().endswith(s)), key=len, default="")


def read(path: str | PathLike[str], *, lazy: bool = False) -> list[Image]:
    """Read a file's images: one for each science extension, series or scene.

    Up to 128 MiB are read into numpy arrays. Larger files, and all with `lazy`, give arrays that
    read only what is indexed.

    Examples
    --------
    >>> (image,) = gcbd.read("stack.ome.tif")  # doctest: +SKIP
    >>> clean = gcbd.denoise(image.data, image.axes)  # doctest: +SKIP
    """
    path = Path(path).absolute()
    reader = _reader(path)
    with reading(path):
        images: list[Image] = reader.read(path, path.name[: -len(suffix_of(path))])
        for image in images:
            check_shape(path, image.shape)
        if lazy or sum(size_in_bytes(image.data) for image in images) > IN_MEMORY_BYTES:
            return images
        return [replace(image, data=np.asarray(image.data)) for image in images]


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


def _tidied(image: Image) -> Image:
    if not isinstance(image, Image):
        raise GCBDError("write takes images, not bare arrays. Pass gcbd.Image(array, axes).")
    if np.dtype(image.data.dtype).kind not in "uif":
        raise GCBDError(f"Pixels of type {image.data.dtype} cannot be written. Pass real numbers.")
    axes = checked_axes(image.axes, image.shape)
    for field in ("scale", "units", "translate"):
        if (values := getattr(image, field)) is not None and len(values) != len(axes):
            raise GCBDError(f"{field} has {len(values)} entries. Give one for each of {axes}.")
    names = image.channel_names
    return replace(
        image,
        axes=axes,
        scale=None if image.scale is None else tuple(map(float, image.scale)),
        translate=None if image.translate is None else tuple(map(float, image.translate)),
        units=None if image.units is None else tuple(map(unit_name, image.units)),
        channel_names=names
        if names and len(names) == replace(image, axes=axes).length("C")
        else None,
    )


def _reader(path: Path) -> ModuleType:
    if not path.exists():
        raise GCBDError(f"There is no file {path}. Check the name.")
    if path.name.lower().endswith(".zarr.partial"):
        raise GCBDError(f"{path} is an unfinished result. Run its command again to finish it.")
    suffix = suffix_of(path)
    if path.is_dir() and suffix not in _ZARR:
        raise GCBDError(f"{path} is a folder. Name the files in it, as in {path / '*.tif'}.")
    if not suffix:
        raise GCBDError(
            f"The format of {path} is not known from its name. Convert it, or give it the right "
            f"suffix: {', '.join(READ_SUFFIXES)}."
        )
    try:
        return import_module(f"napari_gcbd.files.{_READERS[suffix]}")
    except ModuleNotFoundError as error:
        if not _READERS[suffix].startswith("vendors."):
            raise
        raise GCBDError(
            f"Reading {suffix} files needs the 'formats' extra ({error.name} is missing). "
            'Install it with: pip install "napari-gcbd[formats]"'
        ) from error


def _writer(path: Path) -> ModuleType:
    if suffix_of(path) not in _WRITERS:
        raise GCBDError(f"Cannot write {path}. End its name in {', '.join(WRITE_SUFFIXES)}.")
    return import_module(f"napari_gcbd.files.{_WRITERS[suffix_of(path)]}")
