"""Giving back a lattice or stripes, whose frequencies were found on the whole plane."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.signal.filters import CELL, LEVELS, blurred, box, doubled

Lattice = tuple[tuple[float, float], ...]  # cycles a pixel, down and across; the strongest first

_WINDOW = 9  # cells. Twice over, it reaches 72 pixels
_FLAT = 0.01  # of the noise's variance. Light that varies less tells nothing of the depth


def lost_by_lattice(
    noise: Tensor, light: Tensor, variance: Tensor, good: Tensor, lattice: Lattice
) -> Tensor:
    """wave × (a + b × light), fitted to the noise nearby, for each frequency's cosine and sine.

    A crystal's waves are as deep everywhere, but stripes of light are as deep as what they light.
    """

    def cells(planes: Tensor) -> Tensor:
        return box(box(F.avg_pool2d(planes * good, CELL), _WINDOW), _WINDOW)

    def mean(planes: Tensor) -> Tensor:
        return cells(planes) / share

    lost, share, light = torch.zeros_like(noise), cells(good).clamp_(min=1e-3), blurred(light)
    level, power = mean(light), mean(light.square())
    spread = (power - level.square()).clamp_(min=0) + 1e-5 * power + _FLAT * mean(variance) + 1e-12
    for frequency in lattice:
        down, across = (
            torch.from_numpy(2 * np.pi * (f * np.arange(n) % 1)).float().to(noise.device)
            for f, n in zip(frequency, noise.shape[1:], strict=True)
        )
        phase, left = down[:, None] + across, noise - lost
        for wave in (phase.cos() * good, phase.sin() * good):
            depth = mean(product := 2 * left * wave)
            slope = (mean(product * light) - depth * level) / spread
            a, b = (doubled(part, LEVELS - 1) for part in (depth - slope * level, slope))
            lost += wave * a.addcmul_(b, light)
    return lost
