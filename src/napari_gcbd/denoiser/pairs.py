"""Training pairs: extracted plus generated noise for clean crops."""

import numpy as np
import torch
from torch import Tensor

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import digest
from napari_gcbd.noise.model import bare_blocks
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.profile.table import NoiseTable


class Pairs:
    """`random` draws on the device, inside steps; `rng` is for what the host makes beforehand."""

    def __init__(self, blocks: BlockSet, sampler: Sampler, seed: int, device: torch.device) -> None:
        self.profile, self.table = blocks.profile, NoiseTable(blocks.profile, device)
        self.rng = np.random.default_rng(seed)
        self.random = RandomSource.following(self.rng, device)
        extracted = bare_blocks(blocks)
        self._generated, self._extracted = sampler.on(device), extracted.on(device)
        # A denoiser memorises a few blocks, so their share grows with their number. The paper
        # weighs the two alike.
        count = int(blocks.pure.sum())
        self.extracted_share = 0.15 * count / (count + 1_000) if blocks.follows_level else 0.5
        self.digest = digest((self.profile, sampler, extracted, self.extracted_share))

    def noise_for(self, clean: Tensor) -> Tensor:
        """For (n, samples, height, width) in working units."""
        sigma, random = self.table.sigma(clean), self.random
        # Both are drawn for every crop, so that no shape depends on chance.
        real = random.uniform(len(clean), 1, 1, 1) < self.extracted_share
        return sigma * self._extracted(sigma, random).where(real, self._generated(sigma, random))
