"""The denoiser's first layer in a stack: a weighted mean of each plane and those nearest to it.

With a gate g from 0 to 1 for each neighbour, and a share f of the variance that is fixed:

    pooled = y + Σ g·(neighbour − y) / (1 + Σ g)
    its variance over the plane's = f + (1 − f)·(1 + Σ g²) / (1 + Σ g)²

The later layers work in units of that smaller noise. They could learn to average by themselves, but
are very slow to: what they take for noise must change with how much they have averaged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.learning.network.inputs import Stack, in_sigmas, shared_pixels
from napari_gcbd.learning.network.layer import joined
from napari_gcbd.learning.network.trunk import Block

OFFSETS = (-1, 1, -2, 2, -3, 3)
_SOURCES, _WIDTH = len(OFFSETS) + 1, 32  # the last is a movie's guide, which is zero
_GUIDE = 12.0  # planes that it is worth, at most
_AS_NOISY = 1.5  # a ratio of variances. A neighbour beyond it counts by the inverse of its own
_PLAIN_CHANGE = 6.5  # sigmas of a difference, at which a single pixel's gate is half shut


class Pooled(NamedTuple):
    """Each is (planes · n, samples, height, width)."""

    values: Tensor
    sigma: Tensor  # of one plane, read on all that are pooled
    share: Tensor  # of that sigma, which is left
    changes: list[Tensor]  # from `values` to the plane itself, the one before and the one after


def _sources(stack: Stack, plane: int) -> tuple[Tensor, Tensor, Tensor]:
    """(n, sources, samples, height, width): the change to each, its variance, and if it counts."""
    own = stack.exposure(plane)
    others = [stack.exposure(min(max(plane + o, 0), stack.length - 1)) for o in OFFSETS]
    ones = torch.ones_like(own.noisy)
    usable = [ones * shared_pixels(stack, plane, plane + offset) for offset in OFFSETS]
    usable.append(ones * stack.guided * shared_pixels(stack, plane, plane))
    values = torch.stack([*(e.noisy for e in others), 0 * ones], 1)
    variance, counts = (
        torch.stack([e.maps.sigma for e in (*others, own)], 1),
        torch.stack(usable, 1),
    )
    return (values - own.noisy[:, None]) * counts, variance.square_(), counts


def _evidence(changes: Tensor, usable: Tensor) -> Tensor:
    """In cells of four pixels, of changes in units of their noise: their mean, and their power."""
    grey = changes.sum(2) / changes.shape[2] ** 0.5
    pairs = 2 * F.avg_pool2d(grey, 2)
    means = 2 * F.avg_pool2d(pairs, 2)
    powers = F.avg_pool2d(changes.square().mean(2), 4), F.avg_pool2d(pairs.square(), 2)
    logs = [((power + 0.5) / 1.5).log() for power in (*powers, means.square())]
    return torch.cat([(means / 4).tanh() * 2, *logs, F.avg_pool2d(usable.amin(2), 4)], 1)


class Pooling(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(5 * _SOURCES, _WIDTH, 3, padding=1)
        self.blocks = nn.ModuleList(Block(_WIDTH, dilation) for dilation in (2, 3))
        self.head = nn.Conv2d(_WIDTH, _SOURCES, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, stack: Stack, planes: Sequence[int], context: Tensor) -> Pooled:
        sources = (_sources(stack, plane) for plane in planes)
        changes, variances, usable = map(joined, zip(*sources, strict=True))
        own = variances[:, -1:]
        scaled = in_sigmas(changes, (variances + own).sqrt())
        x = self.stem(_evidence(scaled, usable).contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            x = block(x, context)
        cells = self.head(x).float().sigmoid().contiguous()
        gates = F.interpolate(cells, scale_factor=4.0, mode="bilinear")[:, :, None]
        gates = gates * (usable / (scaled / _PLAIN_CHANGE).square_().pow_(4).add_(1))
        gates = gates * (_AS_NOISY * own / variances).clamp(max=1)
        near, guide = gates[:, :-1], _GUIDE * gates[:, -1] ** 2
        count = 1 + near.sum(1)
        total = count + guide
        added = ((near * changes[:, :-1]).sum(1) + guide * changes[:, -1]) / total
        share = (1 + near.square().sum(1) + guide) / total.square()
        if stack.pattern is not None:
            fixed = stack.pattern.sum(1).repeat(len(planes))[:, None, None, None]
            share = share + fixed * ((count / total).square() - share).clamp(min=0)
        sigma = ((own[:, 0] + (near * variances[:, :-1]).sum(1)) / count).sqrt()
        values = joined([stack.exposure(plane).noisy for plane in planes]) + added
        beside = [(changes[:, i] - added) * usable[:, i] for i in (0, 1)]
        return Pooled(values, sigma, share.sqrt(), [-added, *beside])
