"""Part of the image, ready to be denoised again with something added, just as `apply` would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled, plateaus
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.stacks.noise import noise_in
from napari_gcbd.stacks.stretch import Stretch

_NUDGE = 0.3  # of the noise: past the network's kinks, and only 4% more noise in all
_SMALLEST_DRAW, _DRAWN_AT_ONCE = 16, 2**19  # pixels: a sampler's block, and what bounds memory


@dataclass(frozen=True)
class Trial:
    """Arrays hold the stretches' wanted planes: (planes, samples, height, width), as stored."""

    stretches: Sequence[Stretch]
    strength: float = 1.0

    @cached_property
    def values(self) -> NDArray:
        """NaN where bad."""
        return np.stack([own.values(plane) for own in self.stretches for plane in own.wanted])

    @cached_property
    def residual(self) -> NDArray:
        return self.strength * np.concatenate([noise_in(own) for own in self.stretches])

    @cached_property
    def result(self) -> NDArray:
        """With bad pixels filled."""
        return filled(self.values - self.residual, ~np.isnan(self.values))

    def change(self, added: NDArray) -> NDArray:
        """What the result gains when this is added to the input."""
        parts, removed = iter(added), []
        for own in self.stretches:
            planes = list(own.planes)
            for plane in own.wanted:
                planes[plane] = own.values(plane) + next(parts)
            removed.append(noise_in(replace(own, planes=planes)))
        return np.nan_to_num(added - self.strength * np.concatenate(removed) + self.residual)

    def response(self, noise: NDArray) -> NDArray:
        """The part of this noise that would get through: the denoiser's Jacobian times it."""
        return self.change(_NUDGE * noise) / _NUDGE


class ModelledTrial:
    """A trial with the model's noise. That of the first plane stands for all."""

    def __init__(self, trial: Trial, sampler: Sampler) -> None:
        own = trial.stretches[0]
        denoiser, plane = own.denoiser, own.wanted[0]
        self.trial, self.sampler, self.profile = trial, sampler, denoiser.profile
        self.field = denoiser.field_in(own.values(plane), own.variance(plane))
        flat = np.array([[plateaus(v, self.profile.sparse) for v in p] for p in trial.values])
        self.good = ~(flat | np.isnan(trial.values)).any(1)  # the pixels that carry noise

    def sigma(self, clean: NDArray) -> NDArray:
        units = self.profile.units
        return self.profile.sigma(units.convert(clean)) * units.scale[:, None, None] * self.field

    def unit_noise(self, rng: Generator) -> NDArray:
        """A draw, divided by its sigma; zero where the image has no noise."""
        height, width = self.good.shape[1:]
        padding = [(0, 0), (0, 0), *((0, max(0, _SMALLEST_DRAW - n)) for n in (height, width))]
        level = np.pad(self.profile.units.convert(self.trial.result), padding, mode="edge")
        parts = np.array_split(level, min(len(level), 1 + level.size // _DRAWN_AT_ONCE))
        drawn = np.concatenate([self.sampler.draw(self.profile.sigma(p), rng) for p in parts])
        return drawn[..., :height, :width] * self.good[:, None]
