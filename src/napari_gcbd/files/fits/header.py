"""The header of an image that is written to FITS: the source's, less what no longer holds."""

import numpy as np
from astropy.io import fits

from napari_gcbd.files.fits.meaning import recorded
from napari_gcbd.files.fits.reader import FitsOrigin
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.units import ascii_symbol

_STALE = (
    *("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", "ZHECKSUM", "ZDATASUM"),
    *("DATAMIN", "DATAMAX", "DATAMEAN", "GOODMIN", "GOODMAX", "GOODMEAN", "IRAF-MIN", "IRAF-MAX"),
)
_OF_ERRORS = "Denoised: error, variance and weight planes describe the noisy input."
_OF_INPUT = "This plane describes the noisy input, and not the denoised image."
_MOST_NAMES = 999  # a keyword has eight letters, and GCBDC takes five


def storage(dtype: np.dtype) -> tuple[np.dtype, int]:
    """The type on disk, and BZERO. FITS has only unsigned bytes and signed wider integers."""
    if dtype.kind == "f":
        return np.dtype(">f4" if dtype.itemsize <= 4 else ">f8"), 0
    stored = np.dtype("u1" if dtype.itemsize == 1 else f">i{dtype.itemsize}")
    return stored, int(np.iinfo(dtype).min) - int(np.iinfo(stored).min)


def header_for(image: Image, primary: bool) -> fits.Header:
    origin = image.origin_as(FitsOrigin)
    cards = (_kept(origin.header) if origin else _described(image)).cards
    header = fits.Header([*_structure(image, primary), *cards])
    if "GCBDAXES" in header or not origin or image.axes != origin.axes:
        header["GCBDAXES"] = image.axes, "axes, from the last NAXIS to the first"
    if image.provenance and str(image.provenance) != str(recorded(header)):
        header.add_history(str(image.provenance))
    if image.provenance and _OF_ERRORS not in list(header.get("COMMENT", ())):
        header.add_comment(_OF_ERRORS)
    return header


def of_the_input(errors: fits.Header) -> fits.Header:
    """The header of an error plane that is copied beside a result. Its DATASUM still holds."""
    header = errors.copy()
    if _OF_INPUT not in list(header.get("COMMENT", ())):
        header.add_comment(_OF_INPUT)
        for keyword in ("CHECKSUM", "ZHECKSUM"):
            header.remove(keyword, ignore_missing=True, remove_all=True)
    return header


def _structure(image: Image, primary: bool) -> list[tuple[str, object]]:
    stored, zero = storage(np.dtype(image.data.dtype))
    return [
        ("SIMPLE", True) if primary else ("XTENSION", "IMAGE"),
        ("BITPIX", stored.itemsize * (-8 if stored.kind == "f" else 8)),
        ("NAXIS", len(image.shape)),
        *((f"NAXIS{n}", int(length)) for n, length in enumerate(reversed(image.shape), 1)),
        *([("EXTEND", True)] if primary else [("PCOUNT", 0), ("GCOUNT", 1)]),
        *([("BSCALE", 1), ("BZERO", zero)] if zero else []),
    ]


def _kept(source: fits.Header) -> fits.Header:
    header = source.copy(strip=True)
    for keyword in _STALE:
        header.remove(keyword, ignore_missing=True, remove_all=True)
    return header


def _described(image: Image) -> fits.Header:
    """Cards for an image from another format."""
    header = fits.Header([("OBJECT", _ascii(image.name))])
    for n, letter in enumerate(reversed(image.axes), 1):
        if letter != "Q" and (step := image.step(letter)):
            start = image.translate[-n] if image.translate else 0.0
            cards = {"CTYPE": letter, "CRPIX": 1.0, "CRVAL": start, "CDELT": step[0]}
            if step[1] != NO_UNIT:
                cards["CUNIT"] = _ascii(ascii_symbol(step[1]))
            header.extend((f"{keyword}{n}", value) for keyword, value in cards.items())
    for n, name in enumerate((image.channel_names or ())[:_MOST_NAMES], 1):
        header[f"GCBDC{n}"] = _ascii(name)
    if isinstance(image.mosaic, str):
        header["BAYERPAT"] = _ascii(image.mosaic)
    return header


def _ascii(text: str) -> str:
    """Cards hold printable ASCII alone; the rest is kept as Python's escapes."""
    return text.encode("unicode_escape").decode()
