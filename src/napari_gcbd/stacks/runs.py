"""A bounded sample of a stack: a few windows, each followed through consecutive planes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import plateaus
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import moved
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.sampling import spread_windows
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.drift import measure_drift

_SIDE, _MOST_TRIES = 256, 8


@dataclass(frozen=True)
class PlaneRun:
    """Arrays are (planes, samples, height, width)."""

    values: NDArray  # float32, in working units; zero where bad
    good: NDArray

    def steadied(self, profile: NoiseProfile) -> "PlaneRun":
        """With its drift taken out, to the nearest pixel, and cut to what all planes show."""
        sigma = profile.sigma(self.values.mean(0, keepdims=True))[0]
        shifts = measure_drift(*map(torch.from_numpy, (self.values, sigma, self.good)))
        starts = (shifts - shifts.min(0)).round().astype(int)
        height, width = self.values.shape[2:] - starts.max(0)
        boxes = [np.s_[t, :, y : y + height, x : x + width] for t, (y, x) in enumerate(starts)]
        return PlaneRun(*(np.stack([a[box] for box in boxes]) for a in (self.values, self.good)))


def _starts(planes: Planes, index: int, axis: int, length: int) -> Iterator[Region]:
    place, seen = planes.plane_axes.index(axis), set()
    for region in islice(spread_windows([planes], index, 0, 1), 4_000):
        plane = list(region.plane)
        plane[place] = max(0, min(plane[place] // length * length, planes.shape[axis] - length))
        height, width = min(region.height, _SIDE), min(region.width, _SIDE)
        top = region.top + (region.height - height) // 2
        left = region.left + (region.width - width) // 2
        if (start := Region(0, tuple(plane), top, left, height, width)) not in seen:
            seen.add(start)
            yield start


def read_runs(
    planes: Planes,
    channel: Channel,
    profile: NoiseProfile,
    axis: int,
    length: int,
    count: int,
    monitor: Monitor,
) -> list[PlaneRun]:
    """`count` runs, or more if the stack is shorter than `length`. Blank ones do not count."""
    runs = []
    for start in islice(_starts(planes, channel.index, axis, length), _MOST_TRIES):
        windows = []
        for region in filter(None, (moved(planes, start, axis, i) for i in range(length))):
            monitor.check()
            windows.append(planes.read(region)[list(channel.samples)])
        values = np.stack(windows)
        flat = np.array([[plateaus(plane, profile.sparse) for plane in own] for own in values])
        good = ~(np.isnan(values) | flat)
        if good.any():
            working = profile.units.convert(values).clip(-1e6, 1e6).astype(np.float32)
            runs.append(PlaneRun(np.where(good, working, 0), good))
        if sum(len(run.values) for run in runs) >= min(count * length, 4 * len(values)):
            break
    return runs
