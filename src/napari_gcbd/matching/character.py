"""Differences that no adaptation mends: another spectrum, or other tails."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.matching.expectation import Expectation
from napari_gcbd.matching.reading import BANDS, Reading

_SAME_FLOOR = 0.15  # in log variance
_OTHER_TAILS = 0.25  # in log kurtosis
_CLEAN_BELOW = 1.3  # of `Reading.coarser`


class _Contrast(NamedTuple):
    """One band's log power less another's."""

    first: str
    second: str
    least: float  # the difference that counts
    per_rise: float  # scene may add this many times the first band's rise,
    per_scatter: float  # and this many times its scatter
    more: str
    less: str


_GRAIN = "it is more correlated from pixel to pixel", "it is less correlated from pixel to pixel"
_ROWS = "it is smoother along rows", "it is rougher along rows"
_COLUMNS = "it is smoother along columns", "it is rougher along columns"
_BANDS = "it has horizontal stripes", "it lacks the model's horizontal stripes"
_BARS = "it has vertical stripes", "it lacks the model's vertical stripes"
_CONTRASTS = (
    _Contrast("middle", "finest", 0.45, 2, 2.5, *_GRAIN),
    _Contrast("coarse", "middle", 0.6, 1, 4, *_GRAIN),
    _Contrast("along rows", "along columns", 0.5, 1, 2, *_ROWS),
    _Contrast("along columns", "along rows", 0.5, 1, 2, *_COLUMNS),
    _Contrast("row stripes", "middle", 0.7, 0, 5, *_BANDS),
    _Contrast("column stripes", "middle", 0.7, 0, 5, *_BARS),
)


def other_spectrum(reading: Reading, expected: Expectation, leeway: float) -> str:
    """How the spectrum differs by more than scene can explain, if it does."""
    own, floor = expected.own, _floor(reading, expected)
    # Scene cannot lower the floor, so under a lower one this is not just the same noise, busier.
    doubt = 0.3 if floor < -2 * leeway * _SAME_FLOOR else 1.0
    for contrast in _CONTRASTS:
        a, b = list(BANDS).index(contrast.first), list(BANDS).index(contrast.second)
        found, usual = reading.power[a] - reading.power[b], own.power[a] - own.power[b]
        errors = reading.power_error[[a, b]], own.power_error[[a, b]]
        margin = leeway * contrast.least + 2.5 * np.linalg.norm(errors)
        scene = _scene(reading, a, contrast)
        # An even texture over the model's own noise is like correlated noise, but for its floor.
        texture = contrast.more in _GRAIN and abs(floor) < _SAME_FLOOR
        if found > max(usual, 0) + margin + doubt * scene and not texture:
            return contrast.more
        hidden = max(_scene(reading, b, contrast) - scene, 0) + max(own.rise[a], 0)
        if found < min(usual, 0) - margin - hidden:
            return contrast.less
    return ""


def _scene(reading: Reading, band: int, contrast: _Contrast) -> float:
    rise, scatter = max(reading.rise[band], 0), reading.scatter[band]
    return contrast.per_rise * rise + contrast.per_scatter * scatter


def _floor(reading: Reading, expected: Expectation) -> float:
    """The log power of the finest detail, over the model's at the same levels."""
    finest = np.log(reading.variance) + reading.power[list(BANDS).index("finest")]
    return float(np.median(finest - expected.at(reading.level)[0].likely))


def other_tails(reading: Reading, variance: NDArray, expected: Expectation, leeway: float) -> str:
    """How the tails differ, if they do. `variance` is the reading's, with any change undone.

    Fewer photons give heavier tails, so only levels of like variance are compared.
    """
    own = expected.own
    alike = np.abs(np.log(variance[:, None] / own.variance)) < np.log(1.5)
    alike &= (own.coarser < _CLEAN_BELOW * expected.coarser) & np.isfinite(own.tails)
    told = alike.any(1) & (reading.coarser < _CLEAN_BELOW * expected.coarser)
    if told.sum() < min(2, len(told)):
        return ""
    usual = np.where(alike[told], own.tails, np.nan)
    mean, spread = np.nanmean(usual, 1), np.nanstd(usual, 1)
    allowed = leeway * _OTHER_TAILS + spread + 0.3 * np.maximum(mean, 0)
    # Kurtosis is known about as well as variance is, and less well the heavier the tails.
    error = np.hypot(
        *(np.sum(e**-2.0) ** -0.5 for e in (reading.error[told], own.error[alike.any(0)]))
    )
    allowed += error * (1 + 4 * np.maximum(mean, reading.tails[told]).clip(0, 1))
    excess = np.median((reading.tails[told] - mean) / allowed)
    return f"it has {'more' if excess > 0 else 'fewer'} outlying pixels" * bool(abs(excess) > 1)
