"""What a reading should give at each level, if the noise is the model's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.bands import SIZE
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.matching.reading import Reading

# Scene has this many times more power in the coarser detail than in the finest: at least, usually.
_LEAST_SCENE_SLOPE, _USUAL_SCENE_SLOPE = 2.2, 5.0
_CLEAN_WITHIN = 0.6
_EVEN_BELOW = 0.25  # rise of the coarse band in busier blocks
_BEND, _MOST_BEND = 0.2, 0.5  # in log variance: for each span beyond the known levels, and in all


class Bounds(NamedTuple):
    """Logarithms of a variance."""

    low: NDArray
    likely: NDArray
    high: NDArray

    @property
    def clean(self) -> NDArray:
        """Whether there is so little scene that a reading tells of the noise."""
        return self.high - self.low < _CLEAN_WITHIN


class Expectation:
    """Spans both the model's own reading and its curve: a denoiser is right about either."""

    def __init__(self, own: Reading, curve: Curve) -> None:
        self.own, self.curve = own, curve
        even = own.rise[0] < _EVEN_BELOW
        self.coarser = max(1.0, float(np.quantile(own.coarser, 0.25))) if even else 1.0
        read, believed = self.without_scene(own), self._believed(own.level)
        # A reading of stars says nothing of the noise under them.
        told = read.clean if read.clean.any() else ~read.clean
        self._likely = np.interp(own.level, own.level[told], (read.likely - believed)[told])
        self._likely *= read.clean.any()
        # With heavy tails, the quietest blocks of an empty image are those with fewest outliers.
        outliers = np.sqrt(3 * np.expm1(np.nan_to_num(own.tails).clip(0))) / SIZE
        self._low = np.minimum(read.high - believed, 0) - np.minimum(outliers, np.median(outliers))
        self._high = np.maximum(
            np.where(read.clean, read.likely, read.low) - believed, self._likely
        )
        variance = np.exp(believed + self._likely)
        self.darkest, self.brightest = own.level[told][[0, -1]]
        self.sigma = float(np.sqrt(variance.min()))
        self.span = self.brightest - self.darkest + self.sigma
        self.typical = float(np.log(np.median(variance)))
        self._slopes = _slope_range(own.level[told], variance[told], own.error[told])

    def without_scene(self, reading: Reading) -> Bounds:
        """Scene only adds, and adds more to coarse detail than to fine."""
        excess = np.maximum(reading.coarser / self.coarser - 1, 0)
        most = np.minimum(excess / (_LEAST_SCENE_SLOPE - 1), 1 - 1e-12)
        usual = np.minimum(excess / (_USUAL_SCENE_SLOPE - 1), 0.85)
        high = np.log(reading.variance)
        return Bounds(high + np.log1p(-most), high + np.log1p(-usual), high)

    def at(self, level: NDArray) -> tuple[Bounds, NDArray]:
        """The bounds, and how much of their width is owed to going beyond the known levels."""
        known = level.clip(self.darkest, self.brightest)
        beyond, believed = level - known, self._believed(known)
        low, likely, high = (
            believed + np.interp(known, self.own.level, ratio)
            for ratio in (self._low, self._likely, np.maximum(self._high, 0))
        )
        least, usual, most = (
            np.log(np.maximum(1 + slope * beyond / np.exp(likely), 0.02)) for slope in self._slopes
        )
        bend = np.minimum(_BEND * np.abs(beyond) / self.span, _MOST_BEND)
        down, up = np.minimum(least, most) - bend, np.maximum(least, most) + bend
        return Bounds(low + down, likely + usual, high + up), up - down

    def knows(self, level: NDArray) -> NDArray:
        margin = self.sigma + 0.1 * self.span
        return (level > self.darkest - margin) & (level < self.brightest + margin)

    def _believed(self, level: NDArray) -> NDArray:
        return 2 * np.log(self.curve.sigma(level))


def _slope_range(level: NDArray, variance: NDArray, error: NDArray) -> tuple[float, float, float]:
    """The least, likely and greatest slope of a straight line through the variances."""
    weight = (np.hypot(error, 0.05) * variance) ** -2
    offset = level - np.average(level, weights=weight)
    spread = np.sum(weight * offset**2) + 1e-12
    slope = np.sum(weight * offset * variance) / spread
    residual = variance - np.average(variance, weights=weight) - slope * offset
    doubt = 2 * np.sqrt(max(1.0, np.mean(weight * residual**2)) / spread)
    likely = np.sign(slope) * max(abs(slope) - doubt / 2, 0)
    steepest = max(2 * likely, 0.5 * np.sqrt(variance.min()))  # that of four photons a pixel
    return max(slope - doubt, min(likely, 0)), likely, max(min(slope + doubt, steepest), likely)
