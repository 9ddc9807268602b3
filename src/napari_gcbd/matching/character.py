"""Differences that no adaptation mends: another spectrum, or other tails."""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.matching.expectation import Expectation
from napari_gcbd.matching.reading import BANDS, Reading

# One band's log power less another's; the difference that counts; and what more and less mean.
_GRAIN = "it is more correlated from pixel to pixel", "it is less correlated from pixel to pixel"
_CONTRASTS = (
    ("middle", "finest", 0.45, _GRAIN),
    ("coarse", "middle", 0.6, _GRAIN),
    ("along rows", "along columns", 0.5, ("it runs more along rows", "it runs less along rows")),
    (
        "along columns",
        "along rows",
        0.5,
        ("it runs more along columns", "it runs less along columns"),
    ),
    ("row stripes", "middle", 0.8, ("it has horizontal stripes", "it lacks horizontal stripes")),
    ("column stripes", "middle", 0.8, ("it has vertical stripes", "it lacks vertical stripes")),
)
_SCENE_PER_RISE = 4.0  # noise is the same in every block; scene is stronger in the busier ones
_SAME_FLOOR = 0.15  # in log variance
_OTHER_TAILS = 0.25  # in log kurtosis
_CLEAN_BELOW = 1.3  # of `Reading.coarser`


def other_spectrum(reading: Reading, expected: Expectation, leeway: float) -> str:
    """How the spectrum differs by more than scene can explain, if it does."""
    (power, error, rise), (own, own_error, own_rise) = reading.spectrum, expected.own.spectrum
    for first, second, least, (more, less) in _CONTRASTS:
        a, b = list(BANDS).index(first), list(BANDS).index(second)
        contrast, usual = power[a] - power[b], own[a] - own[b]
        margin = leeway * least + 3 * np.linalg.norm([error[[a, b]], own_error[[a, b]]])
        # Scene in the image raises the first band; scene in the model's images hid it as noise.
        if contrast > max(usual, 0) + margin + _SCENE_PER_RISE * max(rise[a], 0) and not (
            more in _GRAIN and _has_the_same_floor(reading, expected)
        ):
            return more
        hidden = max(own_rise[a], 0) + _SCENE_PER_RISE * max(rise[b] - rise[a], 0)
        if contrast < min(usual, 0) - margin - hidden:
            return less
    return ""


def _has_the_same_floor(reading: Reading, expected: Expectation) -> bool:
    """An even texture over the model's own noise looks like correlated noise, but for this."""
    finest = list(BANDS).index("finest")
    floor = np.log(reading.variance) + reading.spectrum[0, finest]
    apart = floor - expected.at(reading.level)[0].likely
    return bool(np.median(np.abs(apart)) < _SAME_FLOOR)


def other_tails(reading: Reading, variance: NDArray, expected: Expectation, leeway: float) -> str:
    """How the tails differ, if they do. `variance` is the reading's, with any change undone.

    Fewer photons give heavier tails, so only levels of like variance are compared.
    """
    own = expected.own
    alike = np.abs(np.log(variance[:, None] / own.variance)) < np.log(1.5)
    alike &= (own.coarser < _CLEAN_BELOW * expected.coarser) & np.isfinite(own.tails)
    told = alike.any(1) & (reading.coarser < _CLEAN_BELOW * expected.coarser)
    if not told.any():
        return ""
    lightest = np.where(alike, own.tails, np.inf).min(1)[told]
    heaviest = np.where(alike, own.tails, -np.inf).max(1)[told]
    tails, least = reading.tails[told], leeway * _OTHER_TAILS
    if np.mean(tails > heaviest + least + 0.4 * np.maximum(heaviest, 0)) > 0.6:
        return "it has more outlying pixels"
    if np.mean(tails < lightest - least - 0.4 * np.maximum(lightest, 0)) > 0.6:
        return "it has fewer outlying pixels"
    return ""
