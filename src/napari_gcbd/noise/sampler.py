"""The interface that every noise model has, and the two simple ones: bare blocks and the GMM."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special


class Sampler(Protocol):
    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        """Noise divided by its standard deviation, for a map (n, samples, height, width) of it."""
        ...


def mosaic(blocks: NDArray, shape: tuple[int, ...], rng: Generator, mean_sigma: float) -> NDArray:
    """Fields laid from random blocks, each given back a random mean in place of the one it lost."""
    count, samples, height, width = shape
    side = blocks.shape[-1]
    top, left = (0, 0) if max(height, width) <= side else rng.integers(side, size=2)
    rows, columns = -(-(height + top) // side), -(-(width + left) // side)
    chosen = blocks[rng.integers(len(blocks), size=(count, rows, columns))]
    chosen += mean_sigma * rng.standard_normal((count, rows, columns, 1, 1, 1), np.float32)
    fields = chosen.transpose(0, 3, 1, 4, 2, 5).reshape(count, samples, rows * side, -1)
    return fields[..., top : top + height, left : left + width]


def side_by_side(real: NDArray, fake: NDArray) -> tuple[NDArray, NDArray]:
    """A 96² picture of each kind of block."""
    first, second = (
        mosaic(blocks[:, :1], (1, 1, 96, 96), np.random.default_rng(0), 0)[0, 0]
        for blocks in (real, fake)
    )
    return first, second


class BareBlocks:
    """The extracted blocks themselves."""

    def __init__(self, blocks: NDArray, mean_sigma: float = 0.0) -> None:
        self.blocks, self.mean_sigma = blocks, float(mean_sigma)

    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        return mosaic(self.blocks, sigma.shape, rng, self.mean_sigma)


@dataclass(frozen=True)
class GaussianMixture:
    """Independent pixels from a mixture of Gaussians."""

    weight: NDArray
    mean: NDArray
    sigma: NDArray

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

    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        component = rng.choice(len(self.weight), sigma.shape, p=self.weight)
        return rng.normal(self.mean[component], self.sigma[component]).astype(np.float32)
