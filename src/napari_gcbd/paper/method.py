"""The published recipe, in the paper's order. It takes noise to be the same at every level.

1. Cut smooth patches from the noisy images, and subtract their means (eqs. 1 and 2, `blocks`).
2. Teach a GAN to draw more such blocks (eq. 3, `gan`).
3. Add both kinds of block to clean patches, and train DnCNN to predict them (eq. 4, `dncnn`).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.learning.devices import describe
from napari_gcbd.learning.loop import Run
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.paper import dncnn, gan
from napari_gcbd.paper.blocks import cut_blocks, range_units
from napari_gcbd.presets import Grain, Paper
from napari_gcbd.progress import Monitor, duration


class PaperMethod:
    why_no_blocks = (
        "No noise was found: no patch passes the paper's test of smoothness, which fails on dark "
        "or background-subtracted images. Use preset 'standard', or in Python raise mu and gamma."
    )

    def __init__(self, settings: Paper) -> None:
        self.settings, self.block_side, self.stride = settings, settings.d, settings.s_g
        # The whole image is scanned, so no patch may be lost at the seam of two windows.
        self.overlap = max(0, settings.d - settings.s_g)

    def find_blocks(
        self,
        windows: list[Window],
        images: list[Planes],
        channel: Channel,
        grain: Grain,
        monitor: Monitor,
    ) -> tuple[BlockSet | None, list[Window]]:
        if (units := range_units(windows)) is None:
            return None, windows
        sets = []
        for window in windows:
            monitor.check()
            sets.append(cut_blocks(window, units, self.settings))
        return sets[0].plus(*sets[1:]), windows

    def review(self, sets: Sequence[BlockSet], images: list[Planes], monitor: Monitor) -> None:
        """The paper trusts every block that passes its test."""

    def edit_blocks(
        self,
        found: BlockSet,
        windows: list[Window],
        kept: NDArray,
        drawn: list[Window],
        images: list[Planes],
    ) -> BlockSet:
        added = (cut_blocks(window, found.units, self.settings, test=False) for window in drawn)
        return found.subset(np.flatnonzero(kept)).plus(*added)

    def needs_training(self, blocks: BlockSet) -> bool:
        return True

    def forecast(self, sets: Sequence[BlockSet], run: Run, with_gan: bool) -> str:
        seconds = sum(dncnn.seconds_needed(b.noise.shape[1], self.settings, run) for b in sets)
        where = describe(run.device)
        if not with_gan:
            return f"The paper's DnCNN will take about {duration(seconds)} on {where}."
        first = sum(gan.seconds_needed(blocks, self.settings, run) for blocks in sets)
        return (
            f"The paper's recipe will take about {duration(first + seconds)} in all on {where}, "
            f"and its GAN about {duration(first)} of that."
        )

    def train_gan(self, blocks: BlockSet, seed: int, run: Run) -> Sampler:
        return gan.train_dcgan(blocks, self.settings, seed, run)

    def denoiser_steps(self) -> int:
        return dncnn.steps_of(self.settings)

    def train_denoiser(self, data: TrainingData, run: Run) -> ChannelDenoiser:
        return ChannelDenoiser(data.blocks.profile, dncnn.train_dncnn(data, self.settings, run))
