"""Keeping what can be measured on many frames, though no single one shows it.

Frames are registered, and (frames, samples, height, width).
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.tiles import PILE, spans
from napari_gcbd.devices import uploaded
from napari_gcbd.keeping.detection import upper_skew
from napari_gcbd.keeping.filters import CELL
from napari_gcbd.keeping.light_curves import Templates, drawn, measured, spots_in, templates
from napari_gcbd.keeping.spreads import spreads_of
from napari_gcbd.network.trunk import padded
from napari_gcbd.stacks.filters import along_time, filter_matrix
from napari_gcbd.stacks.scores import without_jumps

# Emission lines and brief spots are sought in Gaussian means with these sigmas, in frames.
_BRIEF = (1.4, 3.0)
_STRIDE, _REACH, _AROUND = 2, 2, 3  # sigmas: between means, of each, and on which it is measured
# A whole cell's trace is given back smoothed by this, so that it stays quieter than the input's.
_TRACE = (1, 2, 3, 2, 1)


class Mean(NamedTuple):
    """A window's mean frame."""

    raw: Tensor
    clean: Tensor
    sigma: Tensor
    spectrum: NDArray


def lasting_sources(mean: Mean) -> Templates:
    raw, clean, sigma = map(padded, mean[:3])
    skew = upper_skew(raw - clean, sigma)
    return templates(raw, clean, sigma, skew, spreads_of(mean.spectrum, raw.device))


def keep_traces(changes: Tensor, denoised: Tensor, cells: Tensor) -> None:
    """Adds to `denoised` what it lacks of the cells' `changes`."""
    if not cells.any():
        return
    height, width = changes.shape[2:]
    pairs = zip(changes, denoised, strict=True)
    sums = torch.stack([measured(cells, padded(raw - clean)) for raw, clean in pairs])
    smoothed = along_time(filter_matrix(_TRACE, len(sums)), sums)
    for frame, own in zip(denoised, smoothed, strict=True):
        frame += drawn(cells, own)[:, :height, :width]


def brief_spots(
    changes: Tensor, sigma: Tensor, gain: Tensor, spreads: Tensor
) -> list[tuple[range, Tensor]]:
    """The templates of spots that last a few frames, each with the frames to measure it on.

    `sigma` is one frame's, and `gain` is what a photon adds.
    """
    sigma, skew = padded(sigma), F.avg_pool2d(padded(gain / sigma), CELL)
    frames, rows = [], []
    for width in _BRIEF:
        stride, reach, around = (math.ceil(width * n) for n in (_STRIDE, _REACH, _AROUND))
        for frame in range(stride // 2, len(changes), stride):
            away = np.arange(len(changes)) - frame
            rows.append(np.exp(-0.5 * (away / width) ** 2) * (np.abs(away) <= reach))
            frames.append(range(frame - around, frame + around + 1))
    weights = np.array(rows) / np.sum(rows, 1, keepdims=True)
    # The changes have lost their mean, and with it some of their noise.
    shares = np.sqrt(np.maximum(np.sum(weights**2, 1) - 1 / len(changes), 1 / len(changes)))
    found: list[Tensor] = []
    for at in spans(len(weights), max(1, PILE // sigma.numel())):
        near = slice(*np.flatnonzero(weights[at].any(0))[[0, -1]] + (0, 1))
        share = uploaded(shares[at, None, None, None], sigma.device)
        means = padded(along_time(weights[at, near], changes[near])) / (share * sigma)
        means = (without_jumps(means) * share * sigma).flatten(0, 1)
        noise = (share * sigma).flatten(0, 1), (share * skew).flatten(0, 1)
        found += spots_in(means, means, *noise, spreads.tile(len(share), 1, 1)).split(len(sigma))
    return list(zip(frames, found, strict=True))


class Spots(NamedTuple):
    """The templates of a window's spots."""

    lasting: Tensor
    brief: list[tuple[range, Tensor]]

    def at(self, frame: int) -> Tensor:
        return sum((spots for frames, spots in self.brief if frame in frames), self.lasting)
