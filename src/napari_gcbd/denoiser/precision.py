"""Applying in bf16: only where the hardware has it, and the result agrees with float32's."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile

NoiseIn = Callable[[NDArray], NDArray]

SMALLEST_PLANE, _FEWEST_VALUES = 256**2, 2**19  # below both, the check costs more than it saves
AGREEMENT = 0.01  # root mean square, in sigmas
_SIDE = 96


def is_worth_checking(image: Planes) -> bool:
    return image.height * image.width >= SMALLEST_PLANE or math.prod(image.shape) >= _FEWEST_VALUES


def disagreement(profile: NoiseProfile, exact: NoiseIn, fast: NoiseIn) -> float:
    """In sigmas, on a chart of the model's own noise: ripples, an edge, and stars to 10,000 σ."""
    y, x = np.indices((_SIDE, _SIDE))
    chart = 3 * np.sin(x * y / 150) * (y > 64) + 20 * (x > 72)
    for decade in range(5):
        chart += 10**decade * np.exp(-((x - 12 - 14 * decade) ** 2 + (y - 24) ** 2) / 4)
    clean = chart * profile.sigma(np.zeros((1, len(profile.curves), 1, 1)))
    sigma = profile.sigma(clean)[0]
    noisy = clean[0] + sigma * np.random.default_rng(0).standard_normal(sigma.shape)
    scale = profile.units.scale[:, None, None]
    values = profile.units.offset[:, None, None] + scale * noisy
    error = (fast(values) - exact(values)) / (scale * sigma)
    return float(np.sqrt(np.mean(error**2)))
