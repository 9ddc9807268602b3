"""The field: how far the noise at each place is from what the curve gives for its level.

It depends on the pixels nearby alone, so tiles agree with the whole plane.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.blocks.profile.cells import Reading
from napari_gcbd.learning.network.reader import CELL
from napari_gcbd.signal.filters import box, highest

# Tuned:
_WIDTHS = (9, 3)  # of the boxes, in cells. Twice over, they smooth by 15 pixels and by 5
_IGNORED = 0.05  # in log sigma: a smaller error costs the denoiser nothing
_SIGNIFICANT = 2.0  # uncertainties. Nearby cells err alike, so smoothing does not lessen them
_GUESSING = 0.2, 0.3  # uncertainties, from where a cell counts less to where it does not count
_PRIOR_WEIGHT = 0.2**-2  # of no departure; it outweighs what is read on a star or in dense texture


def log_field(reading: Reading, expected: Tensor) -> Tensor:
    """For each cell, against the log sigma that is `expected` there.

    From wide to narrow, each smoothing adds what is clearly left (the non-negative garrote).
    """
    trust = (_GUESSING[1] - reading.uncertainty) / (_GUESSING[1] - _GUESSING[0])
    weight, left = reading.weight * trust.clamp_(0, 1), reading.log_sigma - expected
    field = torch.zeros_like(left)
    for width in _WIDTHS:
        parts = torch.cat([weight * (left - field), weight, reading.usable])
        total, mass, usable = box(box(parts, width), width).chunk(3)
        mean = total / (mass + _PRIOR_WEIGHT * usable + 1e-6)
        least = (_SIGNIFICANT**2 * (usable + 1e-6) / (mass + 1e-9)).clamp_(min=_IGNORED**2)
        field += mean * (1 - least / (mean.square() + 1e-12)).clamp_(min=0)
    return field


def widened(log_field: Tensor) -> Tensor:
    """Smoothing blurs a border, and too low a sigma on its noisier side leaves false peaks."""
    return highest(log_field, 3)


def on_pixels(cells: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(cells[None], scale_factor=CELL, mode="bilinear")[0, :, :height, :width]
