"""Noise from the difference of an image's two halves, wherever the specimen cancels in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.measure import Measurement, measure
from napari_gcbd.progress import Monitor

_AREA, _SHADING = 33, 9  # pixels: the sides of the boxes in which a leak is sought, and of detail
_MOST_EXPLAINED = 0.15  # of the difference's power. Chance gives correlated noise 0.03


def _leaks(mean: NDArray, difference: NDArray) -> NDArray:
    """Where the difference follows the mean's detail, as after bleaching, or its slopes: motion."""
    known = np.isfinite(mean + difference)
    share = ndimage.uniform_filter(1.0 * known, _SHADING).clip(1e-3)

    def detail(image: NDArray) -> NDArray:
        shading = ndimage.uniform_filter(np.where(known, image, 0), _SHADING) / share
        values = np.where(known, image - shading, 0)
        return values / (np.abs(values).max() or 1)

    def around(values: NDArray) -> NDArray:
        return ndimage.uniform_filter(values, _AREA)

    own, left = detail(mean), detail(difference)
    parts = (own, *np.gradient(own))
    explained = sum(around(part * left) ** 2 / (around(part**2).clip(0) + 1e-15) for part in parts)
    return explained > _MOST_EXPLAINED * around(left**2)


def measure_halves(
    windows: Sequence[Window], differences: Sequence[NDArray | None], monitor: Monitor
) -> Measurement | None:
    """None unless the windows have their differences, and the specimen cancels in most of them."""
    clean, pixels = [], 0
    for window, difference in zip(windows, differences, strict=True):
        monitor.check()
        if difference is not None:
            pixels += np.isfinite(difference).all(0).sum()
            leaks = _leaks(window.values.mean(0), difference.mean(0))
            noise = np.where(leaks, np.nan, difference)
            clean.append(replace(window, difference=noise, mean=window.values))
    if 2 * sum(np.isfinite(window.noisy).all(0).sum() for window in clean) < pixels:
        return None
    found = measure(clean, monitor)
    return found if found and found.profile.basis != "doubt" else None
