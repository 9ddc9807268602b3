"""Reading the images that a model is fitted on, so that others can be compared like with like."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_gcbd.blocks.channels import Channel
from napari_gcbd.blocks.curve import Curve
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.matching.reading import Detail, Gauge
from napari_gcbd.matching.yardstick import Readings

_MOST_PIXELS = 2**22
_CLEAN_BELOW = 1.25  # of `Reading.coarser`
_UNEVEN_FROM = 1.5  # the noisier planes' variance over the quieter ones'


def readings_by_channel(
    profiles: Mapping[Channel, Profile], windows: Mapping[Channel, Sequence[Window]]
) -> dict[Channel, Readings]:
    found = {c: own_readings(profile, windows[c]) for c, profile in profiles.items()}
    return {channel: readings for channel, readings in found.items() if readings}


def own_readings(profile: Profile, windows: Sequence[Window]) -> Readings | None:
    """None where a sample has too few usable blocks."""
    pixels = np.cumsum([window.values[0].size for window in windows])
    windows = windows[: 1 + int(np.searchsorted(pixels, _MOST_PIXELS))]
    readings = []
    for sample, curve in enumerate(profile.curves):
        gauge, by_plane = Gauge(profile, sample), defaultdict(list)
        for window in windows:
            by_plane[window.region[:2]].append(gauge.detail(window.values[sample]))
        planes = [Detail.joined(details) for details in by_plane.values()]
        if (reading := gauge.read(Detail.joined(_evened(planes, gauge, curve)))) is None:
            return None
        readings.append(reading)
    return tuple(readings)


def _evened(planes: list[Detail], gauge: Gauge, curve: Curve) -> list[Detail]:
    """Planes whose noise drifts are each brought to the curve, or the quietest would set it all."""
    ratios = np.array([_ratio_to_curve(plane, gauge, curve) for plane in planes])
    told = ratios[np.isfinite(ratios)]
    if len(told) < 2 or np.divide(*np.quantile(told, (0.9, 0.1))) < _UNEVEN_FROM:
        return planes
    return [
        replace(plane, roughness=plane.roughness / ratio, powers=plane.powers / ratio)
        for plane, ratio in zip(planes, np.nan_to_num(ratios, nan=1.0), strict=True)
    ]


def _ratio_to_curve(plane: Detail, gauge: Gauge, curve: Curve) -> float:
    reading = gauge.read(plane)
    if reading is None or not (clean := reading.coarser < _CLEAN_BELOW).any():
        return np.nan
    return float(np.median((reading.variance / curve.sigma(reading.level) ** 2)[clean]))
