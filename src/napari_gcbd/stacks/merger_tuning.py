"""Fine-tuning the merger on clean sequences plus the user's own noise."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import REACH
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.crops import Levels
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.muon import Muon
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.tuning import plane_loss, rate_schedule
from napari_gcbd.devices import mixed_precision
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.state import digest
from napari_gcbd.learning.trainer import Trainer
from napari_gcbd.network.base import base_merger
from napari_gcbd.network.merger import Merger, Neighbours, StackConditioning, noise_with_neighbours
from napari_gcbd.network.unet import NoiseMaps, UNet
from napari_gcbd.presets import Recipe
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.stacks.borrowing import choose_borrowing
from napari_gcbd.stacks.merger_examples import Examples, examples_of_stack
from napari_gcbd.stacks.sequences import without_middle

_WITH_OWN, _WITHOUT_OWN = (0.5, 200), (0.05, 60)  # a round's share of the U-Net's rate, and steps
_TRIAL_BATCHES, _WORTH_MORE_DB = 8, 0.03
_MARK_WEIGHT = 0.08  # less than a star's: the planes beside a flash are marked too
_LEAST_GAIN_DB = 0.3
_MOST_STACKS = 3  # that are looked at


def stack_loss(
    network: nn.Module,
    merger: Merger,
    maps_at: Callable[[Tensor], NoiseMaps],
    noisy: Tensor,
    noise: Tensor,
    marks: Tensor,
    present: Tensor,
    *conditioning: Tensor,
) -> Tensor:
    """Of the middle plane of `noisy`, (n, samples, 7, side, side), which holds `noise`."""
    plane, usable = noisy[:, :, REACH], present[:, None, :, None, None]
    values = plane[:, :, None].lerp(without_middle(noisy), usable)
    with mixed_precision(noisy.device):
        predicted, sigma = noise_with_neighbours(
            network,
            merger,
            plane,
            Neighbours(values, usable, StackConditioning(*conditioning)),
            maps_at,
        )
    # As in applying, the plane's own flux is given back.
    weight = sigma.square() / sigma.square().mean((2, 3), keepdim=True)
    predicted = predicted - weight * predicted.mean((2, 3), keepdim=True)
    return crop_loss(predicted, noise, sigma, _MARK_WEIGHT * marks)


@torch.no_grad()
def _losses_db(loss: Callable[..., Tensor], batches: Sequence[Sequence[Tensor]]) -> float:
    """Crop by crop, which needs no more memory than training does."""
    crops = (crop for batch in batches for crop in zip(*(t.split(1) for t in batch), strict=True))
    return 10 * torch.stack([loss(*crop) for crop in crops]).mean().item() / np.log(10)


def _gain_db(network: UNet, merger: Merger, examples: Examples) -> float:
    """Of borrowing, on still scenes."""
    table, batch = examples.pairs.table, examples.still()
    alone = _losses_db(partial(plane_loss, network, table), [(batch[0][:, :, REACH], *batch[1:3])])
    return alone - _losses_db(partial(stack_loss, network, merger, table.maps), [batch])


def _tune(
    network: UNet, merger: Merger, examples_for: Callable[[], Examples], settings: Recipe, run: Run
) -> Examples:
    """In rounds, each on a fresh and better first pass, for as long as a round gains clearly."""
    left = settings.merger_steps
    while True:
        examples = examples_for()
        loss = partial(stack_loss, network, merger, examples.pairs.table.maps)
        # Without sequences of the user's there is only their noise to learn, and more to forget.
        share, steps = _WITH_OWN if examples.own else _WITHOUT_OWN
        steps, trial = min(steps, left), [examples.lively() for _ in range(_TRIAL_BATCHES)]
        before, left = _losses_db(loss, trial), left - steps
        trainer = Trainer(merger, Muon(merger), examples.lively, loss, examples.pairs.random, run)
        inputs = examples.pairs.digest, examples.digest, digest((network, examples.levels))
        trainer.train(rate_schedule(share * settings.tuning_rate, steps), inputs)
        if not (left and examples.own and before - _losses_db(loss, trial) > _WORTH_MORE_DB):
            run.monitor.skip(left)
            return examples


def merger_for(
    network: UNet,
    levels: Levels,
    pairs: Pairs,
    channel: Channel,
    stacks: Sequence[Planes],
    settings: Recipe,
    run: Run,
) -> Merger | None:
    """Tuned on the first stack whose planes are alike, if there is one.

    None for a noise of rare spikes, say, which is easier to remove before planes are mixed.
    """
    merger, monitor = base_merger().to(run.device), run.monitor
    denoiser = ChannelDenoiser(pairs.profile, network.requires_grad_(False), merger=merger)
    tried = stacks[:_MOST_STACKS] if settings.merger_steps else []
    for stack in tried:
        borrowing = choose_borrowing(stack, {channel: pairs.profile}, "auto", monitor)
        if borrowing.patterns and all(movie.merges for movie in borrowing.movies.values()):
            source = denoiser.fastest, pairs, levels, stack, channel, borrowing, monitor
            examples = _tune(network, merger, partial(examples_of_stack, *source), settings, run)
            break
    else:
        monitor.skip(settings.merger_steps * bool(tried))
        examples = Examples(pairs, content.photographs(1)[:32], [], levels, FixedPattern())
    keep = settings.must_borrow or _gain_db(network, merger, examples) > _LEAST_GAIN_DB
    return merger.cpu() if keep else None
