"""A margin on the sigma that the network is told, where the reader was unsure of it.

Where noise outweighs the detail, telling too little leaves much more error than telling too much.
Where detail outweighs the noise it is the other way round, so the margin goes with noise's share.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.network.reader import CELL, mean_around
from napari_gcbd.network.trunk import padded
from napari_gcbd.profile.field import on_pixels
from napari_gcbd.profile.table import NoiseTable

_EXPECTED, _MOST = 0.04, 0.12  # uncertainties. The base weights are trained to bear the first
_PER_UNCERTAINTY = 3.0  # in log sigma


def margin(plane: Tensor, field: Tensor, table: NoiseTable) -> Tensor:
    """A factor for each pixel of (samples, height, width), from 1 to 1.27."""
    cells = F.pixel_unshuffle(padded(plane)[:, None], CELL)
    level = cells.mean(1)
    variance = mean_around((cells - level[:, None]).square_().sum(1) / (CELL**2 - 1), 3)
    sigma = table.sigma(level) * F.avg_pool2d(padded(field), CELL)
    share = (sigma.square() / (variance + 1e-12)).clamp_(max=1)
    excess = table.uncertainty(level).clamp_(_EXPECTED, _MOST) - _EXPECTED
    return on_pixels(torch.exp(_PER_UNCERTAINTY * share * excess), *plane.shape[1:])
