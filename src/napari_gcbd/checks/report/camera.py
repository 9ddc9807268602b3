"""The detector's gain and read noise, where the variance is a straight line in the level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_gcbd.blocks.profile.curve import level_bins
from napari_gcbd.checks.reading import Sample

_FEWEST = 2048  # pixels in a bin
_STRAIGHT = 0.12  # the rms share by which variances may miss a line
_OUTLIER = 6.0  # sigmas, past which a pixel is a cosmic ray or the core of a spot
_RISE = 1.5  # of the variance, below which a slope says nothing


class Detector(NamedTuple):
    """variance = gain × (level − offset) + read_noise², in the image's units."""

    gain: float
    read_noise: float | None  # None where the offset cannot be the one that was assumed
    offset: float


def detector_of(samples: Sequence[Sample], offset: float) -> Detector | None:
    """From the finest detail, where a scene has least power. The reader leans to a usual slope."""
    sample = samples[0]
    checker, frequencies = np.outer([1, -2, 1], [1, -2, 1])[None] / 6, np.arange(16) / 32
    passed = np.sin(np.pi * frequencies) ** 4
    share = np.average(sample.power(frequencies, frequencies)[0], weights=np.outer(passed, passed))
    pixels = []
    for own in samples:
        finest = ndimage.correlate((own.result + own.removed)[:, 0], checker) ** 2
        finest = np.minimum(finest, (_OUTLIER * own.sigma[:, 0]) ** 2)
        pixels.append([own.result[:, 0][own.good], finest[own.good] / share])
    level, power = np.hstack(pixels)
    x, variance = np.transpose(
        [(level[at].mean(), power[at].mean()) for at in level_bins(level, _FEWEST)]
    )
    if len(x) < 4 or variance[-2:].mean() < _RISE * variance[:2].mean():
        return None
    slope, height = np.polyfit(x, variance, 1, w=1 / variance)
    if slope <= 0 or np.std((slope * x + height) / variance) > _STRAIGHT:
        return None
    dark = height + slope * (offset - sample.profile.units.offset[0]) / sample.unit
    read_noise = float(np.sqrt(dark) * sample.unit) if dark > 0 else None
    return Detector(float(slope * sample.unit), read_noise, offset)
