"""Writing FITS. HDUs that were not denoised are copied from the source."""

import bz2
import gzip
import math
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import check_writable, whole_file
from napari_gcbd.files.fits import rubin_index
from napari_gcbd.files.fits.extensions import Role, extensions_of
from napari_gcbd.files.fits.header import header_for, of_the_input, storage
from napari_gcbd.files.fits.reader import FitsOrigin
from napari_gcbd.files.fits.source import open_bytes, opened
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_space, size_in_bytes
from napari_gcbd.files.paths import stamp
from napari_gcbd.files.stream import fill

_BLOCK = 2880  # bytes: the standard pads every header and array to a multiple
_COPY_BYTES = 2**24
_PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2}
_ERRORS = (Role.WEIGHT, Role.VARIANCE, Role.SIGMA)


@dataclass(frozen=True)
class _Copy:
    """An HDU's bytes in the source."""

    path: Path
    start: int
    stop: int
    padding: bytes
    header: bytes = b""  # a new one, where the bytes are only its data


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_writable(path, overwrite)
    check_space(path, sum(size_in_bytes(image.data) for image in images))
    if frame := _frame(images):
        source = frame.files[0]
        if not source.exists() or stamp([source]) != frame.stamp:
            raise GCBDError(
                f"{source} has moved or changed since it was read, so its other extensions cannot "
                "be copied. Open it again, or write a TIFF."
            )


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    with whole_file(path, overwrite) as scratch:
        packer = _PACKERS.get(path.suffix.lower())
        plain = scratch.with_name("unpacked") if packer else scratch
        with plain.open("wb") as file:
            for part in _parts(images):
                if isinstance(part, _Copy):
                    _copy(part, file)
                else:
                    _append(part, file, plain)
        rubin_index.update(plain)
        if packer:
            with plain.open("rb") as source, packer.open(scratch, "wb", compresslevel=6) as packed:
                shutil.copyfileobj(source, packed)


def _frame(images: Sequence[Image]) -> FitsOrigin | None:
    """The source whose other HDUs the output takes."""
    origin = next(filter(None, (image.origin_as(FitsOrigin) for image in images)), None)
    return origin if origin and origin.count > 1 else None


def _parts(images: Sequence[Image]) -> list[Image | _Copy]:
    """Each image takes its source HDU's place. Any that has none goes at the end."""
    if (frame := _frame(images)) is None:
        return list(images)
    parts: list[Image | _Copy] = []
    errors = _error_planes(frame.files[0]) if any(image.provenance for image in images) else []
    with opened(frame.files[0], disable_image_compression=True) as hdus:
        for index, hdu in enumerate(hdus):
            info, padding = hdu.fileinfo(), b" " if isinstance(hdu, fits.TableHDU) else b"\0"
            part = _Copy(frame.files[0], info["hdrLoc"], info["datLoc"] + hdu.size, padding)
            if index in errors:
                header = of_the_input(hdu.header).tostring().encode("ascii")
                part = replace(part, start=info["datLoc"], header=header)
            parts.append(part)
    for image in images:
        origin = image.origin_as(FitsOrigin)
        if origin and origin.stamp == frame.stamp and isinstance(parts[origin.index], _Copy):
            parts[origin.index] = image
        else:
            parts.append(image)
    return parts


def _error_planes(source: Path) -> list[int]:
    with opened(source) as hdus:
        return [one.index for one in extensions_of(hdus) if one.role in _ERRORS]


def _copy(part: _Copy, file: BinaryIO) -> None:
    file.write(part.header)
    with open_bytes(part.path) as source:
        source.seek(part.start)
        for start in range(part.start, part.stop, _COPY_BYTES):
            file.write(source.read(min(_COPY_BYTES, part.stop - start)))
    file.write(part.padding * (-file.tell() % _BLOCK))


def _append(image: Image, file: BinaryIO, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)  # about the source's cards, which it mends
        file.write(header_for(image, primary=file.tell() == 0).tostring().encode("ascii"))
    stored, zero = storage(np.dtype(image.data.dtype))
    array = RawArray(path, file.tell(), image.shape, stored)
    end = array.offset + math.ceil(size_in_bytes(array) / _BLOCK) * _BLOCK
    file.truncate(end)
    file.seek(end)
    fill(array, image, encode=_less_bzero if zero else np.asarray)


def _less_bzero(values: NDArray) -> NDArray:
    """BZERO is half the type's range, so taking it off flips the top bit."""
    size = values.itemsize
    return (values.astype(f"u{size}") ^ (1 << (8 * size - 1))).astype(storage(values.dtype)[0])
