"""The simplest change of gain, offset or noise level that turns one curve of noise into another."""

from collections.abc import Callable
from dataclasses import astuple
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.curve import Curve

# Tuned:
SURE = 0.15  # the reader's uncertainty, up to which a level counts
_COST_OF_A_PARAMETER = 3.0  # in log likelihood
_COST_OF_A_GAIN = 1.0  # on top of that
_LEVELS_WORTH = 8  # independent measurements: the reader errs alike at levels near each other
_OTHER_SHAPE = 0.15  # in log sigma, beyond the tolerance
_END_SLACK = np.array([0, 0.25])  # backgrounds agree better between images than peaks do
_BEND = 0.3  # in log sigma: how far a curve may stray, one span beyond its known levels
_KNOWN_BEYOND = 0.1  # spans past the model's levels, and a sigma more, that still count as known
_ELSEWHERE = 100  # sigmas past them, and a span more, from where a flat curve agrees only by chance
_OTHER_SHARE = 0.25  # of the known levels, that must be off for the shape to be another
_FEWEST = 2  # levels that a conclusion rests on
_MOST_STRENGTH = 1e3  # a ratio of noise levels, past which the units must be others
_FACTOR_REACH = 1.5  # the search's, in log sigma either side of the ratio of the medians
# Its reach in spans, for a shift alone and with a factor. With two parameters, a short stretch of
# any curve would pass for any other.
_SHIFT_REACH, _SHIFT_REACH_WITH_FACTOR = 0.5, 0.1


class Change(NamedTuple):
    """In the model's scale: level = gain × the model's + shift. Arrays hold candidates."""

    gain: NDArray | float = 1.0
    shift: NDArray | float = 0.0
    strength: NDArray | float = 1.0


class _Family(NamedTuple):
    """Changes made from a factor and from where the darkest level lands; and which they use."""

    make: Callable[[NDArray | float, NDArray | float], Change]
    scales: bool = False
    shifts: bool = False


def _well_read(curve: Curve) -> Curve:
    """Its measured knots that are sure, or else the surest."""
    sure = curve.uncertainty[1:-1] <= max(SURE, curve.uncertainty.min())
    return Curve(*(part[1:-1][sure] for part in astuple(curve)))


class CurveFit:
    """An image's curve against the model's, both in the model's scale and from a value of 0."""

    def __init__(self, image: Curve, model: Curve, tolerance: float) -> None:
        self.image, self.model, self.tolerance = _well_read(image), model, tolerance
        self.ends = _well_read(model).levels[[0, -1]]
        self.sigma = float(np.sqrt(model.variances[1:-1].min()))
        self.span = float(np.ptp(self.ends)) + self.sigma
        self._log_ratio = np.log(np.median(self.image.variances) / np.median(model.variances)) / 2

    def levels(self, change: Change) -> NDArray:
        """The image's, as the model would know them."""
        gain, shift, _ = (np.asarray(part)[..., None] for part in change)
        return (self.image.levels - shift) / gain

    def _beyond(self, change: Change) -> NDArray:
        """How far each level lies outside the model's, in spans."""
        level = self.levels(change)
        return np.abs(level - level.clip(*self.ends)) / self.span

    def known(self, change: Change) -> NDArray:
        return self._beyond(change) < _KNOWN_BEYOND + self.sigma / self.span

    def _gaps(self, change: Change) -> tuple[NDArray, NDArray]:
        """The image's log sigma less the changed model's, and its uncertainty."""
        level, factor = self.levels(change), np.multiply(change.gain, change.strength)[..., None]
        gap = np.log(np.sqrt(self.image.variances) / (factor * self.model.sigma(level)))
        of_model = np.interp(level, self.model.levels, self.model.uncertainty)
        bend = _BEND * np.minimum(self._beyond(change), 1)
        return gap, np.hypot(self.image.uncertainty, of_model) + bend

    def best_change(self) -> Change:
        if self._agrees():
            return Change()
        found = [self._search(family) for family in self._families()]
        return min([(float(self._cost(Change())), Change()), *found], key=itemgetter(0))[1]

    def _agrees(self) -> bool:
        """A curve may turn beyond the model's levels, so the known ones decide if there are any."""
        (gap, error), known = self._gaps(Change()), self.known(Change())
        if self._beyond(Change()).min() > 1 + _ELSEWHERE * self.sigma / self.span:
            return False
        if known.sum() >= min(_FEWEST, len(known)):
            gap, error = gap[known], error[known]
        allowed = self.tolerance + np.minimum(error, SURE) / 2
        return bool(np.average(np.abs(gap) - allowed, weights=error**-2) < 0)

    def has_other_shape(self, change: Change) -> bool:
        """Whether a good part of the known levels stay far off, whatever the change."""
        (gap, error), known = self._gaps(change), self.known(change)
        far = known & (np.abs(gap) > _OTHER_SHAPE + self.tolerance / 2 + error)
        return bool(far.sum() >= max(_FEWEST, _OTHER_SHARE * known.sum()))

    def extended_curve(self, change: Change) -> Curve | None:
        """The model's curve, continued by the image's where it is wrong on unknown levels."""
        level, unknown = self.levels(change), ~self.known(change)
        wrong = np.abs(self._gaps(change)[0]) > self.tolerance + 2 * self.image.uncertainty
        below, above = (
            side & ((side & wrong).sum() >= _FEWEST)
            for side in (unknown & (level < self.ends[0]), unknown & (level > self.ends[1]))
        )
        if not (new := below | above).any():
            return None
        kept = np.ones(len(self.model.levels), bool)
        if below.any():
            kept &= self.model.levels >= self.ends[0]
        if above.any():
            kept &= self.model.levels <= self.ends[1]
        variances = self.image.variances / np.multiply(change.gain, change.strength) ** 2
        added = np.array([level, variances, self.image.uncertainty, self.image.tails])[:, new]
        knots = np.hstack([np.array(astuple(self.model))[:, kept], added])
        return Curve(*knots[:, np.argsort(knots[0])])

    def _cost(self, change: Change) -> NDArray:
        """The negative log likelihood, but one wild level counts for little."""
        gap, error = self._gaps(change)
        misfit = (np.log1p((gap / error) ** 2) + np.log(error)).mean(-1)
        # Where the noise cannot tell two changes apart, the signal's levels do.
        moved = self.levels(change)[..., [0, -1]] - self.ends
        moved /= self.sigma / 2 + np.ptp(self.ends) * _END_SLACK
        return _LEVELS_WORTH * misfit + np.log1p(moved**2).sum(-1) / 2

    def _families(self) -> list[_Family]:
        darkest = self.image.levels[0]
        families = [
            _Family(lambda factor, _: Change(gain=factor), scales=True),
            _Family(lambda factor, _: Change(strength=factor), scales=True),
            _Family(lambda _, lands: Change(shift=darkest - lands), shifts=True),
            _Family(lambda factor, lands: Change(factor, darkest - factor * lands), True, True),
            _Family(lambda factor, lands: Change(1.0, darkest - lands, factor), True, True),
        ]
        if abs(self._log_ratio) < np.log(_MOST_STRENGTH):
            return families
        return [family for family in families if family.make(np.e, 0).gain != 1]

    def _search(self, family: _Family) -> tuple[float, Change]:
        """The family's best change on ever finer grids, after its cost."""
        make, scales, shifts = family
        centre = np.array([self._log_ratio, 0.0])
        spans = _SHIFT_REACH_WITH_FACTOR if scales else _SHIFT_REACH
        widest = np.arcsinh(4 * (spans * self.span / self.sigma + 1))
        reach = np.array([_FACTOR_REACH if scales else 0, widest if shifts else 0])
        for steps in (8, 3, 3) if scales and shifts else (24, 8):
            axes = (np.linspace(-1, 1, 2 * steps + 1) if free else [0] for free in (scales, shifts))
            grid = centre + reach * np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
            away = np.sinh(grid[:, 1].clip(-widest, widest)) / 4  # in sigmas, finest near zero
            lands = self.ends[0] + self.sigma * away
            changes = Change(*np.broadcast_arrays(*make(np.exp(grid[:, 0]), lands)))
            best = np.argmin(cost := self._cost(changes))
            centre, reach = grid[best], reach / steps
        change = Change(*(float(np.take(part, best)) for part in changes))
        price = _COST_OF_A_PARAMETER * (scales + shifts)
        if change.gain != 1:  # where noise is the same at every level, only the levels can show it
            price += _COST_OF_A_GAIN
        return cost[best] + price, change
