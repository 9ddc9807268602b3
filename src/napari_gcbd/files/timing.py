"""One time step for frames that may be unevenly spaced."""

import numpy as np
from numpy.typing import ArrayLike

from napari_gcbd.files.units import Step

_JITTER = 0.25  # of the usual interval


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
