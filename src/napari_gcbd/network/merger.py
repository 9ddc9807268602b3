"""Borrowing from neighbouring planes: a weighted mean of them, which the U-Net then denoises.

A small network opens a gate g between 0 and 1 for each neighbour at each pixel:

    merged = y + Σ g·(neighbour − y) / (1 + Σ g)
    its share of the variance = fixed + (1 − fixed)·(1 + Σ g²) / (1 + Σ g)²

With every gate shut, the result is that of the plane alone.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.neighbours import REACH
from napari_gcbd.network.trunk import Trunk
from napari_gcbd.network.unet import NoiseMaps, differences, local_mean

NEIGHBOURS = 2 * REACH
_FEATURES = 3 + NEIGHBOURS + REACH
_WIDTHS = (32, 48, 64)
_LARGEST = 8.0  # sigmas, at which a feature saturates
_PLAIN_CHANGE, _PLAIN_PHOTONS = 8.0, 5.0  # sigmas plus photons; gates narrow from two thirds of it


class StackConditioning(NamedTuple):
    """What the networks are told of a stack. Each has one row, or one for each crop."""

    merger: Tensor  # one sample's spectrum, which neighbours there are, and `fixed`
    fixed: Tensor  # the share of the variance that is the same in every plane
    signature: Tensor  # the U-Net: the spectrum that a mean of the planes leaves


class Neighbours(NamedTuple):
    """Those before a plane and those after it, in order."""

    values: Tensor  # (n, samples, 6, height, width); a copy of the plane where not usable
    usable: Tensor  # ones and zeros that broadcast to `values`
    conditioning: StackConditioning


class Merger(Trunk):
    """One sample at a time, so that grey and colour share its weights."""

    def __init__(self) -> None:
        conditions = bands.SIGNATURE_LENGTH + NEIGHBOURS + 1
        super().__init__(_FEATURES, _WIDTHS, NEIGHBOURS + 2, conditions)

    def forward(self, plane: Tensor, mean: Tensor, maps: NoiseMaps, others: Neighbours) -> Tensor:
        """What the mean adds to the plane, stacked on its share of the plane's sigma."""
        usable = others.usable.expand_as(others.values)
        merged = []
        for s in range(plane.shape[1]):
            own, level, sigma, slope = (p[:, s, None] for p in (plane, mean, *maps[:2]))
            beside = Neighbours(others.values[:, s], usable[:, s], others.conditioning)
            merged.append(self._merge(own, level, sigma, slope, beside))
        return torch.cat(merged, dim=2)

    def _merge(
        self, plane: Tensor, mean: Tensor, sigma: Tensor, slope: Tensor, others: Neighbours
    ) -> Tensor:
        """One sample, a neighbour at a time, which keeps a large tile's memory down."""
        values, usable, conditioning = others
        outputs = self.convolve(_features(plane, mean, sigma, values), conditioning.merger)
        correction, log_share, *openings = outputs.split(1, dim=1)
        limit = sigma * (_PLAIN_CHANGE + _PLAIN_PHOTONS * slope.clamp(min=0))
        total = squares = torch.ones_like(plane)
        borrowed = torch.zeros_like(plane)
        for i, opening in enumerate(openings):
            change = values[:, i, None] - plane
            # Whatever the network says, a change that no noise explains is not borrowed.
            allowed = (
                change.abs().div_(limit).mul_(-3).add_(3).clamp_(0, 1).mul_(usable[:, i, None])
            )
            gate = (1.2 * opening.sigmoid()).sub_(0.1).clamp_(0, 1) * allowed
            total, squares = total + gate, squares.addcmul(gate, gate)
            borrowed = borrowed.addcmul(gate, change)
        # Beside the gates, it may correct the mean and its noise, as far as it borrows at all.
        reach = 1 - 1 / total
        share = conditioning.fixed + (1 - conditioning.fixed) * squares / total.square()
        added = borrowed / total + sigma * correction * reach
        return torch.stack([added, share.sqrt() * torch.exp((log_share * reach).clamp(-4, 4) / 4)])


def _features(plane: Tensor, mean: Tensor, sigma: Tensor, values: Tensor) -> Tensor:
    planes = values.split(1, dim=1)
    changes = (other - plane for other in planes)
    # Steady motion cancels between a plane before and one after.
    bends = (planes[REACH - 1 - i].lerp(planes[REACH + i], 0.5) - plane for i in range(REACH))
    features = plane.new_empty(len(plane), _FEATURES, *plane.shape[2:])
    for i, part in enumerate(chain(differences(plane, mean), changes, bends)):
        part = part / sigma
        features[:, i, None] = part * part.square().div_(_LARGEST**2).add_(1).rsqrt_()
    return features


def noise_with_neighbours(
    network: nn.Module,
    merger: Merger,
    plane: Tensor,
    others: Neighbours,
    maps_at: Callable[[Tensor], NoiseMaps],
) -> tuple[Tensor, Tensor]:
    """The noise in a plane, and its sigma."""
    mean = local_mean(plane)
    added, share = merger(plane, mean, maps_at(mean), others)
    merged = plane + added
    mean = local_mean(merged)
    maps = maps_at(mean)
    merged_maps = NoiseMaps(share * maps.sigma, share * maps.slope, others.conditioning.signature)
    return network(merged, mean, merged_maps) - added, maps.sigma
