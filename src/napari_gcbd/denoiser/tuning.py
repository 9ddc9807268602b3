"""Fine-tuning the base weights on clean crops plus the user's own noise."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser, network_inputs
from napari_gcbd.denoiser.crops import BATCH, Crops
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.network import UNet
from napari_gcbd.denoiser.optimiser import Optimiser
from napari_gcbd.denoiser.pairs import Pairs, accumulate
from napari_gcbd.devices import mixed_precision, seeded
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor

_TRIAL_BATCHES = 4
_CLEAR_GAIN_DB = 1.0
_LEAST_KEPT = 0.25
_FIRST_PASS_PIXELS = 2**20
_PREVIEW_EVERY = 25


def base_network(samples: int) -> UNet:
    with seeded(0):
        network = UNet(samples)
    name = "base_colour" if samples == 3 else "base_grey"
    network.load_state_dict(load_file(content.ASSETS / f"{name}.safetensors"))
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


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
def _keep_what_is_earned(tuned: ChannelDenoiser, crops: Crops, pairs: Pairs) -> None:
    """Move the weights back towards the base, the further the less they gained on fresh crops.

    The noise model is itself a little wrong, so a small gain on its noise is partly a fit to its
    faults. A large gain means a noise that the base weights never saw.
    """
    base = ChannelDenoiser(tuned.profile, base_network(len(tuned.profile.curves))).on(tuned.device)
    gains = []
    for _ in range(_TRIAL_BATCHES):
        batch = _examples(crops, pairs)
        for crop in range(len(batch[0])):  # singly, which needs no more memory than training did
            before, after = (_loss(d, *batch, slice(crop, crop + 1)).item() for d in (base, tuned))
            gains.append(10 * (before - after) / np.log(10))
    share = float(np.clip(np.mean(gains) / _CLEAR_GAIN_DB, _LEAST_KEPT, 1))
    for weight, start in zip(tuned.network.parameters(), base.network.parameters(), strict=True):
        weight.lerp_(start, 1 - share)


def fine_tune(
    pairs: Pairs,
    windows: Sequence[Window],
    clean: list[NDArray],
    settings: Recipe,
    device: torch.device,
    monitor: Monitor,
) -> UNet:
    profile, steps = pairs.profile, settings.tuning_steps
    network = base_network(len(profile.curves))
    if not steps:
        return network
    denoiser = ChannelDenoiser(profile, network.to(device))
    scenes = content.scenes(pairs.rng, min(20 + steps // 4, 600), len(profile.curves), monitor)
    crops = Crops(profile, first_pass(denoiser, windows, monitor), clean, scenes)
    optimiser, size = Optimiser(network), BATCH
    for step in range(steps):
        loss_of = partial(_loss, denoiser, *_examples(crops, pairs))
        loss, size = accumulate(network, loss_of, BATCH, size, monitor)
        optimiser.step(settings.tuning_rate * min((step + 1) / 10, 1 - step / steps))
        monitor.advance(loss, denoiser.preview(windows[0]) if step % _PREVIEW_EVERY == 0 else None)
    network.zero_grad()
    _keep_what_is_earned(denoiser, crops, pairs)
    return network.cpu()
