"""Keeping flux. Noise has no mean, so a local mean in the predicted noise is given back."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_WIDE, _APERTURE = 31, 5
_BRIGHT = (2.0, 4.0)  # sigmas above the surroundings, from where an aperture's flux is kept too


def _box(values: NDArray, side: int) -> NDArray:
    return ndimage.uniform_filter(values, side, axes=(-2, -1))


def _local_flux(noise: NDArray, weight: NDArray, side: int) -> NDArray:
    """Each pixel's value, dealt to those near it in proportion to `weight`. The total is kept."""
    near = _box(_box(weight, side), side)
    share = np.divide(noise, near, out=np.zeros_like(near), where=(weight > 0) & (near > 0))
    return weight * _box(_box(share, side), side)


def without_flux(noise: NDArray, values: NDArray, sigma: NDArray, good: NDArray) -> NDArray:
    """The predicted noise less its local mean: over an aperture at sources, and widely everywhere.

    It goes back in proportion to variance, so that what a bright source lost does not turn up as
    a halo on the dark sky.
    """
    weight = good * sigma.astype(np.float64) ** 2
    smooth = _box(values - noise, _APERTURE)
    height = (smooth - _box(smooth, 3 * _APERTURE)) / sigma
    source = np.interp(ndimage.maximum_filter(height, 9, axes=(-2, -1)), _BRIGHT, (0, 1))
    noise = noise * good
    noise = noise - _local_flux(noise * source, weight, _APERTURE)
    return noise - _local_flux(noise, weight, _WIDE)
