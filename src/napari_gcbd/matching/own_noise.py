"""Reading the images that a model is fitted on, so that others can be compared like with like."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.matching.reading import Detail, Gauge, Reading
from napari_gcbd.matching.yardstick import Yardstick, is_assumed

_MOST_PIXELS = 2**22
_CLEAN_BELOW = 1.25  # of `Reading.coarser`
_UNEVEN_FROM = 1.5  # the noisier planes' variance over the quieter ones'
_BENT_FROM = 0.3  # in log variance


def own_yardstick(profile: Profile, windows: Sequence[Window]) -> Yardstick:
    """The profile, with a reading of the windows that it was measured on.

    Where noise drifts from plane to plane, each level of a pooled curve is set by whichever planes
    gave its blocks. The planes are brought to one strength, and the curve takes their shape.
    """
    pixels = np.cumsum([window.values[0].size for window in windows])
    windows = windows[: 1 + int(np.searchsorted(pixels, _MOST_PIXELS))]
    readings, curves = [], []
    for sample, curve in enumerate(profile.curves):
        gauge, by_plane = Gauge(profile, sample), defaultdict(list)
        for window in windows:
            by_plane[window.region[:2]].append(gauge.detail(window.values[sample]))
        planes = [Detail.joined(details) for details in by_plane.values()]
        evened = _evened(planes, gauge, curve)
        if (reading := gauge.read(Detail.joined(evened or planes))) is None:
            return Yardstick(profile, None)
        readings.append(reading)
        curves.append(_reshaped(curve, reading) if evened else curve)
    return Yardstick(replace(profile, curves=tuple(curves)), tuple(readings))


def _evened(planes: list[Detail], gauge: Gauge, curve: Curve) -> list[Detail] | None:
    """Each plane scaled to the curve. None where the planes are alike."""
    ratios = np.array([_ratio_to_curve(plane, gauge, curve) for plane in planes])
    told = ratios[np.isfinite(ratios)]
    if len(told) < 2 or np.divide(*np.quantile(told, (0.9, 0.1))) < _UNEVEN_FROM:
        return None
    return [
        replace(plane, roughness=plane.roughness / ratio, powers=plane.powers / ratio)
        for plane, ratio in zip(planes, ratios, strict=True)
        if np.isfinite(ratio)
    ]


def _ratio_to_curve(plane: Detail, gauge: Gauge, curve: Curve) -> float:
    reading = gauge.read(plane)
    if reading is None or not (clean := reading.coarser < _CLEAN_BELOW).any():
        return np.nan
    return float(np.median((reading.variance / curve.sigma(reading.level) ** 2)[clean]))


def _reshaped(curve: Curve, reading: Reading) -> Curve:
    clean = reading.coarser < _CLEAN_BELOW
    if is_assumed(curve) or clean.sum() < 2:
        return curve
    level = reading.level[clean]
    ratio = np.log(reading.variance[clean] / curve.sigma(level) ** 2)
    ratio = ndimage.gaussian_filter1d(ratio, 0.6, mode="nearest")
    if np.abs(ratio).max() < _BENT_FROM:
        return curve
    return replace(curve, variances=curve.variances * np.exp(np.interp(curve.levels, level, ratio)))
