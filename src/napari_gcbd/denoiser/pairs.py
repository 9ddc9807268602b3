"""Training pairs: extracted plus generated noise for clean crops, and their gradients."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.devices import within_memory
from napari_gcbd.noise.model import bare_blocks
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.progress import Monitor


class Pairs:
    def __init__(self, blocks: BlockSet, sampler: Sampler, seed: int) -> None:
        self.profile, self.generated, self.extracted = blocks.profile, sampler, bare_blocks(blocks)
        self.rng = np.random.default_rng(seed)
        # A denoiser memorises a few blocks, so their share grows with their number. The paper
        # weighs the two alike.
        count = int(blocks.pure.sum())
        self.extracted_share = 0.15 * count / (count + 1_000) if blocks.follows_level else 0.5

    def noise_for(self, clean: NDArray) -> NDArray:
        sigma = self.profile.sigma(clean)
        noise = np.empty_like(sigma)
        real = self.rng.random(len(clean)) < self.extracted_share
        for chosen, source in ((real, self.extracted), (~real, self.generated)):
            if chosen.any():
                noise[chosen] = source.draw(sigma[chosen], self.rng)
        return noise * sigma


def accumulate(
    network: nn.Module, loss_of: Callable[[slice], Tensor], count: int, size: int, monitor: Monitor
) -> tuple[float, int]:
    """Gradients of a batch's mean loss, `size` crops at a time, or fewer if memory runs out."""

    def in_parts(size: int) -> float:
        network.zero_grad()
        total = 0.0
        for start in range(0, count, size):
            monitor.check()
            loss = loss_of(slice(start, start + size)) * min(size, count - start) / count
            loss.backward()
            total += loss.item()
        return total

    return within_memory(in_parts, size, smallest=1)
