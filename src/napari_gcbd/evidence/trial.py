"""A window of the image, denoised once. Every check starts from these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled, plateaus
from napari_gcbd.denoiser.channel import ChannelDenoiser, NeighbourPlanes
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.stacks.stretch import Stretch

_SMALLEST_DRAW = 16
_NUDGE = 0.3  # of the noise: past the network's kinks, and only 4% more noise in all


@dataclass(frozen=True)
class Trial:
    """Arrays are (samples, height, width), in the image's units."""

    denoiser: ChannelDenoiser
    sampler: Sampler
    values: NDArray  # NaN where bad
    good: NDArray  # (height, width): the pixels that carry noise
    residual: NDArray
    result: NDArray  # with bad pixels filled
    neighbour_planes: (
        NeighbourPlanes | None
    )  # they stay as they are, so what is added lasts one plane
    field: NDArray  # it stays as it was read, whatever is added

    @staticmethod
    def of(
        denoiser: ChannelDenoiser,
        sampler: Sampler,
        values: NDArray,
        neighbour_planes: NeighbourPlanes | None = None,
        variance: NDArray | None = None,
    ) -> "Trial":
        field = denoiser.field_in(values, variance)
        residual, known = denoiser.noise_given(values, neighbour_planes, field), ~np.isnan(values)
        flat = np.stack([plateaus(plane, denoiser.profile.sparse) for plane in values])
        good = (known & ~flat).all(0)
        if residual.any():  # the denoiser copies saturated cores too
            good &= (residual != 0).all(0)
        result = filled(values - residual, known)
        return Trial(denoiser, sampler, values, good, residual, result, neighbour_planes, field)

    @staticmethod
    def in_stretch(stretch: Stretch, plane: int, sampler: Sampler) -> "Trial":
        beside, variance = stretch.neighbours(plane), stretch.variance(plane)
        return Trial.of(stretch.denoisers[plane], sampler, stretch.values(plane), beside, variance)

    def sigma(self, clean: NDArray, field: NDArray | None = None) -> NDArray:
        """The model's noise at these levels: of the whole window, or of places with this field."""
        scale = self.denoiser.profile.units.scale[:, None, None]
        return self._working_sigma(clean) * (self.field if field is None else field) * scale

    def _working_sigma(self, clean: NDArray) -> NDArray:
        profile = self.denoiser.profile
        return profile.sigma(profile.units.convert(clean)[None])[0]

    def unit_noise(self, rng: Generator) -> NDArray:
        """A draw of the model's noise for this scene, divided by its sigma."""
        height, width = self.good.shape
        padding = [(0, max(0, _SMALLEST_DRAW - n)) for n in (height, width)]
        sigma = np.pad(self._working_sigma(self.result), [(0, 0), *padding], mode="edge")
        return self.sampler.draw(sigma[None], rng)[0, :, :height, :width] * self.good

    def change(self, added: NDArray) -> NDArray:
        """What the result gains when this is added to the input."""
        noise = self.denoiser.noise_given(self.values + added, self.neighbour_planes, self.field)
        return added - noise + self.residual

    def response(self, noise: NDArray) -> NDArray:
        """The part of this noise that would get through: the denoiser's Jacobian times it."""
        return self.change(_NUDGE * noise) / _NUDGE * self.good


@dataclass(frozen=True)
class Simulated:
    """A trial beside one draw of the model's noise, which shows what chance alone would give."""

    trial: Trial
    sigma: NDArray
    unit_noise: NDArray

    @staticmethod
    def of(trial: Trial, rng: Generator) -> "Simulated":
        return Simulated(trial, trial.sigma(trial.result), trial.unit_noise(rng))

    @property
    def noise(self) -> NDArray:
        return self.sigma * self.unit_noise

    @cached_property
    def passed(self) -> NDArray:
        """What the denoiser would leave of that noise."""
        return self.trial.response(self.noise)
