"""Point sources for training crops, from the detection limit to five decades above it."""

import math

import torch
from torch import Tensor

from napari_gcbd.learning.randomness import RandomSource

_MOST = 24  # in a crop of 64²
_MEASURABLE = 1.5  # peak, in sigmas, from which a source's flux must be kept


def point_sources(random: RandomSource, crops: int, side: int) -> tuple[Tensor, Tensor]:
    """Star fields in units of sigma, and a map that is one on each measurable star."""
    shape = (crops, _MOST, 1)
    count = random.log_uniform(crops, 1, 1, low=math.exp(-0.5), high=_MOST * side / 64)
    present = torch.arange(_MOST, device=random.device)[:, None] < count
    # Half are faint, where flux is lost; the rest reach to where rings are drawn.
    faint = random.uniform(*shape) < 0.5
    decades = torch.where(faint, random.uniform(*shape, low=-0.1), random.exponential(*shape))
    peak = present * torch.exp(math.log(10) * decades.clamp(max=5))
    width = random.log_uniform(crops, 1, 1, low=0.7, high=2.6)
    width = width * random.uniform(2, crops, 1, 1, low=0.9, high=1.1)
    centres = random.uniform(2, *shape, low=-2, high=side + 2)
    squared = ((torch.arange(side, device=random.device) - centres) / width).square()

    def draw(height: Tensor, spread: float) -> Tensor:
        rows, columns = torch.exp(-0.5 * (squared / spread**2).clamp(max=60))
        return ((rows * height).mT @ columns)[:, None]

    wings = random.uniform(crops, 1, 1, high=0.12) * (random.uniform(crops, 1, 1) < 0.7)
    stars = draw(peak * (1 - wings), 1) + draw(peak * wings, 2) + draw(peak * wings / 40, 4.5)
    return stars, draw(peak >= _MEASURABLE, 1).clamp(max=1)
