"""Random numbers, drawn on the device that uses them."""

import math

import numpy as np
import torch
from torch import Tensor

from napari_gcbd.learning.devices import CPU


class RandomSource:
    def __init__(self, seed: int, device: torch.device = CPU) -> None:
        self.device = device
        # The CPU's generator reads only a seed's lower half, so the bits are mixed first.
        mixed = int(np.random.default_rng(seed).integers(2**63))
        self.generator = torch.Generator(device).manual_seed(mixed)

    @staticmethod
    def following(rng: np.random.Generator, device: torch.device = CPU) -> "RandomSource":
        return RandomSource(int(rng.integers(2**63)), device)

    def uniform(self, *shape: int, low: float = 0, high: float = 1) -> Tensor:
        empty = torch.empty(shape, device=self.device)
        return empty.uniform_(low, high, generator=self.generator)

    def log_uniform(self, *shape: int, low: float, high: float) -> Tensor:
        return self.uniform(*shape, low=math.log(low), high=math.log(high)).exp_()

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def exponential(self, *shape: int) -> Tensor:
        """Several times faster on a CPU than torch's own."""
        return -torch.log(1 - self.uniform(*shape))

    def below(self, limit: int | Tensor, *shape: int) -> Tensor:
        """Whole numbers from zero. A tensor holds a limit for each."""
        return (self.uniform(*shape) * limit).long()
