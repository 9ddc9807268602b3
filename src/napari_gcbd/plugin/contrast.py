"""Contrast limits that are finite, and that a few bright stars do not set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_HALF_WINDOW = 512


def finite_limits(sample: NDArray, percent: float = 0.1) -> tuple[float, float]:
    """Contrast limits that ignore bad pixels and a few extreme ones."""
    if not (values := _finite(sample)).size:
        return 0.0, 1.0
    low, high = np.percentile(values, (percent, 100 - percent))
    if low == high:
        low, high = values.min(), values.max()
    return float(low), float(high if high > low else low + max(1, abs(low)))


def around_zero(data: Any, axes: str) -> tuple[float, float]:
    """Limits for a residual."""
    reach = max(map(abs, finite_limits(sample_of(data, axes))))
    return -reach, reach


def sample_of(data: Any, axes: str) -> NDArray:
    """The finite values in the middle of the middle plane, across channels: a bounded read."""
    reach = {"Y": _HALF_WINDOW, "X": _HALF_WINDOW, "C": 4, "S": 4}
    index = tuple(
        slice(max(0, n // 2 - reach.get(letter, 0)), n // 2 + reach.get(letter, 1))
        for letter, n in zip(axes, data.shape, strict=True)
    )
    return _finite(np.asarray(data[index]))


def _finite(values: NDArray) -> NDArray:
    return np.ma.masked_invalid(np.ma.asarray(values, float)).compressed()
