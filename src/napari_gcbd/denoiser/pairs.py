"""Training pairs: extracted plus generated noise for clean crops."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import digest
from napari_gcbd.noise.sampler import BareBlocks, Sampler


class Pairs:
    """`random` draws on the device, inside steps; `rng` is for what the host makes beforehand."""

    def __init__(
        self,
        profile: NoiseProfile,
        sampler: Sampler,
        seed: int,
        device: torch.device,
        extracted: tuple[Sampler, float] | None = None,
    ) -> None:
        """`extracted` is the real blocks, with their share of the noise."""
        self.profile, self.table = profile, NoiseTable(profile, device)
        self.rng = np.random.default_rng(seed)
        self.random = RandomSource.following(self.rng, device)
        self._generated = sampler.on(device)
        self._extracted = extracted and (extracted[0].on(device), extracted[1])
        self.digest = digest((profile, sampler, extracted))

    def noise_for(self, clean: Tensor) -> Tensor:
        """For (n, samples, height, width) in working units."""
        sigma, random = self.table.sigma(clean), self.random
        if self._extracted is None:
            return sigma * self._generated(sigma, random)
        # Both are drawn for every crop, so that no shape depends on chance.
        extracted, share = self._extracted
        real = random.uniform(len(clean), 1, 1, 1) < share
        return sigma * extracted(sigma, random).where(real, self._generated(sigma, random))


@dataclass(frozen=True)
class TrainingData:
    """All that one channel's denoiser can learn from."""

    channel: Channel
    blocks: BlockSet
    sampler: Sampler
    windows: list[Window]  # a sample of the noisy images
    clean: list[NDArray]  # a sample of the user's clean images, if there are any
    seed: int
    known: bool  # the base weights know this noise

    def pairs(self, device: torch.device, extracted_share: float) -> Pairs:
        extracted = BareBlocks.of(self.blocks), extracted_share
        return Pairs(self.blocks.profile, self.sampler, self.seed, device, extracted)
