"""`arrays.bad_pixels` in torch. That one takes shortcuts by the pixels, which a graph cannot.

Every image is (samples, height, width). A test holds the two to the same answers.
"""

from collections.abc import Callable
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import (
    CORE_REACH,
    CORE_SURROUNDINGS,
    FILL_SIDES,
    PLATEAU_SHAPES,
    SPARSE_PLATEAU_SHAPES,
)
from napari_gcbd.arrays.fill_values import ABOVE, BELOW, KIN
from napari_gcbd.signal.sliding import sliding

_HUGE = 1e38  # stands in for NaN, on which the engines' maxima differ


def _around(combine: Callable, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """Over the window about each pixel, with the image mirrored at its edges."""
    values = values.float()
    for axis, side in zip((1, 2), shape, strict=True):
        if margin := side // 2:
            first, last = (values.narrow(axis, at, margin).flip(axis) for at in (0, -margin))
            values = torch.cat([first, values, last], axis)
    return sliding(combine, values, shape)


def _extremes(
    values: Tensor, finite: Tensor, shape: tuple[int, int], blank: float
) -> tuple[Tensor, Tensor]:
    """The highest and lowest about each pixel. Blanks count as both, or if negative as neither."""
    both = torch.cat([torch.where(finite, signed, blank) for signed in (values, -values)])
    highest, negated = _around(torch.maximum, both, shape).chunk(2)
    return highest, -negated


def _flat(values: Tensor, finite: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.eq(*_extremes(values, finite, shape, _HUGE))


def _near(pixels: Tensor, shape: tuple[int, int]) -> Tensor:
    return _around(torch.maximum, pixels, shape) > 0


def fill_values(heights: Tensor) -> Tensor:
    """Of an image in working units, which stand in for its own usual level and step."""
    lone, beside = (heights < -BELOW) | (heights > ABOVE), F.pad(heights, (1, 1, 1, 1))
    for rows, columns in product((slice(-2), slice(1, -1), slice(2, None)), repeat=2):
        ratio = beside[:, rows, columns] / heights
        lone = lone & ~((ratio != 1) & (ratio > 1 / KIN) & (ratio < KIN))
    return lone


def good_pixels(values: Tensor, sparse: bool, drops: Tensor) -> Tensor:
    """Those that are finite, and in no plateau or saturated core."""
    good = finite = ~(values.isnan() | values.isinf())
    for shape in SPARSE_PLATEAU_SHAPES if sparse else PLATEAU_SHAPES:
        good = good & ~_near(_flat(values, finite, shape), shape)
    top, bottom = _extremes(values, finite, CORE_SURROUNDINGS, -_HUGE)
    flat = F.pad(_flat(values, finite, (3, 3)).float()[:, 1:-1, 1:-1], (1, 1, 1, 1)) > 0
    cores = flat & (values == top) & (values > bottom + drops)
    return good & ~(_near(cores, CORE_REACH) & (values == top))


def filled(values: Tensor, good: Tensor) -> Tensor:
    """Bad pixels replaced by the mean of good ones nearby, or by zero far from any."""
    values = torch.where(good, values, 0.0)
    for side in FILL_SIDES:
        total, count = _around(torch.add, torch.cat([values, good.float()]), (side, side)).chunk(2)
        values, good = torch.where(good, values, total / count.clamp(min=1)), count > 0
    return values
