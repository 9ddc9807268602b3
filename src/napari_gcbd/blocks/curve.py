"""The curve of noise variance against signal level."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.quantiles import median, quantile

_BINS = 16
_FEWEST = 10  # blocks in a bin
_PURE_BELOW = 1.3  # middle against high frequencies, where noise alone gives one


@dataclass(frozen=True)
class Curve:
    """Straight between its knots, and flat beyond them."""

    levels: NDArray
    variances: NDArray

    def sigma(self, level: NDArray) -> NDArray:
        return np.sqrt(np.interp(level, self.levels, self.variances))

    def slope(self, level: NDArray) -> NDArray:
        """d(variance)/d(level), over a few sigma either side so that kinks do not show."""
        reach = 3 * np.sqrt(self.variances)
        low = np.maximum(self.levels - reach, self.levels[0])
        high = np.minimum(self.levels + reach, self.levels[-1])
        rise = self.sigma(high) ** 2 - self.sigma(low) ** 2
        slopes = rise / (high - low)
        return np.interp(level, self.levels, slopes, right=0)

    @staticmethod
    def flat(variance: float) -> "Curve":
        return Curve(np.array([0.0, 1.0]), np.full(2, variance))


def level_bins(level: NDArray, fewest: int) -> list[NDArray]:
    """Indices of blocks by level. Bins go half by rank and half by value, to reach rare levels."""
    order = np.argsort(level, kind="stable")
    ranked = level[order]
    span = max(quantile(ranked, 0.998) - ranked[0], 1e-12)
    place = np.linspace(0, 1, len(order)) + np.minimum((ranked - ranked[0]) / span, 1)
    edges = [len(order)]
    for edge in np.searchsorted(place, np.linspace(2, 0, _BINS + 1)[1:-1]):
        if edges[-1] - edge >= fewest and edge >= fewest:
            edges.append(int(edge))
    return np.split(order, edges[:0:-1])


def _line(level: NDArray, variance: NDArray, error: NDArray, at: float) -> tuple[float, ...]:
    """Value at `at`, slope and the slope's standard error of a weighted straight line."""
    weight = error**-2
    centre, height = weight @ level / weight.sum(), weight @ variance / weight.sum()
    spread = weight @ (level - centre) ** 2 + 1e-12
    slope = weight @ ((level - centre) * (variance - height)) / spread
    return height + slope * (at - centre), slope, spread**-0.5


def fit_curve(level: NDArray, variance: NDArray, excess: NDArray) -> Curve:
    """Fit the blocks' variances. `excess` is above one where scene adds to a block's variance.

    Scene can only add, so a level with no pure blocks is given no more than the straight line
    through the pure levels allows.
    """
    bins = level_bins(level, _FEWEST)
    x = np.array([level[b].mean() for b in bins])
    v = np.array([_trimmed_mean(variance[b]) for b in bins])
    # Blocks overlap, and no bin is trusted to better than a few per cent.
    error = np.hypot(0.03 * v, [variance[b].std() * (2 / len(b)) ** 0.5 for b in bins])
    ratio = np.array([median(excess[b]) for b in bins])
    pure = ratio <= max(_PURE_BELOW, 1.1 * ratio.min())

    top = x[pure].max()
    height, slope, doubt = _line(x[pure], v[pure], error[pure], top)
    sure_slope = max(0.0, slope - 2.5 * doubt)
    reach = 2 * np.ptp(x[pure]) * sure_slope / doubt  # the surer the line, the further it holds
    bound = height + np.where(x > top, sure_slope, slope) * np.minimum(x - top, reach)
    v = np.where(pure, v, np.minimum(v, np.maximum(bound, v[pure].min())))

    error = np.where(pure, error, 0.03 * v)

    smooth = np.array([_local_value(x, v, error, i) for i in range(len(x))])
    # Single pixels reach further than block means do, so the line goes on a little at both ends.
    span, sigma = x[-1] - x[0], np.sqrt(smooth)
    below, above = max(sigma[0], 0.3 * span), max(sigma[-1], 2 * span)
    if sure_slope > 0:
        below = min(below, 0.6 * smooth[0] / sure_slope)
    rising = (len(x) < 4 or smooth[-1] > smooth[-3]) and x[-1] - top <= reach
    ends = smooth[0] - sure_slope * below, smooth[-1] + rising * sure_slope * above
    levels, first = np.unique([x[0] - below, *x, x[-1] + above], return_index=True)
    return Curve(levels, np.array([ends[0], *smooth, ends[1]])[first])


def _trimmed_mean(variance: NDArray) -> float:
    """A cosmic ray must not set a bin's level, but ordinary heavy tails must count."""
    return float(np.minimum(variance, 3 * quantile(variance, 0.75) + 1e-12).mean())


def _local_value(x: NDArray, v: NDArray, error: NDArray, index: int) -> float:
    """Smooth over neighbouring bins, and over all those within the noise of this level."""
    apart = np.minimum(
        np.abs(np.arange(len(x)) - index) / 1.2, np.abs(x - x[index]) / v[index] ** 0.5 * 2
    )
    value = _line(x, v, error * np.exp(np.minimum(apart**2 / 4, 30)), x[index])[0]
    return float(np.clip(value, 0.8 * v.min(), 1.2 * v.max()))
