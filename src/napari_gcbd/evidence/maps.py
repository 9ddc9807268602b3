"""Evidence for every pixel of the image, computed in the tiles that a result is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import as_floats, from_samples_first, to_samples_first
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.job import Job, TileDenoiser, followed
from napari_gcbd.evidence.residual_check import excess_map
from napari_gcbd.evidence.subject import Subject
from napari_gcbd.evidence.trial import Trial
from napari_gcbd.evidence.uncertainty import standard_error
from napari_gcbd.matching.following import Adaptations
from napari_gcbd.noise.sampler import Sampler

Kind = Literal["residual", "excess", "standard_error"]


@dataclass(frozen=True)
class Measure:
    kind: Kind
    samplers: dict[Channel, Sampler]
    ceilings: dict[Channel, NDArray]  # of the channels whose residual could be tested
    seed: int

    def __call__(self, channel: Channel, denoiser: ChannelDenoiser, values: NDArray) -> NDArray:
        trial = Trial.of(denoiser, self.samplers[channel], values)
        if self.kind == "residual":
            return np.where(np.isnan(values), np.nan, trial.residual)
        if self.kind == "standard_error":
            return standard_error(trial, np.random.default_rng(self.seed))
        if channel not in self.ceilings:
            return np.full(values.shape, np.nan)
        sigma = trial.sigma(trial.result)
        excess = excess_map(trial.residual, sigma, trial.good, self.ceilings[channel])
        return np.where(trial.good, excess, np.nan)


class TileMeasurer(TileDenoiser):
    """Gives a tile's map in place of its result."""

    def __init__(self, of: TileDenoiser, measure: Measure) -> None:
        super().__init__(of.denoisers, of.axes, of.dtype, of.device)
        self.of, self.measure = of, measure

    def __reduce__(self) -> tuple[type, tuple]:
        return TileMeasurer, (self.of, self.measure)

    def __call__(
        self, part: NDArray, index: int, crop: tuple[slice, slice], adaptations: Adaptations
    ) -> NDArray:
        values = as_floats(to_samples_first(part, self.axes))
        measured = 0 * values if self.measure.kind == "residual" else np.nan * values
        for channel, denoiser in self._placed.items():
            if channel.index == index:
                samples, own = list(channel.samples), followed(denoiser, channel, adaptations)
                measured[samples] = self.measure(channel, own, values[samples])
        return from_samples_first(measured[:, *crop].astype(self.dtype), self.axes)


def plan_map(subject: Subject, measure: Measure, tile: int) -> Job:
    denoisers, device = subject.match.model.denoisers, str(subject.device)
    job = Job(denoisers, subject.planes, False, device, tile, subject.follower())
    job.denoise_tile = TileMeasurer(job.denoise_tile, measure)
    return job
