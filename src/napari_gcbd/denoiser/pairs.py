"""Training pairs: extracted plus generated noise for clean crops."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import digest
from napari_gcbd.noise.sampler import BareBlocks, Sampler
from napari_gcbd.profile.table import NoiseTable


class Pairs:
    """`random` draws on the device, inside steps; `rng` is for what the host makes beforehand."""

    def __init__(
        self,
        blocks: BlockSet,
        sampler: Sampler,
        seed: int,
        device: torch.device,
        extracted_share: float = 0.0,
    ) -> None:
        self.profile, self.table = blocks.profile, NoiseTable(blocks.profile, device)
        self.rng = np.random.default_rng(seed)
        self.random = RandomSource.following(self.rng, device)
        extracted = BareBlocks.of(blocks)
        self._generated, self._extracted = sampler.on(device), extracted.on(device)
        self.extracted_share = extracted_share
        self.digest = digest((self.profile, sampler, extracted, self.extracted_share))

    def noise_for(self, clean: Tensor) -> Tensor:
        """For (n, samples, height, width) in working units."""
        sigma, random = self.table.sigma(clean), self.random
        # Both are drawn for every crop, so that no shape depends on chance.
        real = random.uniform(len(clean), 1, 1, 1) < self.extracted_share
        return sigma * self._extracted(sigma, random).where(real, self._generated(sigma, random))


@dataclass(frozen=True)
class TrainingData:
    """All that one channel's denoiser can learn from."""

    channel: Channel
    blocks: BlockSet
    sampler: Sampler
    windows: list[Window]  # a sample of the noisy images
    images: list[Planes]
    clean: list[NDArray]  # a sample of the user's clean images, if there are any
    seed: int
    known: bool  # the base weights know this noise

    def pairs(self, device: torch.device, extracted_share: float) -> Pairs:
        return Pairs(self.blocks, self.sampler, self.seed, device, extracted_share)
