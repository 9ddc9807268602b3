"""Reading the science images of a FITS file, with astropy's values."""

import errno
import gzip
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names, guess_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin, Provenance
from napari_gcbd.files.lazy import Box, LazyArray, by_plane, extent
from napari_gcbd.files.limits import check_holds, check_piece, check_shape
from napari_gcbd.files.paths import stamp
from napari_gcbd.files.units import calibration

CARD_TEXT = 72
_UNPACK_FROM_BYTES = 2**22
# Words in the names of planes that describe the science image: errors, masks, weights and tables.
_NOT_SCIENCE = re.compile(
    r"(?<![A-Z])(ERR|ERRS|ERROR|ERRORS|UNC|UNCERT|UNCERTAINTY|SIG|SIGMA|STD|STDDEV|RMS|NOISE"
    r"|VAR|VARIANCE|IVAR|INVVAR|STAT|WHT|WGT|WEIGHT|WEIGHTS|WMAP|DQ|PIXELDQ|GROUPDQ|QUAL|QUALITY"
    r"|MASK|MSK|BPM|BADPIX|FLAG|FLAGS|CON|CTX|SAMP|TIME|EXP|EXPOSURE|EXPMAP|COV|COVERAGE|AREA"
    r"|PSF|WAVELENGTH|SEG|SEGMAP|D2IMARR|WCSDVARR)(?![A-Z])|MASK"
)


@dataclass(frozen=True)
class FitsOrigin(Origin):
    index: int  # of the HDU
    count: int  # of the file's HDUs
    header: fits.Header
    stamp: str


class _Unpacked:
    """A file to seek in. A large .gz is unpacked once, since gzip seeks by reading from the top."""

    def __init__(self, path: Path) -> None:
        self.source, self.copy = path, None if is_gzip(path) else path

    def __call__(self) -> Path:
        if self.copy is None and self.source.stat().st_size < _UNPACK_FROM_BYTES:
            return self.source
        if self.copy is None:
            folder = Path(tempfile.mkdtemp(prefix="gcbd-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            with gzip.open(self.source) as packed, (folder / "image.fits").open("wb") as plain:
                shutil.copyfileobj(packed, plain)
            self.copy = folder / "image.fits"
        return self.copy


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if is_gzip(path) else path.open("rb")


@contextmanager
def opened(path: Path, **options: bool) -> Iterator[fits.HDUList]:
    """Quietly: archives are full of cards that bend the standard, and sizes are checked here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        with path.open("rb") as file, fits.open(file, memmap=False, **options) as hdus:
            yield hdus


def read(path: Path, stem: str) -> list[Image]:
    try:
        return _read(path, stem)
    except OSError as error:
        if error.errno != errno.EINVAL:  # from astropy's seek to the end of the claimed pixels
            raise
        raise GCBDError(
            f"The header of {path} claims more than a file can hold, and past the limit of 2^42 "
            "pixels. The file is probably damaged: copy it again."
        ) from error


def _read(path: Path, stem: str) -> list[Image]:
    unpacked = _Unpacked(path)
    with opened(unpacked(), do_not_scale_image_data=True) as hdus:
        chosen = _science(hdus)
        for index in chosen:
            check_shape(path, hdus[index].shape)
            if isinstance(hdus[index], fits.CompImageHDU):
                check_piece(path, hdus[index].tile_shape, abs(hdus[index].header["BITPIX"]) // 8)
        if not chosen:
            raise GCBDError(f"{path} holds no image: {_contents(hdus)}. Choose a file that does.")
        _check_whole(path, unpacked())
        origins = [
            FitsOrigin((path,), hdus[i].shape, i, len(hdus), hdus[i].header.copy(), stamp([path]))
            for i in chosen
        ]
        labels = [f" [{_label(hdus[i], i)}]" if len(chosen) > 1 else "" for i in chosen]
    return [_image(o, stem + label, unpacked) for o, label in zip(origins, labels, strict=True)]


def _science(hdus: fits.HDUList) -> list[int]:
    """Those named SCI; else those whose names do not say otherwise; else whatever is there."""
    images = {
        index: f"{hdu.name} {hdu.header.get('HDUCLAS2', '')}".upper()
        for index, hdu in enumerate(hdus)
        if hdu.is_image
        and not isinstance(hdu, fits.GroupsHDU)
        and len(hdu.shape) > 1
        and 0 not in hdu.shape
    }
    likely = [index for index, words in images.items() if not _NOT_SCIENCE.search(words)]
    return [index for index in likely if images[index].startswith("SCI")] or likely or list(images)


def _contents(hdus: fits.HDUList) -> str:
    if any(isinstance(hdu, fits.GroupsHDU) for hdu in hdus):
        return "it has random groups (interferometer visibilities)"
    if any(hdu.is_image and len(hdu.shape) == 1 for hdu in hdus):
        return "its data have one axis, as a spectrum does"
    if any(not hdu.is_image for hdu in hdus):
        return "it has only tables"
    return "it has a header and no pixels"


def _check_whole(path: Path, plain: Path) -> None:
    with opened(plain, disable_image_compression=True) as hdus:
        claimed = hdus[-1].fileinfo()["datLoc"] + hdus[-1].size
    with open_bytes(plain) as file:
        check_holds(path, claimed, file.seek(0, 2))


def _label(hdu: Any, index: int) -> str:
    return f"{hdu.name},{hdu.ver}" if "EXTVER" in hdu.header else hdu.name or str(index)


def _image(origin: FitsOrigin, name: str, unpacked: _Unpacked) -> Image:
    header, shape = origin.header, origin.shape
    fetch = partial(_fetch, unpacked, origin.index, not _has_blanks(header))
    dtype = fetch((slice(0, 1),) * len(shape)).dtype
    axes, named = guess_axes(shape, rgb=False), str(header.get("GCBDAXES", ""))
    steps = {}
    if len(named) == len(shape):  # written here, from a format that has no sky coordinates
        axes = axes_from_names(named, shape, rgb=False)
        steps = {
            letter: (header.get(f"CDELT{n}"), header.get(f"CUNIT{n}", ""))
            for n, letter in enumerate(reversed(axes), 1)
            if header.get(f"CTYPE{n}") == letter
        }
    names = [header[key] for key in header if re.fullmatch(r"GCBDC\d+", key)]
    return Image(
        LazyArray(origin.files[0], shape, dtype, fetch),
        axes,
        name,
        **calibration(axes, steps),
        channel_names=tuple(str(n).encode().decode("unicode_escape") for n in names) or None,
        origin=origin,
        provenance=recorded(header),
    )


def recorded(header: fits.Header) -> Provenance | None:
    """A full HISTORY card runs on into the next."""
    lines = [str(line) for line in header.get("HISTORY", ())]
    return Provenance.parse("".join(x if len(x) == CARD_TEXT else x + "\n" for x in lines))


def _has_blanks(header: fits.Header) -> bool:
    """astropy turns BLANK pixels into NaN only if it is not asked for unsigned integers."""
    bits, blank = header["BITPIX"], header.get("BLANK")
    return bits > 8 and isinstance(blank, int) and -(2 ** (bits - 1)) <= blank < 2 ** (bits - 1)


def _fetch(unpacked: _Unpacked, index: int, unsigned: bool, box: Box) -> NDArray:
    with opened(unpacked(), uint=unsigned) as hdus:
        section = hdus[index].section
        if extent(box) == section.shape:
            return np.asarray(section[...])
        if isinstance(hdus[index], fits.CompImageHDU):
            return np.asarray(section[box])
        # Whole rows are one read, where a window would be one for each row.
        return by_plane(lambda plane, at: section[*plane, at[0]][:, at[1]].copy(), 2, box)
