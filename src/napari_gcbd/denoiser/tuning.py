"""Fine-tuning the base weights on clean crops plus the user's own noise."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.windows import Window
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.crops import PLENTY, Crops, Levels
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.muon import Muon
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.devices import mixed_precision
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.trainer import Trainer
from napari_gcbd.network.base import base_network
from napari_gcbd.network.unet import UNet, local_mean
from napari_gcbd.presets import Recipe
from napari_gcbd.profile.table import NoiseTable
from napari_gcbd.progress import Monitor

_TRIAL_BATCHES = 4
# Gains over the base weights. The noise model is itself a little wrong, and a gain as small as the
# first is a fit to its faults: on real images it loses. From the second, all of it is kept.
_EARNED_DB = (0.1, 0.5)
_WORTH_MORE_DB = 0.3
_FIRST_PASS_PIXELS = 2**20
_WIDER_ON_CUDA = 4  # batches after the trial; a GPU is nearly idle on twelve crops


def first_pass(
    denoiser: ChannelDenoiser, windows: Sequence[Window], monitor: Monitor
) -> list[NDArray]:
    """The user's own images through the base weights, in working units."""
    passed: list[NDArray] = []
    for window in windows:
        monitor.check()
        if window.good.any():
            result = denoiser.profile.units.convert(
                window.values - denoiser.noise_in(window.values)
            )
            good = np.broadcast_to(window.good, result.shape)
            passed.append(filled(result, good).clip(-1e6, 1e6).astype(np.float32))
        if sum(image[0].size for image in passed) >= _FIRST_PASS_PIXELS:
            break
    return passed


def plane_loss(
    network: UNet, table: NoiseTable, noisy: Tensor, noise: Tensor, sources: Tensor
) -> Tensor:
    mean = local_mean(noisy)
    maps = table.maps(mean)
    with mixed_precision(noisy.device):
        predicted = network(noisy, mean, maps)
    return crop_loss(predicted, noise, maps.sigma, sources)


def _examples(crops: Crops, pairs: Pairs, times: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    clean, sources = crops.batch(pairs.random, times)
    noise = pairs.noise_for(clean)
    return clean + noise, noise, sources


def trainer_of(network: UNet, crops: Crops, pairs: Pairs, run: Run, times: int = 1) -> Trainer:
    examples, loss = (
        partial(_examples, crops, pairs, times),
        partial(plane_loss, network, pairs.table),
    )
    return Trainer(network, Muon(network), examples, loss, pairs.random, run)


def rate_schedule(rate: float, steps: int) -> list[float]:
    """Ten steps up to the rate, and a straight line down."""
    return [rate * min((step + 1) / 10, 1 - step / steps) for step in range(steps)]


@torch.no_grad()
def _gain_db(tuned: UNet, base: UNet, crops: Crops, pairs: Pairs) -> float:
    """Over the base weights, on fresh crops of other scenes: the user's own are soon memorised."""
    gains = []
    for _ in range(_TRIAL_BATCHES):
        batch = _examples(crops, pairs)
        for place in crops.generic_places:  # singly, which needs no more memory than training did
            crop = [tensor[place, None] for tensor in batch]
            gains.append(
                plane_loss(base, pairs.table, *crop) - plane_loss(tuned, pairs.table, *crop)
            )
    return 10 * torch.stack(gains).mean().item() / np.log(10)


def fine_tune(
    pairs: Pairs, windows: Sequence[Window], clean: list[NDArray], settings: Recipe, run: Run
) -> tuple[UNet, Levels]:
    """A gentle trial; then, for a noise that the base weights never saw, the rest of the steps.

    Gives the network, still on the device, and the levels that it was trained at.
    """
    profile, samples, monitor = pairs.profile, len(pairs.profile.curves), run.monitor
    network = base_network(samples)
    own = first_pass(ChannelDenoiser(profile, network.to(run.device)).fastest, windows, monitor)
    trial = min(settings.trial_steps, settings.tuning_steps)
    scenes = content.scenes(pairs.rng, min(20 + trial // 4, 600), samples, monitor)

    def preview() -> tuple[NDArray, NDArray]:
        return ChannelDenoiser(profile, network).preview(windows[0])

    def train(steps: int, rate: float, times: int) -> Crops:
        crops = Crops(profile, own, clean, scenes, run.device)
        trainer = trainer_of(network, crops, pairs, run, times)
        trainer.train(rate_schedule(rate, steps), (pairs.digest, crops.digests, times), preview)
        return crops

    base, rest = base_network(samples).to(run.device), settings.tuning_steps - trial
    crops = train(trial, settings.tuning_rate / 2, 1)
    gain = _gain_db(network, base, crops, pairs)
    own_specimens = sum(image[0].size for image in clean) >= PLENTY
    # Generated noise is no whole number of photons, and long training on it unlearns single ones.
    if rest and not profile.sparse and (gain > _WORTH_MORE_DB or own_specimens):
        scenes += content.scenes(pairs.rng, min(rest // 4, 400), samples, monitor)
        times = _WIDER_ON_CUDA if run.device.type == "cuda" else 1
        crops = train(rest, settings.tuning_rate, times)
        gain = _gain_db(network, base, crops, pairs)
    else:
        monitor.skip(rest)
    # What clean images of the user's own specimens teach is no fit to the noise model's faults.
    earned = float(gain > 0 if own_specimens else np.interp(gain, _EARNED_DB, (0, 1)))
    if settings.safeguard:
        with torch.no_grad():
            for weight, start in zip(network.parameters(), base.parameters(), strict=True):
                weight.lerp_(start, 1 - earned)
    return network, crops.levels
