"""Point sources for training crops, from the detection limit to five decades above it."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

_MOST = 24
_MEASURABLE = 1.5  # peak, in sigmas, from which a source's flux must be kept


def point_sources(rng: Generator, crops: int, side: int) -> tuple[Tensor, Tensor]:
    """Star fields in units of sigma, and a map that is one on each measurable star."""
    shape = (crops, _MOST)
    present = np.arange(_MOST) < np.exp(rng.uniform(-0.5, np.log(_MOST * side / 64), (crops, 1)))
    # Half are faint, where flux is lost; the rest reach to where rings are drawn.
    decades = np.where(
        rng.random(shape) < 0.5, rng.uniform(-0.1, 1, shape), rng.exponential(1, shape)
    )
    peak = present * 10 ** np.minimum(decades, 5)
    width = np.exp(rng.uniform(np.log(0.7), np.log(2.6), (crops, 1, 1)))
    offsets = np.arange(side) - rng.uniform(-2, side + 2, (2, *shape, 1))
    distance = torch.from_numpy(offsets / (width * rng.uniform(0.9, 1.1, (2, crops, 1, 1))))

    def draw(height: np.ndarray, spread: float) -> Tensor:
        rows, columns = torch.exp(-0.5 * ((distance / spread) ** 2).clamp(max=60)).float()
        return ((rows * torch.from_numpy(height).float()[..., None]).mT @ columns)[:, None]

    wings = rng.uniform(0, 0.12, (crops, 1)) * (rng.random((crops, 1)) < 0.7)
    stars = draw(peak * (1 - wings), 1) + draw(peak * wings, 2) + draw(peak * wings / 40, 4.5)
    return stars, draw(1.0 * (peak >= _MEASURABLE), 1).clamp(max=1)
