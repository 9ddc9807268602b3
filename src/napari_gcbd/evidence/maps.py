"""Evidence for every pixel of the image, computed in the tiles that a result is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import as_floats, to_samples_first
from napari_gcbd.evidence.residual_check import excess_map
from napari_gcbd.evidence.subject import Subject
from napari_gcbd.evidence.trial import Trial
from napari_gcbd.evidence.uncertainty import standard_error
from napari_gcbd.model.plan import Plan
from napari_gcbd.model.tile import Piece, TileDenoiser, Work
from napari_gcbd.noise.sampler import Sampler

Kind = Literal["residual", "excess", "standard_error"]


@dataclass(frozen=True)
class Measure:
    kind: Kind
    samplers: dict[Channel, Sampler]
    ceilings: dict[Channel, NDArray]  # of the channels whose residual could be tested
    seed: int

    def __call__(self, work: Work) -> NDArray:
        channel, denoiser, values, neighbour_planes, variance = work
        trial = Trial.of(denoiser, self.samplers[channel], values, neighbour_planes, variance)
        if self.kind == "residual":
            return np.where(np.isnan(values), np.nan, trial.residual)
        if self.kind == "standard_error":
            return standard_error(trial, np.random.default_rng(self.seed))
        if channel not in self.ceilings:
            return np.full(values.shape, np.nan)
        sigma = trial.sigma(trial.result)
        excess = excess_map(trial.residual, sigma, trial.good, self.ceilings[channel])
        return np.where(trial.good, excess, np.nan)


@dataclass(eq=False)
class TileMeasurer(TileDenoiser):
    """Gives a tile's map in place of its result."""

    measure: Measure

    def _plane(self, piece: Piece, device: torch.device) -> NDArray:
        values = as_floats(to_samples_first(piece.part, self.axes))
        measured = 0 * values if self.measure.kind == "residual" else np.nan * values
        for work in self._channels(piece, device):
            measured[work.channel.span] = self.measure(work)
        return measured[:, *piece.crop].astype(self.dtype)


def plan_map(subject: Subject, measure: Measure, tile: int) -> Plan:
    denoisers, device = subject.match.model.denoisers, str(subject.device)
    job = Plan(
        denoisers, subject.planes, False, device, tile, subject.follower(), subject.borrowing
    )
    of = job.denoise_tile
    # A response is a small difference of two results, which bf16's rounding would swamp.
    large = of.large and measure.kind != "standard_error"
    job.denoise_tile = TileMeasurer(
        denoisers, of.patterns, of.axes, of.dtype, of.device, large, of.mosaic, measure
    )
    return job
