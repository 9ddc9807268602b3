"""The curve of noise variance against signal level."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNREAD = 0.1  # a choice: the uncertainty of a curve or spectrum that the reader did not give
# Tuned:
_BINS = 16
_TOP_QUANTILE = 0.998  # the few levels above it, such as hot pixels, do not stretch the bins
_SLOPE_REACH = 3  # sigmas either side


@dataclass(frozen=True)
class Curve:
    """Straight between its knots, and flat beyond them. The two outer knots are extrapolated."""

    levels: NDArray
    variances: NDArray
    uncertainty: NDArray  # of log sigma
    tails: NDArray  # the log of the kurtosis over 3; NaN where it is unknown

    def sigma(self, level: NDArray) -> NDArray:
        return np.sqrt(np.interp(level, self.levels, self.variances))

    def slope(self, level: NDArray) -> NDArray:
        """d(variance)/d(level), over a few sigma either side so that kinks do not show."""
        reach = _SLOPE_REACH * np.sqrt(self.variances)
        low = np.maximum(self.levels - reach, self.levels[0])
        high = np.minimum(self.levels + reach, self.levels[-1])
        rise = self.sigma(high) ** 2 - self.sigma(low) ** 2
        slopes = rise / (high - low)
        return np.interp(level, self.levels, slopes, right=0)

    @property
    def is_assumed(self) -> bool:
        """The paper's recipe takes the curve to be flat, and its network never reads it."""
        return len(self.levels) == 2

    @staticmethod
    def flat(variance: float) -> "Curve":
        return Curve(np.arange(2.0), np.full(2, variance), np.full(2, UNREAD), np.full(2, np.nan))


def level_bins(level: NDArray, fewest: int) -> list[NDArray]:
    """Indices by level. Bins go half by rank and half by value, to reach rare levels."""
    order = np.argsort(level, kind="stable")
    ranked = level[order]
    span = max(np.quantile(ranked, _TOP_QUANTILE, method="lower") - ranked[0], 1e-12)
    place = np.linspace(0, 1, len(order)) + np.minimum((ranked - ranked[0]) / span, 1)
    edges = [len(order)]
    for edge in np.searchsorted(place, np.linspace(2, 0, _BINS + 1)[1:-1]):
        if edges[-1] - edge >= fewest and edge >= fewest:
            edges.append(int(edge))
    return np.split(order, edges[:0:-1])
