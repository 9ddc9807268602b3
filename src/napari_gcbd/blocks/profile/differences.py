"""Noise from the differences of still planes, which hold noise even where nothing is smooth.

Both signs are as likely, so they have lost the noise's skew; and the fixed pattern cancels with
the signal. So they stand in for single planes only where those prove to be wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import moved, stack_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.measure import Measurement, measure
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile, ring
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

_PIXELS = 2**18  # bounds the time
_COARSE, _MIDDLE, _FINE = ring(0, 5), ring(3, 10), ring(13)
# Tuned:
_MOST_GROWTH = 1.2  # of a difference's power from one plane apart to three, in a still stack
_LEAST_CANCELLED = 0.3  # of the planes' coarse power
_TOO_WEAK, _TOO_COARSE, _TOO_STRONG = 0.8, 1.3, 3.0  # ratios of power, planes over differences


def _power(values: NDArray, band: NDArray) -> float:
    """In the typical block."""
    power = (bands.dct2(bands.grid(values)) ** 2)[..., band].mean((2, 3))
    return float(np.median(known)) if (known := power[power > 0]).size else np.nan


def _still_neighbour(window: Window, planes: Planes, channel: Channel) -> Window | None:
    """The same window of the next plane, along the first axis on which the signal stands still."""
    for axis in stack_axes(planes):
        near, *further = (
            Window(region, planes.read(region)[channel.span], window.sparse)
            for region in dict.fromkeys(_at_distances(window, planes, axis))
        )
        step = window.values - near.values
        cancelled = 1 - _power(step, _COARSE) / _power(window.values, _COARSE) / 2
        # Motion makes differences grow with distance, and so does noise that planes have in common.
        growth = [
            _power(window.values - far.values, _MIDDLE) / _power(step, _MIDDLE) for far in further
        ]
        if cancelled > _LEAST_CANCELLED and all(ratio < _MOST_GROWTH for ratio in growth):
            return near
    return None


def _at_distances(window: Window, planes: Planes, axis: int) -> Iterator[Region]:
    for offsets in ((1, -1), (3, -3, 2, -2, 1, -1)):
        yield next(filter(None, (moved(planes, window.region, axis, o) for o in offsets)))


def measure_differences(
    images: Sequence[Planes], channel: Channel, windows: Sequence[Window], monitor: Monitor
) -> Measurement | None:
    """None where no image is a still stack."""
    pairs = []
    tried = np.cumsum([window.good.size for window in windows]) <= 2 * _PIXELS
    for window in windows[: max(1, tried.sum())]:
        monitor.check()
        if other := _still_neighbour(window, images[window.region.image], channel):
            step = np.where(other.good, window.values - other.values, np.nan)
            mean = window.values - step / 2
            pairs.append(replace(window, difference=step / np.sqrt(2), mean=mean))
        if sum(pair.good.size for pair in pairs) >= _PIXELS:
            break
    return measure(pairs, monitor)


def misjudged(of_planes: NoiseProfile, of_differences: NoiseProfile) -> bool:
    """Whether they disagree in a way that no fixed pattern, white or in lines, explains."""
    working = np.array(
        [np.quantile(c.levels[1:-1], (0.1, 0.5, 0.9)) for c in of_differences.curves]
    )
    level = (working * of_differences.units.scale[:, None] + of_differences.units.offset[:, None]).T
    middle, fine = (_band_powers(of_planes, level) / _band_powers(of_differences, level)).T
    return bool(
        middle[1] < _TOO_WEAK
        or fine[1] > _TOO_STRONG
        or middle[1:].max() > _TOO_COARSE * max(fine[0], 1)
    )


def _band_powers(profile: NoiseProfile, level: NDArray) -> NDArray:
    """Middle and fine power, for each row of levels (n, samples). All are in the image's units."""
    units = profile.units
    sigma = profile.sigma((level - units.offset) / units.scale) * units.scale
    shares = [profile.spectrum[:, band].mean() for band in (_MIDDLE, _FINE)]
    return np.outer(np.mean(sigma**2, axis=1), shares)
