"""Giving back a lattice or stripes, whose frequencies were found on the whole plane."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.keeping.filters import CELL, LEVELS, box, doubled

Lattice = tuple[tuple[float, float], ...]  # cycles a pixel, down and across; the strongest first

_WINDOW = 9  # cells. Twice over, it reaches 72 pixels


def lost_by_lattice(noise: Tensor, good: Tensor, lattice: Lattice) -> Tensor:
    """2 × wave × the local mean of (noise × wave), for each frequency's cosine and sine."""

    def mean(planes: Tensor) -> Tensor:
        return box(box(F.avg_pool2d(planes, CELL), _WINDOW), _WINDOW)

    lost = torch.zeros_like(noise)
    for frequency in lattice:
        down, across = (
            torch.from_numpy(2 * np.pi * (f * np.arange(n) % 1)).float().to(noise.device)
            for f, n in zip(frequency, noise.shape[1:], strict=True)
        )
        phase, left, share = down[:, None] + across, noise - lost, mean(good).clamp_(min=1e-3)
        for wave in (phase.cos() * good, phase.sin() * good):
            lost += wave * doubled(2 * mean(left * wave) / share, LEVELS - 1)
    return lost
