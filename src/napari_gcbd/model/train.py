"""Stage 3: train a denoiser on clean images plus the learned noise."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from napari_gcbd.arrays.neighbours import stack_axes
from napari_gcbd.arrays.planes import open_all
from napari_gcbd.denoiser import content, paper
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.tuning import fine_tune
from napari_gcbd.devices import choose_device, describe
from napari_gcbd.errors import GCBDError
from napari_gcbd.fallback import falls_back
from napari_gcbd.learning.checkpoints import Checkpoints
from napari_gcbd.learning.loop import Run
from napari_gcbd.model.model import Model
from napari_gcbd.network.base import base_merger, base_network
from napari_gcbd.noise.model import NoiseModel
from napari_gcbd.presets import Paper, Preset, checked_seed, settings_for
from napari_gcbd.profile.measure import measure
from napari_gcbd.progress import Monitor, Progress, Stop, duration
from napari_gcbd.stacks.merger_tuning import merger_for, merger_for_known_noise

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
    where, blocks = choose_device(device), noise.blocks
    stacks = [image for image in blocks.images if stack_axes(image)]
    steps = (
        paper.steps_of(settings) if isinstance(settings, Paper) else settings.steps(bool(stacks))
    )
    monitor = Monitor("denoiser", progress, stop, total=steps * len(blocks.sets))
    none_given = clean is None or (isinstance(clean, list | tuple) and not clean)
    given = [] if none_given else open_all(clean, clean_axes)
    images = {
        c: content.users_clean(given, c, settings.sample_pixels, monitor) for c in blocks.sets
    }
    if len(blocks.known) < len(blocks.sets):
        monitor.note(f"Training on {describe(where)}.")
    if isinstance(settings, Paper):
        seconds = sum(
            paper.seconds_needed(len(c.samples), settings, where, monitor) for c in images
        )
        monitor.note(f"The paper's DnCNN will take about {duration(seconds)}.")
    denoisers = {}
    options = (
        NetworkOptions()
        if isinstance(settings, Paper)
        else NetworkOptions(settings.views, margin=True)
    )
    run = Run(where, monitor, Checkpoints(noise.checkpoints))
    for channel, own in blocks.sets.items():
        pairs, windows = Pairs(own, noise.samplers[channel], seed, where), blocks.windows[channel]
        network: nn.Module
        if isinstance(settings, Paper):
            network, merger = (
                paper.train_dncnn(pairs, windows, images[channel], settings, run),
                None,
            )
        elif channel in blocks.known:
            network = base_network(len(channel.samples)).to(where)
            monitor.skip(settings.tuning_steps)
            merger = merger_for_known_noise(network, windows, pairs, channel, stacks, settings, run)
        elif settings.tuning_steps:
            network, levels = fine_tune(pairs, windows, images[channel], settings, run)
            merger = merger_for(network, levels, pairs, channel, stacks, settings, run)
        else:
            network, merger = base_network(len(channel.samples)), base_merger()
        denoisers[channel] = ChannelDenoiser(own.profile, network.cpu(), options, merger)
    run.checkpoints.clear()
    first = blocks.images[0]
    readings = {}
    for channel, windows in blocks.windows.items() if isinstance(settings, Paper) else ():
        if found := measure(windows[:_READ_WINDOWS], monitor):
            readings[channel] = found.profile
    return Model(
        denoisers, first.channels, first.samples, settings.name, seed, noise.samplers, readings
    )
