"""Fine-tuning the merger on clean sequences plus the user's own noise."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.neighbours import OFFSETS, REACH
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.blocks.fixed import FixedPattern
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.bank import Bank
from napari_gcbd.denoiser.channel import ChannelDenoiser, Company
from napari_gcbd.denoiser.crops import SIDE, Levels
from napari_gcbd.denoiser.descent import Descent
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.optimiser import Optimiser
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.sequences import MARGIN, PLANES, Sequences, without_middle
from napari_gcbd.denoiser.tuning import falling, plane_loss
from napari_gcbd.devices import mixed_precision
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.state import digest
from napari_gcbd.network.base import base_merger
from napari_gcbd.network.maps import NoiseMaps
from napari_gcbd.network.merger import Merger, Neighbours, Sharing, noise_with_neighbours
from napari_gcbd.network.unet import UNet
from napari_gcbd.presets import Recipe
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.borrowing import choose_borrowing
from napari_gcbd.stacks.runs import read_runs

_MADE, _OWN = 3, 5  # sequences in a batch
_OWN_PLANES = 13  # in each run
_RATE_SHARE, _GENTLY = 0.5, 0.05  # of the denoiser's rate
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
    *sharing: Tensor,
) -> Tensor:
    """Of the middle plane of `noisy`, (n, samples, 7, side, side), which holds `noise`."""
    plane, usable = noisy[:, :, REACH], present[:, None, :, None, None]
    values = plane[:, :, None].lerp(without_middle(noisy), usable)
    with mixed_precision(noisy.device):
        predicted, sigma = noise_with_neighbours(
            network, merger, plane, Neighbours(values, usable, Sharing(*sharing)), maps_at
        )
    # As in applying, the plane's own flux is given back.
    weight = sigma.square() / sigma.square().mean((2, 3), keepdim=True)
    predicted = predicted - weight * predicted.mean((2, 3), keepdim=True)
    return crop_loss(predicted, noise, sigma, _MARK_WEIGHT * marks)


class Examples:
    """Batches for `stack_loss`: procedural sequences, and the user's own if it has seven planes."""

    def __init__(
        self,
        pairs: Pairs,
        scenes: list[NDArray],
        own: list[NDArray],
        levels: Levels,
        pattern: FixedPattern,
    ) -> None:
        self.pairs, self.levels, self.pattern = pairs, levels, pattern
        device, spectrum = pairs.chance.device, pairs.profile.spectrum
        self.scenes = Bank(scenes, device)
        self.own = Bank([run.reshape(-1, *run.shape[2:]) for run in own], device) if own else None
        self.made = Sequences(_MADE if own else _MADE + _OWN, SIDE, pairs.chance)
        self.every = Sequences(_MADE + _OWN, SIDE, pairs.chance)
        # What the networks are told, for every choice of the neighbours that are there.
        choices = np.array(list(product((0, 1), repeat=len(OFFSETS))))
        spectra = np.broadcast_to(spectrum, (len(choices), *spectrum.shape))
        self.sharing = [
            p.to(device) for p in Sharing.of(spectra, [pattern] * len(choices), choices)
        ]
        self.digits = 2 ** torch.arange(len(OFFSETS) - 1, -1, -1, device=device)
        self.digest = digest((self.scenes.digest, self.own and self.own.digest, pattern))

    def lively(self) -> Sequence[Tensor]:
        chance, (low, span, _, sky_sigma) = self.pairs.chance, (v[:, None] for v in self.levels)
        images = self.made.of(self.scenes.crops(self.made.count, SIDE + 2 * MARGIN, chance))
        particles, marks = self.made.particles()
        contrast = chance.uniform(self.made.count, 1, 1, 1, 1, low=-1.5, high=0.4).exp()
        clean = low + contrast * span * images[:, None] + sky_sigma * particles[:, None]
        if self.own:
            own = self.own.crops(_OWN, SIDE, chance).unflatten(1, (PLANES, -1)).transpose(1, 2)
            clean, marks = torch.cat([clean, own]), torch.cat([marks, 0 * own[:, :1, 0]])
        return self._noisy(clean, marks, self.every.present())

    def still(self) -> Sequence[Tensor]:
        stills = self.scenes.crops(self.every.count, SIDE, self.pairs.chance)
        clean = (self.levels.low + self.levels.span * stills)[:, :, None].expand(
            -1, -1, PLANES, -1, -1
        )
        return self._noisy(clean, 0 * stills, stills.new_ones(len(stills), len(OFFSETS)))

    def _noisy(self, clean: Tensor, marks: Tensor, present: Tensor) -> Sequence[Tensor]:
        planes = clean.transpose(1, 2).flatten(0, 1)
        noise, sigma = (
            made.unflatten(0, (-1, PLANES)).transpose(1, 2)
            for made in (self.pairs.noise_for(planes), self.pairs.table.sigma(planes))
        )
        noise = (1 - self.pattern.share) ** 0.5 * noise + sigma * self.every.fixed(self.pattern)[
            :, None
        ]
        rows = (present * self.digits).sum(1).long()
        sharing = (part.index_select(0, rows) for part in self.sharing)
        return clean + noise, noise[:, :, REACH], marks, present, *sharing


def own_sequences(
    denoiser: ChannelDenoiser,
    planes: Planes,
    channel: Channel,
    axis: int,
    pattern: FixedPattern,
    monitor: Monitor,
) -> list[NDArray]:
    """Runs of seven planes of the user's stack after a first pass, in working units."""
    units, made = denoiser.profile.units, []
    for run in read_runs(planes, channel, denoiser.profile, axis, _OWN_PLANES, 2, monitor):
        values = np.where(run.good, run.values * units.scale[:, None, None], np.nan)
        values += units.offset[:, None, None]
        passed = []
        for at in range(len(values) if len(values) >= PLANES else 0):
            monitor.check()
            others = [values[at + o] if 0 <= at + o < len(values) else None for o in OFFSETS]
            result = values[at] - denoiser.noise_in(values[at], Company(others, pattern))
            passed.append(filled(units.convert(result), run.good[at]).astype(np.float32))
        starts = (
            at for at in range(len(passed) - PLANES + 1) if run.good[at : at + PLANES].mean() > 0.5
        )
        made += [np.stack(passed[at : at + PLANES]) for at in starts]
    return made


@torch.no_grad()
def _gain_db(network: UNet, merger: Merger, examples: Examples) -> float:
    """Of borrowing, on still scenes."""
    table, gains = examples.pairs.table, []
    for crop in zip(*(tensor.split(1) for tensor in examples.still()), strict=True):
        alone = plane_loss(network, table, crop[0][:, :, REACH], *crop[1:3])
        gains.append(alone - stack_loss(network, merger, table.maps, *crop))
    return 10 * torch.stack(gains).mean().item() / np.log(10)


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
    merger, monitor, profiles = base_merger().to(run.device), run.monitor, {channel: pairs.profile}
    tried = stacks[:_MOST_STACKS] if settings.merger_steps else []
    for stack in tried:
        if (borrowing := choose_borrowing(stack, profiles, "auto", monitor)).axis is None:
            continue
        pattern = borrowing.patterns[channel]
        denoiser = ChannelDenoiser(pairs.profile, network, merger=merger).fastest
        own = own_sequences(denoiser, stack, channel, borrowing.axis, pattern, monitor)
        scenes = content.scenes(pairs.rng, min(20 + settings.merger_steps // 4, 300), 1, monitor)
        examples = Examples(pairs, scenes, own, levels, pattern)
        loss = partial(stack_loss, network.requires_grad_(False), merger, pairs.table.maps)
        descent = Descent(merger, Optimiser(merger), examples.lively, loss, pairs.chance, run)
        # Without sequences of the user's there is only their noise to learn, and more to forget.
        share, steps = (
            (_RATE_SHARE, settings.merger_steps)
            if own
            else (_GENTLY, -(-settings.merger_steps // 4))
        )
        rates = falling(share * settings.tuning_rate, steps)
        descent.train(rates, (pairs.digest, examples.digest, digest((network, levels))))
        monitor.skip(settings.merger_steps - steps)
        break
    else:
        monitor.skip(settings.merger_steps * bool(tried))
        examples = Examples(pairs, content.photographs(1)[:32], [], levels, FixedPattern())
    return merger.cpu() if _gain_db(network, merger, examples) > _LEAST_GAIN_DB else None
