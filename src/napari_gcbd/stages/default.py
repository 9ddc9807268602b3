"""The default recipe: a learned reading of the noise, a small GAN, and a pretrained U-Net."""

from collections.abc import Sequence

from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks import edits, search
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.novelty import novelty
from napari_gcbd.blocks.profile.surest import surest_reading
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.denoiser.tuning import fine_tune, first_pass
from napari_gcbd.learning.devices import describe
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.network.base import base_network, shipped_name
from napari_gcbd.noise.gan import train_gan
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.presets import Grain, Recipe
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

# A network memorises a few blocks, so their share of its noise grows with their number.
_MOST_EXTRACTED, _MANY_BLOCKS = 0.15, 1_000


class DefaultMethod:
    block_side, stride, overlap = bands.SIZE, search.STRIDE, 0
    why_no_blocks = (
        "No noise was found: the image has no 16×16 patch free of constant areas and bad pixels. "
        "Check that this is the raw image, and not a mask or a blank plane."
    )

    def __init__(self, settings: Recipe) -> None:
        self.settings = settings

    def find_blocks(
        self,
        windows: list[Window],
        images: list[Planes],
        channel: Channel,
        grain: Grain,
        monitor: Monitor,
    ) -> tuple[BlockSet | None, list[Window]]:
        if (found := surest_reading(windows, images, channel, grain, monitor)) is None:
            return None, windows
        return search.search(found), found.windows

    def review(self, sets: Sequence[BlockSet], images: list[Planes], monitor: Monitor) -> None:
        if any(blocks.profile.basis == "doubt" for blocks in sets):
            monitor.note(
                "This image's grain may be specimen, so it is kept and only the white noise under "
                'it is removed: if you know that it is noise, set grain to "noise".'
            )

    def edit_blocks(
        self,
        found: BlockSet,
        windows: list[Window],
        kept: NDArray,
        drawn: list[Window],
        images: list[Planes],
    ) -> BlockSet | None:
        for window in drawn:
            shown = images[window.region.image].stored_region(window.region)
            edits.refuse_structure(window, found, shown)
        return edits.edited(found, windows, kept, drawn)

    def needs_training(self, blocks: BlockSet) -> bool:
        may_skip = self.settings.safeguard and self.settings.tuning_steps
        return not may_skip or bool(novelty(blocks))

    def forecast(self, sets: Sequence[BlockSet], run: Run, with_gan: bool) -> str:
        tunes = self.settings.tuning_steps and not with_gan
        return f"Training on {describe(run.device)}." if tunes else ""

    def train_gan(self, blocks: BlockSet, seed: int, run: Run) -> Sampler:
        return train_gan(blocks, self.settings.gan_steps, seed, run)

    def denoiser_steps(self) -> int:
        return self.settings.tuning_steps

    def train_denoiser(self, data: TrainingData, run: Run) -> ChannelDenoiser:
        settings, profile = self.settings, data.blocks.profile
        network = base_network(len(profile.curves), settings.network)
        if data.known or not settings.tuning_steps:
            run.monitor.skip(settings.tuning_steps)
        else:
            count = int(data.blocks.pure.sum())
            pairs = data.pairs(run.device, _MOST_EXTRACTED * count / (count + _MANY_BLOCKS))
            passed = first_pass(profile, network.to(run.device), data.windows, run.monitor)
            fine_tune(network, pairs, passed, data.clean, settings, run, data.windows[0])
            if shipped_name(network):
                run.monitor.note(
                    "The fine-tuning was not kept, since on test images with this noise it was not "
                    "clearly better than the shipped network. That is no failure: the shipped "
                    "network suits this noise already."
                )
        return ChannelDenoiser(profile, network.cpu(), NetworkOptions(settings.views, True))
