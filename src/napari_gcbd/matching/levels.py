"""The simplest change of gain, offset or noise level that explains an image's curve of noise."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.curve import Curve
from napari_gcbd.matching.expectation import Expectation
from napari_gcbd.matching.reading import Reading

_COST_OF_A_PARAMETER = 6.0  # in chi-squared
_COST_OF_A_GAIN = 2.0
_OTHER_SHAPE = 0.15  # in log variance, beyond the tolerance
_END_SLACK = np.array([0, 0.25])  # backgrounds agree better between scenes than peaks do


class Tolerance(NamedTuple):
    """Differences in log variance that are left alone."""

    down: float
    up: float


class Change(NamedTuple):
    """In working units: level = gain × the model's + shift. Arrays hold candidates."""

    gain: NDArray | float = 1.0
    shift: NDArray | float = 0.0
    strength: NDArray | float = 1.0


class CurveFit:
    """One reading against one expectation. `zero` is the image's value 0 in working units."""

    def __init__(
        self, reading: Reading, expected: Expectation, tolerance: Tolerance, zero: float
    ) -> None:
        self.level, self.expected = reading.level, expected
        self.tolerance, self.zero = tolerance, zero
        self.read = expected.without_scene(reading)
        self.error = np.hypot(reading.error, np.median(expected.own.error))
        self.clean = self.read.clean

    def undone(self, change: Change) -> tuple[NDArray, NDArray]:
        """The bins' levels as the model would know them, and the rise in their log variance."""
        gain, shift, strength = (np.asarray(part)[..., None] for part in change)
        return (self.level - shift) / gain, 2 * np.log(gain * strength)

    def best_change(self) -> Change:
        unchanged = self._costs(Change())[0]
        if unchanged <= _COST_OF_A_PARAMETER or self._agrees_where_known():
            return Change()
        found = [(np.inf, np.inf, Change())]
        for family, scales, shifts in self._families():
            if min(cost for cost, *_ in found) > _COST_OF_A_PARAMETER * (scales + shifts):
                found.append(self._search(family, scales, shifts))
        _, misfit, change = min(found, key=lambda candidate: candidate[0])
        return change if misfit < unchanged and self._matters(change) else Change()

    def _agrees_where_known(self) -> bool:
        """A curve may turn beyond the model's levels, as a camera's does towards white."""
        known, (low, _, high) = self.expected.knows(self.level), self.expected.at(self.level)[0]
        deviations = (self._gap(low, high, np.zeros(1)) / self.error)[known]
        return bool((known & self.clean).sum() >= 2 and _robust(deviations) < 2)

    def has_other_shape(self, change: Change) -> bool:
        """Whether a good part of the known levels stay far off, whatever the change."""
        level, rise = self.undone(change)
        gap = self._gap(*self.expected.at(level)[0][::2], rise)
        known = self.expected.knows(level)
        far = known & (gap > _OTHER_SHAPE + max(self.tolerance) / 2 + self.error)
        return bool(far.sum() >= max(2, 0.25 * (known & self.clean | far).sum()))

    def extended_curve(self, change: Change) -> Curve | None:
        """The model's curve, continued by this reading where it is wrong on unknown levels."""
        (level, rise), expected, curve = self.undone(change), self.expected, self.expected.curve
        ends = level.clip(expected.darkest, expected.brightest)
        continued = 2 * np.log(curve.sigma(level) / curve.sigma(ends))
        low, _, high = (bound + continued for bound in expected.at(ends)[0])
        gap = self._gap(low, high, rise) / self.error
        told = ~expected.knows(level) & (self.clean | (self.read.high - rise < low))
        new = np.zeros(len(level), bool)
        for side in (told & (level < ends), told & (level > ends)):
            new |= side & (np.sum(gap[side] ** 2) > 2 * _COST_OF_A_PARAMETER)
        if not new.any():
            return None
        # The reading, brought as near to the curve as the model's own was at its end.
        aim = self.read.likely - rise - np.maximum(high - 2 * np.log(curve.sigma(level)), 0)
        first = expected.darkest if (new & (level < ends)).any() else -np.inf
        last = expected.brightest if (new & (level > ends)).any() else np.inf
        kept = curve.levels.clip(first, last)
        levels, order = np.unique([*kept, *level[new]], return_index=True)
        variances = np.r_[curve.sigma(kept) ** 2, np.exp(aim[new])][order]
        return replace(curve, levels=levels, variances=variances)

    def _gap(self, low: NDArray, high: NDArray, rise: NDArray) -> NDArray:
        above = self.read.low - rise - high - self.tolerance.up
        below = low - (self.read.high - rise) - self.tolerance.down
        return np.maximum(np.maximum(above, below), 0)

    def _costs(self, change: Change) -> tuple[NDArray, NDArray]:
        """How far a change is from possible, and that plus how far it is from likely."""
        (level, rise), expected = self.undone(change), self.expected
        bounds, unknown = expected.at(level)
        misfit = _robust(self._gap(bounds.low, bounds.high, rise) / self.error)
        # Anything fits where nothing is known. That counts against a change with no other support.
        vague = 2 * (self.clean * np.log1p(unknown)).mean(-1) * min(len(self.level), 8)
        supported = (self.clean & expected.knows(level)).any(-1)
        doubt = np.hypot(self.error, self.read.high - self.read.likely + unknown / 4)
        unlikely = _robust((self.read.likely - rise - bounds.likely) / doubt) / 2
        # Where the noise cannot tell two changes apart, the scene's levels do.
        moved = level[..., [0, -1]] - expected.own.level[[0, -1]]
        moved /= expected.sigma / 2 + np.ptp(expected.own.level) * _END_SLACK
        return misfit + vague * ~supported, misfit + vague + unlikely + np.log1p(moved**2).sum(-1)

    def _families(self) -> list[tuple[Callable[[NDArray, NDArray], Change], bool, bool]]:
        """Changes made from a factor and from where the darkest level lands; and which they use."""
        darkest = self.level[0]
        return [
            (lambda factor, _: Change(gain=factor, shift=self.zero * (1 - factor)), True, False),
            (lambda factor, _: Change(strength=factor), True, False),
            (lambda _, lands: Change(shift=darkest - lands), False, True),
            (lambda factor, lands: Change(factor, darkest - factor * lands), True, True),
            (lambda factor, lands: Change(1.0, darkest - lands, factor), True, True),
        ]

    def _search(
        self, family: Callable[[NDArray, NDArray], Change], scales: bool, shifts: bool
    ) -> tuple[float, float, Change]:
        """The family's best change on ever finer grids, after its whole cost and its misfit."""
        expected = self.expected
        typical = np.median(self.read.likely) - expected.typical
        centre = np.array([typical / 2, 0.0])
        # With two parameters, a short stretch of any curve would pass for any other.
        farthest = (0.1 if scales else 0.5) * expected.span / expected.sigma + 1
        widest = np.arcsinh(4 * farthest)
        reach = np.array([1.5 * scales, widest * shifts])
        # A change must not fit by moving the image to levels of which nothing is known.
        fewest_known = 0.8 * expected.knows(self.level).mean()
        for steps in (8, 3, 3) if scales and shifts else (24, 8):
            axes = (np.linspace(-1, 1, 2 * steps + 1) if free else [0] for free in (scales, shifts))
            grid = centre + reach * np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
            away = np.sinh(grid[:, 1].clip(-widest, widest)) / 4  # in sigmas, finest near zero
            lands = expected.own.level[0] + expected.sigma * away
            changes = Change(*np.broadcast_arrays(*family(np.exp(grid[:, 0]), lands)))
            misfit, cost = self._costs(changes)
            known = expected.knows(self.undone(changes)[0]).mean(-1)
            best = np.argmin(cost := cost + 1e3 * (known < fewest_known))
            centre, reach = grid[best], reach / steps
        price = _COST_OF_A_PARAMETER * (scales + shifts)
        change = Change(*(float(np.take(part, best)) for part in changes))
        # Where noise is the same at every level, a gain is named only if the levels show it.
        surcharge = _COST_OF_A_GAIN * (change.gain != 1)
        return cost[best] + price + surcharge, misfit[best] + price, change

    def _matters(self, change: Change) -> bool:
        """Whether it moves the noise that the denoiser is told of, or the image is far away."""
        (level, rise), curve = self.undone(change), self.expected.curve
        effect = rise + 2 * np.log(curve.sigma(level) / curve.sigma(self.level))
        own, margin = self.expected.own.level, 3 * self.expected.sigma
        far = self.level[0] > own[-1] + margin or self.level[-1] < own[0] - margin
        return bool(far or np.abs(effect).mean() > min(self.tolerance))


def _robust(deviations: NDArray) -> NDArray:
    """Chi-squared, but one wild level counts for little."""
    return 4 * np.log1p(deviations**2 / 4).sum(-1)
