"""A margin on the sigma that the network is told, where the reader was unsure of it.

Where noise outweighs the detail, telling too little leaves much more error than telling too much.
Where detail outweighs the noise it is the other way round: the excess erases the detail.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.blocks.profile.field import on_pixels
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.learning.network.reader import CELL
from napari_gcbd.learning.network.trunk import padded
from napari_gcbd.signal.filters import mean_around

_EXPECTED, _MOST = 0.04, 0.12  # uncertainties. The base weights are trained to bear the first
_UP, _DOWN = 3.0, 5.0  # in log sigma, for each unit of uncertainty


def margin(plane: Tensor, field: Tensor, table: NoiseTable, profile: NoiseProfile) -> Tensor:
    """A factor for each pixel of (samples, height, width), up to 1.27."""
    cells = F.pixel_unshuffle(padded(plane)[:, None], CELL)
    level = cells.mean(1)
    variance = mean_around((cells - level[:, None]).square_().sum(1) / (CELL**2 - 1), 3)
    sigma = table.sigma(level) * F.avg_pool2d(padded(field), CELL)
    share = (sigma.square() / (variance + 1e-12)).clamp_(max=1)
    up = _UP * share * (table.uncertainty(level).clamp_(_EXPECTED, _MOST) - _EXPECTED)
    down = _DOWN * (1 - share) * profile.excess_uncertainty
    return on_pixels(torch.exp(up - down), *plane.shape[1:])
