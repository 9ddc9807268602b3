"""Units of length and time: one name for each, whatever a format calls it."""

from collections.abc import Mapping
from typing import Any

from napari_gcbd.files.image import NO_UNIT

# OME-Zarr's names, which napari knows too. The first spelling is OME-TIFF's.
_SPELLINGS = {
    "picometer": ("pm",),
    "angstrom": ("Å", "\u212b", "A", "\\u00C5", "Angstrom", "ångström"),
    "nanometer": ("nm",),
    "micrometer": ("µm", "μm", "um", "\\u00B5m", "micron"),
    "millimeter": ("mm",),
    "centimeter": ("cm",),
    "meter": ("m",),
    "inch": ("in", "inches"),
    "nanosecond": ("ns",),
    "microsecond": ("µs", "μs", "us", "\\u00B5s", "usec"),
    "millisecond": ("ms", "msec"),
    "second": ("s", "sec"),
    "minute": ("min",),
    "hour": ("h", "hr"),
    "day": ("d",),
    NO_UNIT: ("pixel", "px", "", "None", "dimensionless"),
}
_NAMES = {spelling: name for name, all_ in _SPELLINGS.items() for spelling in (name, *all_)}

Step = tuple[Any, Any]  # a spacing and its unit, as a header gives them


def unit_name(unit: object) -> str:
    """A unit that is not known keeps its spelling."""
    text = str(unit).strip()
    word = text.lower().removesuffix("s").replace("metre", "meter")
    return _NAMES.get(text) or (_NAMES.get(word, text) if len(word) > 2 else text)


def is_known(unit: str) -> bool:
    return unit in _SPELLINGS and unit != NO_UNIT


def is_time(unit: str) -> bool:
    return is_known(unit) and unit.endswith(("second", "minute", "hour", "day"))


def symbol(unit: str) -> str:
    return _SPELLINGS[unit][0] if unit in _SPELLINGS else unit


def ascii_symbol(unit: str) -> str:
    return symbol(unit).replace("µ", "u").replace("Å", "Angstrom")


def calibration(axes: str, steps: Mapping[str, Step]) -> dict[str, Any]:
    """An image's `scale` and `units`, from the steps that a header gives for some of its axes."""
    known = {
        letter: (float(size), unit_name(unit))
        for letter, (size, unit) in steps.items()
        if letter in axes and size and 0 < abs(float(size)) < float("inf")
    }
    if set(known.values()) <= {(1.0, NO_UNIT)}:
        return {}
    scale, units = zip(*(known.get(letter, (1.0, NO_UNIT)) for letter in axes), strict=True)
    return {"scale": scale, "units": units}
