"""Spacings in length and time: one name for each unit, whatever a format calls it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
_METERS = {
    "picometer": 1e-12,
    "angstrom": 1e-10,
    "nanometer": 1e-9,
    "micrometer": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "meter": 1.0,
}
_JITTER = 0.25  # of the usual interval. A choice: one dropped frame is four times as much

Step = tuple[Any, Any]  # a spacing and its unit, as a header gives them
_UNKNOWN = (1.0, NO_UNIT)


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
    """An image's `scale` and `units`, from the steps that a header gives for some of its axes.

    A sign there tells which way the stage or the scan went, and would mirror the image on screen.
    """
    each = (steps.get(letter, _UNKNOWN) for letter in axes)
    return spacings((size and abs(float(size)), unit) for size, unit in each)


def spacings(steps: Iterable[Step]) -> dict[str, Any]:
    """The same from a signed step for each axis. None, zero or NaN says that none is known."""
    known = [
        (float(size), unit_name(unit)) if size and 0 < abs(float(size)) < np.inf else _UNKNOWN
        for size, unit in steps
    ]
    if set(known) == {_UNKNOWN}:
        return {"scale": None, "units": None}
    scale, units = zip(*known, strict=True)
    return {"scale": scale, "units": units}


def length_in(unit: str, step: tuple[float, str] | None) -> float:
    """An image's step in that unit; 0 if it is no known length."""
    if step is None or step[1] not in _METERS:
        return 0.0
    return float(f"{abs(step[0]) * _METERS[step[1]] / _METERS[unit]:.12g}")


def time_step(intervals: ArrayLike, unit: str) -> tuple[Step, tuple[str, ...]]:
    """The usual interval, and a note if others are far from it."""
    gaps = np.asarray(intervals, float)
    gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
    if not gaps.size:
        return (None, unit), ()
    usual = np.quantile(gaps, 0.5, method="lower")
    if np.abs(gaps - usual).max() <= _JITTER * usual:
        return (float(f"{gaps.mean():.9g}"), unit), ()
    note = (
        f"Its frames are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} {unit} apart. "
        f"The result records the usual step, {usual:.4g} {unit}."
    )
    return (float(f"{usual:.9g}"), unit), (note,)
