"""One channel's noise as the model knows it, and one plane's noise measured against that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.matching.adaptation import Adaptation, adapted_profile
from napari_gcbd.matching.character import other_spectrum, other_tails
from napari_gcbd.matching.expectation import Expectation
from napari_gcbd.matching.levels import Change, CurveFit, Tolerance
from napari_gcbd.matching.reading import BANDS, Gauge, Reading

Readings = tuple[Reading, ...]  # one for each sample
Outcome = Literal["different", "adapted", "same", "busy", "small", "unchecked"]

_ENOUGH_BLOCKS = 12
_TOLERANCE = 0.12  # in log variance, so 6% in sigma
# A colour camera mixes its colours and bends them, so their noise follows no one curve.
_COLOUR_TOLERANCE, _COLOUR_LEEWAY = 0.7, 2.5
# A curve lies below the reading that it came from, by the scene that was taken out of it.
_UNREAD_TOLERANCE, _UNREAD_COLOUR_TOLERANCE = 0.25, 0.9


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    adaptations: tuple[Adaptation, ...] = ()  # one for each sample, or none if nothing changed
    difference: str = ""


@dataclass(frozen=True)
class Yardstick:
    """Without `readings`, as in a model of format 1, the profile stands in for them."""

    profile: Profile
    readings: Readings | None

    def compare(self, values: NDArray) -> Finding:
        """Of (samples, height, width) in the image's units, with NaN where bad."""
        if self.readings is None and is_assumed(self.profile.curves[0]):
            return Finding("unchecked")
        found = [self._compare_sample(plane, sample) for sample, plane in enumerate(values)]
        adaptations = tuple(f.adaptations[0] if f.adaptations else Adaptation() for f in found)
        if len(adaptations) > 1 and not all(adaptations):
            # One colour's noise falls where another is dark or clipped, with the same camera.
            adaptations = tuple(a if a.gain * a.strength > 1 else Adaptation() for a in adaptations)
        adaptations = adaptations if any(adaptations) else ()
        differences = [f.difference for f in found if f.difference]
        if 2 * len(differences) > len(found):
            return Finding("different", adaptations, differences[0])
        if adaptations:
            return Finding("adapted", adaptations)
        outcomes = [f.outcome for f in found if not f.difference]
        return Finding("same" if {"same", "adapted"} & set(outcomes) else outcomes[0])

    def adapted(self, adaptations: Sequence[Adaptation]) -> "Yardstick":
        if not adaptations:
            return self
        readings = self.readings and tuple(
            replace(own, level=own.level / adaptation.strength)
            for own, adaptation in zip(self.readings, adaptations, strict=True)
        )
        return Yardstick(adapted_profile(self.profile, adaptations), readings)

    @cached_property
    def _gauges(self) -> list[Gauge]:
        return [Gauge(self.profile, sample) for sample in range(len(self.profile.curves))]

    @cached_property
    def _expectations(self) -> list[Expectation]:
        curves = self.profile.curves
        readings = self.readings or [_implied_reading(curve) for curve in curves]
        return [Expectation(own, curve) for own, curve in zip(readings, curves, strict=True)]

    @cached_property
    def _allowances(self) -> tuple[Tolerance, float]:
        """The tolerance of levels, and a factor on those of the spectrum and the tails."""
        colour, unread = len(self.profile.curves) > 1, self.readings is None
        usual = _COLOUR_TOLERANCE if colour else _TOLERANCE
        more = unread * (_UNREAD_COLOUR_TOLERANCE if colour else _UNREAD_TOLERANCE)
        leeway = (_COLOUR_LEEWAY if colour else 1.0) * (1.5 if unread else 1.0)
        return Tolerance(usual + more / 3, usual + more), leeway

    def _compare_sample(self, plane: NDArray, sample: int) -> Finding:
        gauge, expected = self._gauges[sample], self._expectations[sample]
        detail = gauge.detail(plane)
        if (reading := gauge.read(detail)) is None:
            return Finding("small")
        enough, (tolerance, leeway) = len(detail.level) >= _ENOUGH_BLOCKS, self._allowances
        if enough and (how := other_spectrum(reading, expected, leeway)):
            return Finding("different", (), f"another spectrum ({how})")
        fit = CurveFit(reading, expected, tolerance, -gauge.offset / gauge.scale)
        change = fit.best_change()
        follows_a_curve = len(self.profile.curves) == 1 and not is_assumed(expected.curve)
        extended = fit.extended_curve(change) if follows_a_curve else None
        adaptation = _in_image_units(change, gauge, extended)
        adaptations = (adaptation,) if adaptation else ()
        if enough and fit.has_other_shape(change):
            return Finding("different", adaptations, "another curve of noise against brightness")
        variance = reading.variance / np.exp(fit.undone(change)[1])
        if enough and (how := other_tails(reading, variance, expected, leeway)):
            return Finding("different", adaptations, f"other tails ({how})")
        if adaptation:
            return Finding("adapted", adaptations)
        return Finding("small" if not enough else "same" if fit.clean.any() else "busy")


def is_assumed(curve: Curve) -> bool:
    """The paper's recipe takes the curve to be flat, and its network never reads it."""
    return len(curve.levels) == 2


def _implied_reading(curve: Curve) -> Reading:
    """What noise with just this curve and the model's spectrum would give. Tails are unknown."""
    level = curve.levels[1:-1]  # the outer knots are extrapolated
    ones = np.ones(len(level))
    by_level = level, curve.sigma(level) ** 2, 0.05 * ones, ones, np.nan * ones
    return Reading(*by_level, *np.zeros((4, len(BANDS))))


def _in_image_units(change: Change, gauge: Gauge, extended: Curve | None) -> Adaptation:
    gain, shift, strength = map(float, change)
    offset = float(shift * gauge.scale + (1 - gain) * gauge.offset)
    rounding = 1e-9 * abs((1 - gain) * gauge.offset)
    return Adaptation(gain, offset if abs(offset) > rounding else 0.0, strength, extended)
