"""Stage 3: train a denoiser on clean images plus the learned noise."""

from collections.abc import Sequence
from typing import Any

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import open_all
from napari_gcbd.blocks.profile.measure import measure
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.pairs import TrainingData
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.checkpoints import Checkpoints
from napari_gcbd.learning.devices import choose_device
from napari_gcbd.learning.fallback import falls_back
from napari_gcbd.learning.loop import Run
from napari_gcbd.model.model import Model
from napari_gcbd.presets import Preset, checked_seed, settings_for
from napari_gcbd.progress import Monitor, Progress, Stop
from napari_gcbd.stages.blocks import EDITED, Blocks
from napari_gcbd.stages.method import method_for
from napari_gcbd.stages.noise import NoiseModel

_READ_WINDOWS = 32


@falls_back("denoiser")
def train_denoiser(
    noise: NoiseModel,
    clean: Any = None,
    *,
    clean_axes: str | Sequence[str | None] | None = None,
    preset: Preset | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Model:
    """Train a network to remove the noise that a noise model draws.

    Parameters
    ----------
    clean
        Optional clean images or layers of similar specimens, in any units, to train on beside the
        built-in ones.
    preset
        Left out, that of the noise model.

    Examples
    --------
    >>> model = gcbd.train_denoiser(noise)  # doctest: +SKIP
    """
    if not isinstance(noise, NoiseModel):
        raise GCBDError("train_denoiser takes the result of train_noise_model. Call that first.")
    settings, seed = settings_for(preset, noise.settings), checked_seed(seed)
    method, blocks = method_for(settings), noise.blocks
    steps = method.denoiser_steps()
    monitor = Monitor("denoiser", progress, stop, total=steps * len(blocks.sets), sure=0)
    run = Run(choose_device(device), monitor, Checkpoints(noise.checkpoints))
    none_given = clean is None or (isinstance(clean, list | tuple) and not clean)
    given = [] if none_given else [p.with_spikes() for p in open_all(clean, clean_axes)]
    channels = [
        TrainingData(
            channel,
            found,
            noise.samplers[channel],
            blocks.windows[channel],
            content.users_clean(given, channel, settings.sample_pixels, monitor),
            seed,
            channel in blocks.known,
        )
        for channel, found in blocks.sets.items()
    ]
    if to_train := [data.blocks for data in channels if not data.known]:
        monitor.note(method.forecast(to_train, run, with_gan=False))
    denoisers = {data.channel: method.train_denoiser(data, run) for data in channels}
    run.checkpoints.clear()
    first, readings = blocks.images[0], _readings(blocks, monitor)
    name = settings.name + EDITED if blocks.was_edited else settings.name
    return Model(denoisers, first.channels, first.samples, name, seed, noise.samplers, readings)


def _readings(blocks: Blocks, monitor: Monitor) -> dict[Channel, NoiseProfile]:
    """Images are compared with the reader's profile, so one is needed if the blocks lack it."""
    unread = (channel for channel in blocks.sets if channel not in blocks.measured)
    found = {c: measure(blocks.windows[c][:_READ_WINDOWS], monitor) for c in unread}
    return {channel: reading.profile for channel, reading in found.items() if reading}
