"""Where the input shows something: its matched-filter S/N, at four scales."""

import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.keeping.filters import CELL, LEVELS, blurred, box, doubled, pyramid, ramp
from napari_gcbd.keeping.spreads import SURROUND

# The S/N from which a source counts, to where it counts fully, at each level. A source of S/N 7
# reads 6 ± 1 between two levels. Coarse levels have fewer places for noise to stand high.
_FOUND = ((4.4, 5.2), (3.9, 4.7), (3.2, 4.0), (2.8, 3.6))
_BEYOND_CHANCE = 12.0  # S/N. Above it, the levels must still compare in proportion
_OWN_VARIANCE = 0.15  # the share of a source's shot noise that counts against it
_GAUSSIAN_CUBES = 1.8  # the mean of |u|³ is 1.6 for Gaussian noise, and is read to ± 0.1
_SKEWS = (0.46, 0.2, 0.1, 0.05)  # Σk³ / (Σk²)^1.5 of each level's kernel k
# The mean of min(S/N², 4) nearby is 0.9 on empty sky, 1.5 among faint sources 12 widths apart,
# and 2 to 4 in tissue. That is left to the network, which shrinks little where it expects much.
_CROWDED = (2.2, 1.6)
_NEARBY = (17, 17, 17, 9)  # cells, as far as a tile's halo allows


def significant(snr: Tensor, level: int) -> Tensor:
    return ramp(snr, _FOUND[level])


def upper_skew(noise: Tensor, sigma: Tensor) -> Tensor:
    """From what was taken out: single photons and warm pixels stand high by chance."""
    cubes = F.avg_pool2d((noise / sigma).clamp_(0, _BEYOND_CHANCE).pow_(3), CELL)
    return (2 * box(cubes, 7) - _GAUSSIAN_CUBES).clamp_(min=0)


def as_gaussian(snr: Tensor, skew: Tensor) -> Tensor:
    """The Gaussian S/N that is as rare, by Bernstein's bound: z / √(1 + γ z / 3)."""
    return snr * (skew * snr.abs().clamp_(max=_BEYOND_CHANCE)).div_(3).add_(1).rsqrt_()


def isolation(snr: Tensor, level: int) -> Tensor:
    return ramp(box(snr.square().clamp_(max=4), _NEARBY[level]), _CROWDED)


def detect(values: Tensor, sigma: Tensor, skew: Tensor, spreads: Tensor) -> list[Tensor]:
    """The S/N at each level, of (planes, height, width), whose sides are multiples of 8."""
    levels, variances = pyramid(values), pyramid(sigma.square())
    backgrounds = [box(level, SURROUND) for level in levels]
    scales = [1 / sigma] + [box(v, SURROUND).lerp(v, _OWN_VARIANCE).rsqrt() for v in variances[1:]]
    skews = [skew]
    while len(skews) < LEVELS:
        skews.insert(0, doubled(skews[0]))
    snr = []
    for k in range(LEVELS):
        plain = blurred((levels[k] - backgrounds[k]).mul_(scales[k])).div_(spreads[k])
        snr.append(as_gaussian(plain, _SKEWS[k] * skews[k]))
    return snr
