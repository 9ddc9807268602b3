"""Keeping flux. Noise has no mean, so a local mean in the predicted noise is given back."""

import torch
from torch import Tensor

from napari_gcbd.arrays.sliding import sliding

_WIDE, _APERTURE = 31, 5
_BRIGHT = (2.0, 4.0)  # sigmas above the surroundings, from where an aperture's flux is kept too


def _mirrored(values: Tensor, margin: int) -> Tensor:
    """Padded with its mirror image, edge pixel included, which torch's own padding cannot do."""
    for axis in (-1, -2):
        left = margin
        while left:
            step = min(left, values.shape[axis])
            before, after = (values.narrow(axis, at, step).flip(axis) for at in (0, -step))
            values, left = torch.cat([before, values, after], axis), left - step
    return values


def _box(values: Tensor, side: int, times: int = 1) -> Tensor:
    values = _mirrored(values, times * (side // 2))
    for _ in range(times):
        values = sliding(torch.add, values, (side, side))
    return values.mul_(side ** (-2 * times))


def _local_flux(noise: Tensor, weight: Tensor, side: int) -> Tensor:
    """Each pixel's value, dealt to those near it in proportion to `weight`. The total is kept."""
    share = noise / _box(weight, side, 2).clamp_(min=1e-30)
    return _box(share, side, 2).mul_(weight)


def _around(height: Tensor, limits: tuple[float, float]) -> Tensor:
    """From 0 to 1, as the highest point within four pixels goes from one limit to the other."""
    highest = sliding(torch.maximum, _mirrored(height, 4), (9, 9))
    return highest.sub_(limits[0]).div_(limits[1] - limits[0]).clamp_(0, 1)


def without_flux(noise: Tensor, values: Tensor, sigma: Tensor, good: Tensor) -> Tensor:
    """The predicted noise less its local mean: over an aperture at sources, and widely everywhere.

    It goes back in proportion to variance, so that what a bright source lost does not turn up as
    a halo on the dark sky.
    """
    weight = good * sigma.square()
    smooth = _box(values - noise, _APERTURE)
    source = _around((smooth - _box(smooth, 3 * _APERTURE)) / sigma, _BRIGHT)
    noise = noise * good
    noise -= _local_flux(noise * source, weight, _APERTURE)
    return noise.sub_(_local_flux(noise, weight, _WIDE))
