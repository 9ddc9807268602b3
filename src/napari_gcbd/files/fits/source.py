"""Opening a FITS file, packed or plain, and cutting boxes out of its HDUs."""

import bz2
import gzip
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.files.lazy import by_plane

# A small gzip file is quick to read again from the top. bzip2 is too slow for that at any size.
_UNPACK_FROM_BYTES = {gzip: 2**22, bz2: 0}
_PACKERS = {b"\x1f\x8b": gzip, b"BZ": bz2}


class Unpacked:
    """A file to seek in. A packed one is unpacked once, since it seeks by reading from the top."""

    def __init__(self, path: Path) -> None:
        packer = _packer(path)
        stays = packer is None or path.stat().st_size < _UNPACK_FROM_BYTES[packer]
        self.source, self.copy = path, path if stays else None

    def __call__(self) -> Path:
        if self.copy is None:
            folder = Path(tempfile.mkdtemp(prefix="gcbd-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with open_bytes(self.source) as packed, (folder / "image.fits").open("wb") as plain:
                shutil.copyfileobj(packed, plain)
            self.copy = folder / "image.fits"
        return self.copy


def _packer(path: Path) -> Any:
    with path.open("rb") as file:
        return _PACKERS.get(file.read(2))


def open_bytes(path: Path) -> Any:
    packer = _packer(path)
    return packer.open(path) if packer else path.open("rb")


@contextmanager
def opened(path: Path, **options: bool) -> Iterator[fits.HDUList]:
    """Quietly: archives are full of cards that bend the standard, and sizes are checked here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        with path.open("rb") as file, fits.open(file, memmap=False, **options) as hdus:
            yield hdus


def has_blanks(header: fits.Header) -> bool:
    """astropy turns BLANK pixels into NaN only if it is not asked for shifted integers."""
    bits, blank = header["BITPIX"], header.get("BLANK")
    if bits < 0 or not isinstance(blank, int):
        return False
    return 0 <= blank < 256 if bits == 8 else -(2 ** (bits - 1)) <= blank < 2 ** (bits - 1)


def fetch(unpacked: Unpacked, index: int, blanks: bool, box: Box) -> NDArray:
    with opened(unpacked(), uint=not blanks) as hdus:
        return cut(hdus[index], box)


def cut(hdu: Any, box: Box) -> NDArray:
    section = hdu.section
    if extent(box) == section.shape:
        return np.asarray(section[...])
    if isinstance(hdu, fits.CompImageHDU):
        return np.asarray(section[box])
    # Whole rows are one read, where a window would be one for each row.
    return by_plane(lambda plane, at: section[*plane, at[0]][:, at[1]].copy(), 2, box)
