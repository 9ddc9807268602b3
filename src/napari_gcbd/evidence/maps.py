"""Evidence for every pixel of the image, computed in the tiles that a result is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import as_floats
from napari_gcbd.evidence.residual_check import excess_map
from napari_gcbd.evidence.trial import Trial
from napari_gcbd.evidence.uncertainty import standard_error
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.stacks.stretch import Stretch, noise_in

Kind = Literal["residual", "excess", "standard_error"]


@dataclass(frozen=True)
class Measure:
    """An operation for a `Plan`."""

    kind: Kind
    samplers: dict[Channel, Sampler]
    ceilings: dict[Channel, NDArray]  # of the channels whose residual could be tested
    seed: int

    @property
    def needs_float32(self) -> bool:
        """A response is a small difference of two results, which bf16's rounding would swamp."""
        return self.kind == "standard_error"

    def start(self, stored: NDArray) -> NDArray:
        return as_floats(stored) * (0 if self.kind == "residual" else np.nan)

    def update(self, result: NDArray, found: NDArray) -> None:
        result[:] = found

    def __call__(self, stretch: Stretch) -> NDArray:
        if self.kind == "residual":
            unknown = np.stack([np.isnan(stretch.values(plane)) for plane in stretch.wanted])
            return np.where(unknown, np.nan, noise_in(stretch))
        return np.stack([self._of_plane(stretch, plane) for plane in stretch.wanted])

    def _of_plane(self, stretch: Stretch, plane: int) -> NDArray:
        channel = stretch.channel
        trial = Trial.in_stretch(stretch, plane, self.samplers[channel])
        values = trial.values
        if self.kind == "standard_error":
            return standard_error(trial, np.random.default_rng(self.seed))
        if channel not in self.ceilings:
            return np.full(values.shape, np.nan)
        sigma = trial.sigma(trial.result)
        excess = excess_map(trial.residual, sigma, trial.good, self.ceilings[channel])
        return np.where(trial.good, excess, np.nan)
