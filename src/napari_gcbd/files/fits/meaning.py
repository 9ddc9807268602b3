"""What a FITS header says of its pixels: their axes, colour filters, beam and maker."""

import re
from typing import Any

import numpy as np
from astropy.io import fits

from napari_gcbd.arrays.axes import axes_from_names, guess_axes
from napari_gcbd.arrays.beam import Beam
from napari_gcbd.files.image import Provenance
from napari_gcbd.files.units import Step, spacings

_CARD_TEXT = 72  # a card of 80 letters, less its keyword
# Values of CTYPEn, less their algorithm code: the FITS standard's, then those of older software.
_SPECTRAL = {
    **dict.fromkeys(("WAVE", "AWAV", "WAVELENGTH", "LAMBDA"), "wavelength"),
    **dict.fromkeys(("FREQ", "FREQUENCY"), "frequency"),
    **dict.fromkeys(("VRAD", "VOPT", "VELO", "BETA", "FELO", "VELOCITY", "VLSR"), "velocity"),
    **{"ENER": "energy", "ENERGY": "energy", "WAVN": "wavenumber", "ZOPT": "redshift"},
}
_TIMES = ("TIME", "UTC", "UT1", "TAI", "TT", "TDB", "TCB", "TCG", "GPS", "LOCAL", "MJD", "JD")
_SKY = re.compile(r"RA|DEC|.LON|.LAT|..LN|..LT")
_COLOURS = ("RGB", "COLOR", "COLOUR")
_STOKES = {
    **dict(enumerate("IQUV", 1)),
    **dict(enumerate(("YX", "XY", "YY", "XX", "LR", "RL", "LL", "RR"), -8)),
}
_PATTERN_CARDS = ("BAYERPAT", "BAYERPATT", "COLORTYP", "CFAPAT")
_OFFSET_CARDS = (("YBAYROFF", "BAYOFFY", "BAYEROFFY"), ("XBAYROFF", "BAYOFFX", "BAYEROFFX"))


def description(
    header: fits.Header, primary: fits.Header, shape: tuple[int, ...]
) -> dict[str, Any]:
    """An image's fields. Cards about the camera may stand in the primary header."""
    named = str(header.get("GCBDAXES", ""))
    if len(named) == len(shape):
        axes, notes = axes_from_names(named, shape, rgb=False), list[str]()
    else:
        axes, notes = _axes(header, primary, shape)
    steps, mosaic = _steps(header, axes), None
    if "S" not in axes:  # debayering often leaves the cards behind
        mosaic = _mosaic(header, shape) or _mosaic(primary, shape)
    return {
        "axes": axes,
        **spacings(steps.get(letter, (None, "")) for letter in axes),
        "channel_names": _channel_names(header, axes, shape),
        "mosaic": mosaic,
        "beam": _beam(header, axes),
        "spectral": "Z" in axes and _kind(header, len(axes) - axes.index("Z")) in _SPECTRAL,
        "notes": tuple(notes),
        "provenance": recorded(header),
    }


def recorded(header: fits.Header) -> Provenance | None:
    """A full HISTORY card runs on into the next. One that ended in a space is read without it."""
    return Provenance.parse("".join(str(x).ljust(_CARD_TEXT) for x in header.get("HISTORY", ())))


def _value(header: fits.Header, *keywords: str) -> Any:
    """That of the first keyword with a card that can be parsed."""
    for keyword in keywords:
        try:
            if (value := header.get(keyword)) is not None:
                return value
        except fits.VerifyError:
            continue
    return None


def _number(header: fits.Header, *keywords: str, default: float) -> float:
    try:
        return float(_value(header, *keywords))
    except (TypeError, ValueError):
        return default


def _kind(header: fits.Header, n: int) -> str:
    return re.split(r"[-( ]", str(_value(header, f"CTYPE{n}") or "").strip().upper())[0]


def _step(header: fits.Header, world: int, pixel: int, default: float = 0) -> float:
    """By how much one world coordinate rises with one pixel coordinate."""
    share = _number(header, f"PC{world}_{pixel}", default=float(world == pixel))
    step = _number(header, f"CDELT{world}", default=default) * share
    return _number(header, f"CD{world}_{pixel}", default=step)


def _axes(
    header: fits.Header, primary: fits.Header, shape: tuple[int, ...]
) -> tuple[str, list[str]]:
    letters, notes = list(guess_axes(shape, rgb=False)), []
    numbers = range(1, len(shape) + 1)
    sky = [n for n in numbers if _SKY.fullmatch(_kind(header, n)) and shape[-n] > 1]
    if len(sky) == 2:  # some cubes have their spectral axis first
        letters = [{sky[0]: "X", sky[1]: "Y"}.get(n, "Q") for n in reversed(numbers)]
    for n in numbers:
        kind, length = _kind(header, n), shape[-n]
        letter = _letter(kind, length)
        if not kind and n == len(shape) and length == _value(primary, "NINTS"):
            letter = "T"  # Webb's integrations
        elif not kind and len(shape) == length == 3:
            letter = "S"
        if letters[-n] != "Q" or letter in letters:
            continue
        letters[-n] = letter
        if letter == "S" and not kind:
            notes.append(
                "Its three planes are taken for red, green and blue. If they are frames, type T in "
                "place of S in a GCBD dock's axes, or in the shell pass --axes TYX."
            )
        if letter == "Z" and length > 1:
            notes.append(
                f"Its {length} planes run along {_SPECTRAL[kind]}, which is named Z. Lines "
                "below a signal-to-noise ratio of about 7 are weakened: measure those in the input."
            )
    return "".join(letters), notes


def _letter(kind: str, length: int) -> str:
    if kind in _SPECTRAL:
        return "Z"
    if kind in _TIMES:
        return "T"
    if kind in _COLOURS and length == 3:
        return "S"
    return "C" if kind in ("STOKES", *_COLOURS) else "Q"


def _steps(header: fits.Header, axes: str) -> dict[str, Step]:
    """Time, and what was written here. Sky and spectral coordinates stay in the header."""
    steps = {}
    for n, letter in enumerate(reversed(axes), 1):
        kind, size = _kind(header, n), _step(header, n, n)
        if kind == letter and "GCBDAXES" in header:
            steps[letter] = size, _value(header, f"CUNIT{n}") or ""
        elif letter == "T" and kind in _TIMES:
            usual = "d" if kind.endswith("JD") else "s"
            steps[letter] = abs(size), _value(header, f"CUNIT{n}", "TIMEUNIT") or usual
    return steps


def _channel_names(
    header: fits.Header, axes: str, shape: tuple[int, ...]
) -> tuple[str, ...] | None:
    if names := [header[key] for key in header if re.fullmatch(r"GCBDC\d+", key)]:
        return tuple(str(name).encode().decode("unicode_escape") for name in names)
    if "C" not in axes or _kind(header, n := len(axes) - axes.index("C")) != "STOKES":
        return None
    pixels = np.arange(1, shape[-n] + 1) - _number(header, f"CRPIX{n}", default=0)
    codes = _number(header, f"CRVAL{n}", default=0) + pixels * _step(header, n, n, default=1)
    return tuple(_STOKES.get(round(code), f"{code:g}") for code in codes)


def _beam(header: fits.Header, axes: str) -> Beam | None:
    """BMAJ and BMIN are full widths at half height, in degrees. BPA runs from north to east."""
    major = _number(header, "BMAJ", default=0)
    minor = _number(header, "BMIN", default=major)
    numbers = [len(axes) - axes.index(letter) for letter in "XY"]
    degrees = np.array([[_step(header, world, pixel) for pixel in numbers] for world in numbers])
    if not (major > 0 and minor > 0 and np.linalg.det(degrees)):
        return None
    angle = np.radians(_number(header, "BPA", default=0))
    directions = np.array([[np.sin(angle), np.cos(angle)], [np.cos(angle), -np.sin(angle)]])
    across, down = np.linalg.solve(degrees, directions * [major, minor]) / np.sqrt(8 * np.log(2))
    return Beam(float(down @ down), float(down @ across), float(across @ across))


def forget_mosaic(header: fits.Header) -> None:
    for keyword in (*_PATTERN_CARDS, *_OFFSET_CARDS[0], *_OFFSET_CARDS[1]):
        header.remove(keyword, ignore_missing=True, remove_all=True)


def _mosaic(header: fits.Header, shape: tuple[int, ...]) -> str | None:
    """The cards give the pattern at the picture's top left, which may be the array's last row."""
    texts = (str(_value(header, keyword)).strip().upper() for keyword in _PATTERN_CARDS)
    pattern = next((text for text in texts if re.fullmatch("[RGBCMYW]{4}", text)), None)
    if pattern is None:
        return None
    down, across = (int(_number(header, *keywords, default=0)) for keywords in _OFFSET_CARDS)
    if str(_value(header, "ROWORDER")).strip().upper() == "BOTTOM-UP":
        down += shape[-2] - 1
    return "".join(pattern[(y + down) % 2 * 2 + (x + across) % 2] for y, x in np.ndindex(2, 2))
