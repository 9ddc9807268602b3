"""Fine-tuning the base weights on clean crops plus the user's noise."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.crops import PLENTY, STACKS, Clean, Crops, pixels_in
from napari_gcbd.denoiser.loss import stack_loss
from napari_gcbd.denoiser.muon import Muon
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.network.inputs import Exposure, Stack, local_mean
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.learning.trainer import Trainer
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor

_SCORED_BATCHES = 4
_STACKS_SHARE = 0.2  # of the loss, as of the pixels
# Improvements on the base weights. The noise model is itself a little wrong, and one as small as
# the first is a fit to its faults, which lost up to 2 dB on real images. From the second, all of
# the change is kept.
_KEPT_DB = (0.1, 0.5)
_GO_ON_DB = 0.3  # after the trial; ordinary noise gave up to 0.1
_FIRST_PASS_PIXELS = 2**20
_WIDER_ON_CUDA = 4  # batches after the trial; a GPU is nearly idle on twelve crops


def first_pass(
    profile: NoiseProfile, network: UNet, windows: Sequence[Window], monitor: Monitor
) -> list[NDArray]:
    """The user's images through the network, in working units."""
    denoiser = ChannelDenoiser(profile, network).fastest
    passed: list[NDArray] = []
    for window in windows:
        monitor.check()
        if window.good.any():
            result = profile.units.convert(window.values - denoiser.noise_in(window.values))
            good = np.broadcast_to(window.good, result.shape)
            passed.append(filled(result, good).clip(-1e6, 1e6).astype(np.float32))
        if pixels_in(passed) >= _FIRST_PASS_PIXELS:
            break
    return passed


def _loss(
    network: UNet, table: NoiseTable, noisy: Tensor, clean: Tensor, guide: Tensor, *objects: Tensor
) -> Tensor:
    maps = [table.maps(local_mean(plane)) for plane in noisy.unbind(1)]
    noisy, clean, planes = noisy - guide, clean - guide, len(maps)
    exposures = [Exposure(noisy[:, t], local_mean(noisy[:, t]), maps[t]) for t in range(planes)]
    guided = guide.flatten(1).any(1)[:, None, None, None]
    with mixed_precision(noisy.device):
        stack = Stack(exposures.__getitem__, planes, guided=guided)
        predicted = torch.stack(list(network.along(stack, range(planes), planes)), 1)
    sigma = torch.stack([own.sigma for own in maps], 1)
    return stack_loss(predicted, noisy, clean, sigma, *objects)


def _with_noise(clean: Clean, pairs: Pairs) -> tuple[Tensor, ...]:
    return clean.images + pairs.noise_for(clean.images.flatten(0, 1)).view_as(clean.images), *clean


def trainer_of(network: UNet, crops: Crops, pairs: Pairs, run: Run, times: int = 1) -> Trainer:
    """Each row of a batch is one stack and a few crops."""

    def examples() -> list[Tensor]:
        alone = _with_noise(crops.batch(pairs.random, times), pairs)
        along = _with_noise(crops.stacks(pairs.random, times), pairs)
        return [*(part.unflatten(0, (times * STACKS, -1)) for part in alone), *along]

    def loss(*batch: Tensor) -> Tensor:
        alone = _loss(network, pairs.table, *(part.flatten(0, 1) for part in batch[:5]))
        return alone.lerp(_loss(network, pairs.table, *batch[5:]), _STACKS_SHARE)

    return Trainer(network, Muon(network), examples, loss, pairs.random, run)


def rate_schedule(rate: float, steps: int) -> list[float]:
    """Ten steps up to the rate, and a straight line down."""
    return [rate * min((step + 1) / 10, 1 - step / steps) for step in range(steps)]


@torch.no_grad()
def _improvement_db(tuned: UNet, base: UNet, crops: Crops, pairs: Pairs) -> float:
    """On fresh crops of built-in images, since those of the user's are soon memorised."""
    differences = []
    for _ in range(_SCORED_BATCHES):
        batch = _with_noise(crops.batch(pairs.random), pairs)
        for place in crops.generic_places:  # singly, which needs no more memory than training did
            crop = [tensor[place, None] for tensor in batch]
            before, after = (_loss(each, pairs.table, *crop) for each in (base, tuned))
            differences.append(before - after)
    return 10 * torch.stack(differences).mean().item() / np.log(10)


def fine_tune(
    network: UNet,
    pairs: Pairs,
    passed: list[NDArray],
    clean: list[NDArray],
    settings: Recipe,
    run: Run,
    shown: Window | None = None,
) -> None:
    """A gentle trial, and the rest of the steps if that pays. `passed` is the first pass."""
    profile, monitor, base = pairs.profile, run.monitor, deepcopy(network)
    scenes: list[NDArray] = []
    preview = (lambda: ChannelDenoiser(profile, network).preview(shown)) if shown else None

    def train(steps: int, rate: float, new_scenes: int, times: int = 1) -> float:
        scenes.extend(content.scenes(pairs.rng, new_scenes, len(profile.curves), monitor))
        crops = Crops(profile, passed, clean, scenes, run.device)
        trainer = trainer_of(network, crops, pairs, run, times)
        trainer.train(rate_schedule(rate, steps), (pairs.digest, crops.digests, times), preview)
        return _improvement_db(network, base, crops, pairs)

    trial = min(settings.trial_steps, settings.tuning_steps)
    rest, has_clean = settings.tuning_steps - trial, pixels_in(clean) >= PLENTY
    improvement = train(trial, settings.tuning_rate / 2, min(20 + trial // 4, 600))
    # Generated noise is no whole number of photons. Long training on it lost 2.9 dB on X-rays.
    if rest and not profile.sparse and (improvement > _GO_ON_DB or has_clean):
        times = _WIDER_ON_CUDA if run.device.type == "cuda" else 1
        improvement = train(rest, settings.tuning_rate, min(rest // 4, 400), times)
    else:
        monitor.skip(rest)
    # What clean images of the user's specimens teach is no fit to the noise model's faults.
    kept = float(improvement > 0 if has_clean else np.interp(improvement, _KEPT_DB, (0, 1)))
    if settings.safeguard:
        with torch.no_grad():
            for weight, start in zip(network.parameters(), base.parameters(), strict=True):
                weight.lerp_(start, 1 - kept)
