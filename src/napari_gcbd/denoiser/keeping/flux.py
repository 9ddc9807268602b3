"""Keeping local means, and keeping photon counts from going below zero."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.signal.filters import CELL, LEVELS, doubled, highest, highest_in_cells, pyramid
from napari_gcbd.signal.sliding import sliding_mean

_ROUNDING = 0.999  # of a pixel's height over the floor is all that may go, since units are rounded


def _smoothed(cells: Tensor) -> Tensor:
    return sliding_mean(F.pad(cells, (2,) * 4), 5)


def _share(values: Tensor, weight: Tensor) -> Tensor:
    """Times `weight`, it is each value dealt to the pixels near it. The total is kept."""
    share = pyramid(values)[-1] / _smoothed(pyramid(weight)[-1]).clamp_(min=1e-30)
    return doubled(_smoothed(share), LEVELS - 1)


def without_flux(noise: Tensor, variance: Tensor) -> Tensor:
    """The noise less its local mean, over about 40 pixels.

    That goes back in proportion to variance, so that what a bright source lost does not turn up as
    a halo on the dark sky.
    """
    return noise - _share(noise, variance) * variance


def above_floor(noise: Tensor, values: Tensor, good: Tensor) -> Tensor:
    """The noise, such that no result lies below the lowest input within 8 to 16 pixels.

    So counts stay positive, and nothing need know where zero is. What a pixel is raised by is taken
    from those near it, in proportion to their height over that floor.
    """
    floor = -highest(highest_in_cells(-values, CELL), 3)
    most = _ROUNDING * (values - floor.repeat_interleave(CELL, 1).repeat_interleave(CELL, 2))
    room = (most - noise) * good
    lacking, room = (-room).clamp_(min=0), room.clamp(min=0)
    return torch.minimum(noise + room * _share(lacking, room), most)
