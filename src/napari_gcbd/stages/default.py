"""The default recipe: a learned reading of the noise, a small GAN, and a pretrained U-Net."""

from collections.abc import Sequence

from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks import edits, search
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.novelty import novelty
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.denoiser.tuning import fine_tune, first_pass
from napari_gcbd.devices import describe
from napari_gcbd.learning.loop import Run
from napari_gcbd.network.base import base_network, shipped_name
from napari_gcbd.noise.gan import train_gan
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.presets import Grain, Recipe
from napari_gcbd.profile.differences import measure_differences, misjudged
from napari_gcbd.profile.halves import measure_halves
from napari_gcbd.profile.measure import Measurement, measure
from napari_gcbd.progress import Monitor

# A network memorises a few blocks, so their share of its noise grows with their number.
_MOST_EXTRACTED, _MANY_BLOCKS = 0.15, 1_000
_UNSURER = 1.5  # times the image's own uncertainty, past which a difference says less than it


def _checked_by_differences(
    found: Measurement, images: list[Planes], channel: Channel, monitor: Monitor
) -> Measurement:
    """Two halves measure the noise. So do a stack's still planes, where single ones mislead."""
    read = (images[w.region.image].read_difference(w.region) for w in found.windows)
    differences = [own if own is None else own[channel.span] for own in read]
    halves = measure_halves(found.windows, differences, monitor)
    if halves is None and any(own is not None for own in differences):
        monitor.note(
            "The specimen moved or faded between the two halves, so their difference is not used."
        )
    surer = halves or measure_differences(images, channel, found.windows, monitor)
    if surer is None or surer.profile.may_hold_detail:
        return found
    # The difference of few photons looks like a fine specimen, and is read too low.
    unsurer = surer.profile.least_uncertainty > _UNSURER * found.profile.least_uncertainty
    if unsurer and not surer.profile.is_correlated:
        return found
    wrong = found.profile.basis == "doubt" or misjudged(found.profile, surer.profile)
    if halves:
        monitor.note("The noise is measured on the difference of the two halves.")
    elif wrong:
        monitor.note(
            "Single planes mix the noise up with fine detail, so it is taken from the "
            "differences between planes. A fixed pattern, if there is one, is kept."
        )
    return surer.on("differences") if wrong else halves or found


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
        if (found := measure(windows, monitor, grain)) is None:
            return None, windows
        if grain == "auto":
            found = _checked_by_differences(found, images, channel, monitor)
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
        return "" if with_gan else f"Training on {describe(run.device)}."

    def train_gan(self, blocks: BlockSet, seed: int, run: Run) -> Sampler:
        return train_gan(blocks, self.settings.gan_steps, seed, run)

    def denoiser_steps(self) -> int:
        return self.settings.tuning_steps

    def train_denoiser(self, data: TrainingData, run: Run) -> ChannelDenoiser:
        settings, profile = self.settings, data.blocks.profile
        network = base_network(len(profile.curves))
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
