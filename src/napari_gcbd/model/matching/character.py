"""Differences between two profiles that no adaptation mends: another spectrum, or other tails."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.noise_profile import COLUMN, OFF_AXIS, ROW, NoiseProfile, ring
from napari_gcbd.signal import bands

_COARSE, _MIDDLE, _FINEST = ring(4, 8), ring(8, 13), ring(16)
_FINE_DOWN = OFF_AXIS & (ROW >= 9) & (COLUMN < 6)
_ROW_STRIPES = (COLUMN == 0) & (ROW >= 4)
# Tuned, as are the contrasts below:
_FAINT = 0.05  # of the mean power; rounding alone can fill a band that is fainter
_OTHER_TAILS = 0.25  # in log kurtosis
_HEAVY_TAILS = 0.5  # of the model's log kurtosis, allowed on top: heavy tails are known less well
_SIGNIFICANT = 2  # uncertainties, allowed on top of a contrast


class _Contrast(NamedTuple):
    """One part of the spectrum's log power less another's."""

    first: NDArray
    second: NDArray
    least: float  # the difference that counts
    more: str
    less: str


_GRAIN = "it is more correlated from pixel to pixel", "it is less correlated from pixel to pixel"
_ROWS = "it is smoother along rows", "it is smoother along columns"
_BANDS = "it has horizontal stripes", "it lacks the model's horizontal stripes"
_BARS = "it has vertical stripes", "it lacks the model's vertical stripes"
_CONTRASTS = (
    _Contrast(_MIDDLE, _FINEST, 0.45, *_GRAIN),
    _Contrast(_COARSE, _MIDDLE, 0.6, *_GRAIN),
    _Contrast(_FINE_DOWN, _FINE_DOWN.T, 0.5, *_ROWS),
    _Contrast(_ROW_STRIPES, _MIDDLE, 0.7, *_BANDS),
    _Contrast(_ROW_STRIPES.T, _MIDDLE, 0.7, *_BARS),
)


def _measured(profile: NoiseProfile, contrast: _Contrast) -> tuple[float, float]:
    """In brightness, and its uncertainty."""
    power = profile.spectrum[0] / profile.spectrum[0].mean()
    first, second = (np.log(power[part].mean() + _FAINT) for part in contrast[:2])
    uncertainty = bands.unpool(profile.spectrum_uncertainty[0])
    return first - second, uncertainty[contrast.first | contrast.second].mean()


def other_spectrum(model: NoiseProfile, image: NoiseProfile, leeway: float) -> str:
    """How the spectrum differs, if it does. `leeway` is a factor on what counts."""
    for contrast in _CONTRASTS:
        (usual, found), errors = zip(*(_measured(p, contrast) for p in (model, image)), strict=True)
        if abs(found - usual) > leeway * contrast.least + _SIGNIFICANT * np.hypot(*errors):
            return contrast.more if found > usual else contrast.less
    return ""


def other_tails(usual: NDArray, found: NDArray, leeway: float) -> str:
    """How the tails differ, if they do, from their values at the same levels."""
    known = np.isfinite(usual + found)
    if known.sum() < 2:
        return ""
    usual, found = usual[known], found[known]
    excess = np.median((found - usual) / (leeway * _OTHER_TAILS + _HEAVY_TAILS * usual.clip(0)))
    if abs(excess) <= 1:
        return ""
    return f"it has {'more' if excess > 0 else 'fewer'} outlying pixels"
