"""Part of the image, ready to be denoised again with something added, just as `apply` would."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled, plateaus
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.stacks.noise import noise_in
from napari_gcbd.stacks.stretch import Stretch

_SMALLEST_DRAW = 16  # a sampler's block
_NUDGE = 0.3  # of the noise: past the network's kinks, and only 4% more noise in all
_DRAWN_AT_ONCE = 2**19  # pixels, which bounds a sampler's memory


@dataclass(frozen=True)
class Trial:
    """Arrays are (planes, samples, height, width), in the image's units.

    They hold the stretch's wanted planes. What is added covers those that are borrowed from too.
    """

    stretch: Stretch
    sampler: Sampler

    @property
    def wanted(self) -> slice:
        return slice(self.stretch.wanted.start, self.stretch.wanted.stop)

    @property
    def denoiser(self) -> ChannelDenoiser:
        return self.stretch.denoiser

    @property
    def _middle(self) -> int:
        return self.stretch.wanted[len(self.stretch.wanted) // 2]

    @cached_property
    def all_values(self) -> NDArray:
        """Of every plane of the stretch, with NaN where bad."""
        return np.stack([self.stretch.values(i) for i in range(len(self.stretch.planes))])

    @property
    def values(self) -> NDArray:
        return self.all_values[self.wanted]

    @cached_property
    def residual(self) -> NDArray:
        return noise_in(self.stretch)

    @cached_property
    def result(self) -> NDArray:
        """With bad pixels filled."""
        return filled(self.values - self.residual, ~np.isnan(self.values))

    @cached_property
    def good(self) -> NDArray:
        """(planes, height, width): the pixels that carry noise."""
        sparse = self.denoiser.profile.sparse
        flat = np.array([[plateaus(sample, sparse) for sample in plane] for plane in self.values])
        return ~(flat | np.isnan(self.values)).any(1)

    @cached_property
    def field(self) -> NDArray:
        """The factor on the curve's sigma. That of the middle plane stands for all."""
        middle = self._middle
        return self.denoiser.field_in(self.stretch.values(middle), self.stretch.variance(middle))

    def sigma(self, clean: NDArray, field: NDArray | None = None) -> NDArray:
        """The model's noise at these levels: of whole planes, or of places with this field."""
        profile = self.denoiser.profile
        curve = profile.sigma(profile.units.convert(clean)) * profile.units.scale[:, None, None]
        return curve * (self.field if field is None else field)

    def unit_noise(self, clean: NDArray, rng: Generator) -> NDArray:
        """A draw of the model's noise at these levels, divided by its sigma."""
        profile, (height, width) = self.denoiser.profile, clean.shape[2:]
        padding = [(0, 0), (0, 0), *((0, max(0, _SMALLEST_DRAW - n)) for n in (height, width))]
        sigma = np.pad(profile.sigma(profile.units.convert(clean)), padding, mode="edge")
        parts = np.array_split(sigma, min(len(sigma), 1 + sigma.size // _DRAWN_AT_ONCE))
        return np.concatenate([self.sampler.draw(p, rng) for p in parts])[..., :height, :width]

    def on_all_planes(self, wanted: NDArray) -> NDArray:
        """The first and last planes are repeated over those that are only borrowed from."""
        margins = self.wanted.start, len(self.all_values) - self.wanted.stop
        return np.pad(wanted, [margins, (0, 0), (0, 0), (0, 0)], mode="edge")

    def denoised(self, all_values: NDArray) -> NDArray:
        return all_values[self.wanted] - noise_in(replace(self.stretch, planes=list(all_values)))

    def change(self, added: NDArray) -> NDArray:
        """What the result gains when this is added to the wanted planes."""
        values = self.all_values.copy()
        values[self.wanted] += added
        return np.nan_to_num(self.denoised(values) - self.values + self.residual)

    def response(self, noise: NDArray) -> NDArray:
        """The part of this noise that would get through: the denoiser's Jacobian times it."""
        return self.change(_NUDGE * noise) / _NUDGE

    @cached_property
    def noise_and_response(self) -> tuple[NDArray, NDArray]:
        noise = self.sigma(self.result) * self.unit_noise(self.result, np.random.default_rng(0))
        return noise, self.response(noise)


@dataclass(frozen=True)
class Simulated:
    """One plane of a trial, beside a draw of the model's noise: (samples, height, width)."""

    values: NDArray
    good: NDArray  # (height, width)
    result: NDArray
    sigma: NDArray
    unit_noise: NDArray

    @staticmethod
    def of(trial: Trial, rng: Generator) -> list["Simulated"]:
        drawn = trial.unit_noise(trial.result, rng) * trial.good[:, None]
        planes = trial.values, trial.good, trial.result, trial.sigma(trial.result), drawn
        return list(map(Simulated, *planes))
