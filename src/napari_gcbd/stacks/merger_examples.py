"""Noisy sequences for tuning the merger: procedural ones, and a first pass over the user's own."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import OFFSETS, REACH
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.channel import ChannelDenoiser, NeighbourPlanes
from napari_gcbd.denoiser.crop_pool import CropPool
from napari_gcbd.denoiser.crops import SIDE, Levels
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.learning.state import digest
from napari_gcbd.profile.fixed_pattern import FixedPattern, stack_conditioning
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.borrowing import Borrowing
from napari_gcbd.stacks.runs import read_runs
from napari_gcbd.stacks.sequences import MARGIN, PLANES, Sequences

_MADE, _OWN = 3, 5  # sequences in a batch
_SCENES = 60
_OWN_PLANES = 13  # in each run


class Examples:
    """Batches for `stack_loss`: procedural sequences, and the user's own if it has seven planes."""

    def __init__(
        self,
        pairs: Pairs,
        scenes: list[NDArray],
        own: list[NDArray],
        levels: Levels,
        pattern: FixedPattern,
        flashing: bool = True,
    ) -> None:
        self.pairs, self.levels, self.pattern, self.flashing = pairs, levels, pattern, flashing
        device, spectrum = pairs.random.device, pairs.profile.spectrum
        self.scenes = CropPool(scenes, device)
        self.own = (
            CropPool([run.reshape(-1, *run.shape[2:]) for run in own], device) if own else None
        )
        self.made = Sequences(_MADE if own else _MADE + _OWN, SIDE, pairs.random)
        self.every = Sequences(_MADE + _OWN, SIDE, pairs.random)
        # What the networks are told, for every choice of the neighbours that are there.
        choices = np.array(list(product((0, 1), repeat=len(OFFSETS))))
        spectra = np.broadcast_to(spectrum, (len(choices), *spectrum.shape))
        self.conditioning = [
            p.to(device) for p in stack_conditioning(spectra, [pattern] * len(choices), choices)
        ]
        self.digits = 2 ** torch.arange(len(OFFSETS) - 1, -1, -1, device=device)
        self.digest = digest((self.scenes.digest, self.own and self.own.digest, pattern, flashing))

    def lively(self) -> Sequence[Tensor]:
        random, (low, span, _, sky_sigma) = self.pairs.random, (v[:, None] for v in self.levels)
        images = self.made.of(self.scenes.crops(self.made.count, SIDE + 2 * MARGIN, random))
        particles, marks = self.made.particles()
        contrast = random.uniform(self.made.count, 1, 1, 1, 1, low=-1.5, high=0.4).exp()
        clean = low + contrast * span * images[:, None] + sky_sigma * particles[:, None]
        if self.own:
            own = self.own.crops(_OWN, SIDE, random).unflatten(1, (PLANES, -1)).transpose(1, 2)
            # The first pass has smoothed its own flashes away, and would teach that there are none.
            flashes, places = (self.flashing * x for x in Sequences(_OWN, SIDE, random).flashes())
            own = own + self.pairs.table.sigma(own[:, :, REACH])[:, :, None] * flashes[:, None]
            clean, marks = torch.cat([clean, own]), torch.cat([marks, places])
        return self._noisy(clean, marks, self.every.present())

    def still(self) -> Sequence[Tensor]:
        stills = self.scenes.crops(self.every.count, SIDE, self.pairs.random)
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
        conditioning = (part.index_select(0, rows) for part in self.conditioning)
        return clean + noise, noise[:, :, REACH], marks, present, *conditioning


def _own_sequences(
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
            result = values[at] - denoiser.noise_in(values[at], NeighbourPlanes(others, pattern))
            passed.append(filled(units.convert(result), run.good[at]).astype(np.float32))
        starts = (
            at for at in range(len(passed) - PLANES + 1) if run.good[at : at + PLANES].mean() > 0.5
        )
        made += [np.stack(passed[at : at + PLANES]) for at in starts]
    return made


def examples_of_stack(
    denoiser: ChannelDenoiser,
    pairs: Pairs,
    levels: Levels,
    stack: Planes,
    channel: Channel,
    borrowing: Borrowing,
    monitor: Monitor,
) -> Examples:
    pattern, axis = borrowing.patterns[channel], borrowing.axis or 0
    own = _own_sequences(denoiser, stack, channel, axis, pattern, monitor)
    scenes = content.scenes(pairs.rng, _SCENES, 1, monitor)
    # Along Z, the optics spread everything over several planes.
    return Examples(pairs, scenes, own, levels, pattern, flashing=borrowing.letter != "Z")
