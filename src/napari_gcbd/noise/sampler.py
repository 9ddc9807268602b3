"""The interface that every noise model has, and the two simple ones: bare blocks and the GMM."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special
from torch import Tensor

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.devices import CPU, uploaded
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.signal import bands

# Noise divided by its standard deviation, for a map (n, samples, height, width) of that.
Draw = Callable[[Tensor, RandomSource], Tensor]


class Sampler(ABC):
    """A noise model's numbers, on the CPU."""

    @property
    def description(self) -> str:
        """What really draws the noise, which is not always the kind that was asked for."""
        return "Gaussian noise of the measured spectrum"

    def storable(self) -> "Sampler":
        """What a model file keeps of it."""
        return self

    @abstractmethod
    def on(self, device: torch.device) -> Draw:
        """Upload them, for drawing there without the host's help."""

    @torch.no_grad()
    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        """One draw, for arrays."""
        return self.on(CPU)(uploaded(sigma, CPU), RandomSource.following(rng)).numpy()


def shifted(fields: Tensor, corners: Tensor, height: int, width: int) -> Tensor:
    """A window of each field, from its corner in (2, n). Edges are repeated beyond the field."""
    for axis, corner, length in zip((2, 3), corners, (height, width), strict=True):
        index = corner[:, None] + torch.arange(length, device=fields.device)
        index = index.clamp(0, fields.shape[axis] - 1)[:, None].unsqueeze(5 - axis)
        shape = *fields.shape[:axis], length, *fields.shape[axis + 1 :]
        fields = fields.gather(axis, index.expand(shape))
    return fields


def mosaic(
    blocks: Callable[[int, RandomSource], Tensor],
    side: int,
    shape: tuple[int, ...],
    random: RandomSource,
) -> Tensor:
    """Fields laid from square blocks. `blocks` gives as many as it is asked for."""
    count, samples, height, width = shape
    starts = 1 if max(height, width) <= side else side
    rows, columns = (math.ceil((length + starts - 1) / side) for length in (height, width))
    chosen = blocks(count * rows * columns, random)
    fields = chosen.unflatten(0, (count, rows, columns)).permute(0, 3, 1, 4, 2, 5)
    fields = fields.reshape(count, samples, rows * side, columns * side)
    return shifted(fields, random.below(starts, 2, count), height, width)


def side_by_side(real: NDArray | Tensor, fake: NDArray | Tensor) -> tuple[NDArray, NDArray]:
    """A 96² picture of each kind of block."""
    first, second = (
        BareBlocks(torch.as_tensor(blocks[:, :1]).cpu().numpy()).draw(
            np.ones((1, 1, 96, 96)), np.random.default_rng(0)
        )[0, 0]
        for blocks in (real, fake)
    )
    return first, second


@dataclass(frozen=True)
class BareBlocks(Sampler):
    """The extracted blocks themselves."""

    blocks: NDArray
    mean_sigma: float = 0.0  # each is given a random mean, in place of the one that it lost

    description = "stored blocks of noise"

    @staticmethod
    def of(blocks: BlockSet) -> "BareBlocks":
        if blocks.measured is None:  # only the reader knows how much the means vary
            return BareBlocks(blocks.examples[0])
        power = blocks.profile.spectrum[0, 0, 0] / len(blocks.profile.curves)
        return BareBlocks(blocks.examples[0], np.sqrt(power) / bands.SIZE)

    def on(self, device: torch.device) -> Draw:
        blocks, mean_sigma = uploaded(self.blocks, device), float(self.mean_sigma)

        def chosen(count: int, random: RandomSource) -> Tensor:
            some = blocks.index_select(0, random.below(len(blocks), count))
            return some.add_(mean_sigma * random.normal(count, 1, 1, 1))

        return lambda sigma, random: mosaic(chosen, blocks.shape[-1], sigma.shape, random)


@dataclass(frozen=True)
class GaussianMixture(Sampler):
    """Independent pixels from a mixture of Gaussians."""

    weight: NDArray
    mean: NDArray
    sigma: NDArray

    description = "a Gaussian mixture"

    @staticmethod
    def fit(blocks: NDArray, rng: Generator, components: int = 4) -> "GaussianMixture":
        """By expectation-maximisation."""
        x = rng.choice(blocks.ravel(), 30_000)[:, None].astype(np.float64)
        weight, mean = np.full(components, 1 / components), np.zeros(components)
        variance = np.geomspace(0.05, 4, components)
        for _ in range(50):
            density = np.log(weight) - 0.5 * (np.log(variance) + (x - mean) ** 2 / variance)
            share = special.softmax(density, axis=1) + 1e-12
            weight, total = share.mean(0), share.sum(0)
            mean = (share * x).sum(0) / total
            variance = (share * (x - mean) ** 2).sum(0) / total + 1e-6
        weight /= weight.sum()
        return GaussianMixture(weight, mean - weight @ mean, np.sqrt(variance))

    def on(self, device: torch.device) -> Draw:
        mean, spread = uploaded(self.mean, device), uploaded(self.sigma, device)
        edges = np.cumsum(self.weight)[:-1].tolist()

        def draw(sigma: Tensor, random: RandomSource) -> Tensor:
            share = random.uniform(*sigma.shape)
            component = sum((share >= edge for edge in edges), share.new_zeros(()).long())
            return mean[component] + spread[component] * random.normal(*sigma.shape)

        return draw
