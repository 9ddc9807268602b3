"""Evening out a difference of two exposures, so that the reader sees noise of one strength.

Shot noise is stronger wherever the specimen is bright. In a difference, the specimen that would
explain this is gone, and the reader would take the stronger patches for detail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_gcbd.blocks.profile.cells import Reading, in_cells
from napari_gcbd.blocks.profile.curve import level_bins
from napari_gcbd.signal.filters import box

_FEWEST = 256  # pixels in a bin
_WEAKEST = 0.01  # of the mean variance


class Shown(NamedTuple):
    """One window as the reader gets it, in working units."""

    values: Tensor
    good: Tensor
    mean: Tensor | None = None  # of the two exposures, if the values are their difference
    divisor: Tensor | None = None  # by which that was evened

    def as_given(self, reading: Reading) -> Reading:
        """Of a difference: at its own strength, and at the mean's levels."""
        if self.mean is None or self.divisor is None:
            return reading
        log_sigma = reading.log_sigma + in_cells(self.divisor.square()).log() / 2
        return reading._replace(level=in_cells(self.mean), log_sigma=log_sigma)


def evened(planes: Sequence[Shown]) -> list[Shown]:
    """Each difference over its typical size at each level.

    Motion may inflate that size, at no cost: the reader then finds that much less noise.
    """
    # A pixel's own photons are in its difference too, so only its neighbours give its level.
    levels = {
        number: (9 * box(own.mean, 3) - own.mean).mean(0)
        for number, own in enumerate(planes)
        if own.mean is not None
    }
    if not levels:
        return list(planes)
    counted = (
        torch.stack([around, planes[n].values.square().mean(0)])[:, planes[n].good[0] > 0]
        for n, around in levels.items()
    )
    level, square = np.hstack(list(counted), dtype=np.float64)
    bins = level_bins(level, _FEWEST)
    at, variance = np.transpose([(level[own].mean(), square[own].mean()) for own in bins])
    sigma, even = np.sqrt((variance / (square.mean() or 1)).clip(_WEAKEST)), list(planes)
    for n, around in levels.items():
        divisor = torch.from_numpy(np.interp(around.numpy(), at, sigma)).float()[None]
        even[n] = planes[n]._replace(values=planes[n].values / divisor, divisor=divisor)
    return even
