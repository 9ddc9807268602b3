"""Fine-tuning the base weights on clean crops plus the user's own noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks.leak import is_processed_colour
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.crops import BATCH, Crops
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.optimiser import Optimiser
from napari_gcbd.denoiser.pairs import Pairs, accumulate
from napari_gcbd.devices import mixed_precision
from napari_gcbd.network.base import base_network, network_inputs
from napari_gcbd.network.unet import UNet
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor

_TRIAL_BATCHES = 4
_CLEAR_GAIN_DB = 1.0
_LEAST_KEPT = 0.5
_WORTH_MORE_DB = 0.7
_LONG = 500  # steps, after which the weights are too far from the base to be mixed with it
_FIRST_PASS_PIXELS = 2**20
_PREVIEW_EVERY = 25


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


def _loss(
    denoiser: ChannelDenoiser, noisy: NDArray, noise: NDArray, sources: Tensor, part: slice
) -> Tensor:
    device = denoiser.device
    image, mean, maps = network_inputs(noisy[part], denoiser.profile, device)
    with mixed_precision(device):
        predicted = denoiser.network(image, mean, maps)
    truth = torch.from_numpy(noise[part]).to(device)
    return crop_loss(predicted, truth, maps.sigma, sources[part].to(device))


def _examples(crops: Crops, pairs: Pairs) -> tuple[NDArray, NDArray, Tensor]:
    clean, sources = crops.batch(pairs.rng)
    noise = pairs.noise_for(clean)
    return clean + noise, noise, sources


@torch.no_grad()
def _gain_db(tuned: ChannelDenoiser, base: UNet, crops: Crops, pairs: Pairs) -> float:
    """Over the base weights, on fresh crops of other scenes: the user's own are soon memorised."""
    both, gains = (replace(tuned, network=base), tuned), []
    for _ in range(_TRIAL_BATCHES):
        batch = _examples(crops, pairs)
        for crop in crops.generic_places:  # singly, which needs no more memory than training did
            before, after = (_loss(d, *batch, slice(crop, crop + 1)).item() for d in both)
            gains.append(10 * (before - after) / np.log(10))
    return float(np.mean(gains))


def _train(
    denoiser: ChannelDenoiser,
    examples: Callable[[], tuple[NDArray, NDArray, Tensor]],
    steps: int,
    rate: float,
    shown: Window,
    monitor: Monitor,
) -> None:
    optimiser, size = Optimiser(denoiser.network), BATCH
    for step in range(steps):
        loss_of = partial(_loss, denoiser, *examples())
        loss, size = accumulate(denoiser.network, loss_of, BATCH, size, monitor)
        optimiser.step(rate * min((step + 1) / 10, 1 - step / steps))
        monitor.advance(loss, denoiser.preview(shown) if step % _PREVIEW_EVERY == 0 else None)
    denoiser.network.zero_grad()


def fine_tune(
    pairs: Pairs,
    windows: Sequence[Window],
    clean: list[NDArray],
    settings: Recipe,
    device: torch.device,
    monitor: Monitor,
) -> UNet:
    """A gentle trial; then, for a noise that the base weights never saw, the rest of the steps."""
    profile, samples = pairs.profile, len(pairs.profile.curves)
    network = base_network(samples)
    if not settings.tuning_steps:
        return network
    denoiser = ChannelDenoiser(profile, network.to(device))
    trial = min(settings.trial_steps, settings.tuning_steps)
    scenes = content.scenes(pairs.rng, min(20 + trial // 4, 600), samples, monitor)
    crops = Crops(profile, first_pass(denoiser, windows, monitor), clean, scenes)
    examples, rest = partial(_examples, crops, pairs), settings.tuning_steps - trial
    _train(denoiser, examples, trial, settings.tuning_rate / 2, windows[0], monitor)
    base = base_network(samples).to(device)
    gain = _gain_db(denoiser, base, crops, pairs)
    # No noise model follows a colour camera's processing well enough to train on for long.
    if rest and gain > _WORTH_MORE_DB and not is_processed_colour(profile.spectrum):
        scenes += content.scenes(pairs.rng, min(rest // 4, 400), samples, monitor)
        _train(denoiser, examples, rest, settings.tuning_rate, windows[0], monitor)
        return network.cpu()
    monitor.skip(rest)
    # The noise model is itself a little wrong, so a small gain is partly a fit to its faults.
    earned = float(np.clip(gain / _CLEAR_GAIN_DB, _LEAST_KEPT, 1)) if trial < _LONG else 1
    with torch.no_grad():
        for weight, start in zip(network.parameters(), base.parameters(), strict=True):
            weight.lerp_(start, 1 - earned)
    return network.cpu()
