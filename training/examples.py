"""Batches of simulated exposures, which the denoiser and the reader are both trained on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pipelines
import torch
from content import FOR_READER, Content
from scipy import ndimage
from simulated_noise import SimulatedNoise
from torch import Tensor

from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.denoiser.draws import Draws
from napari_gcbd.denoiser.objects import OWN_NOISE, Objects, objects
from napari_gcbd.denoiser.sequences import fixed_noise, rays
from napari_gcbd.learning.network.inputs import local_mean
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.signal import bands

# The share of crops, in grey and in colour, that go through each step.
_STEPS = {
    pipelines.unruly_pixels: (0.07, 0.02),
    pipelines.cold_pixels: (0.06, 0.02),
    pipelines.smoothed_by_a_camera: (0.02, 0.35),
    pipelines.clipped: (0.07, 0.05),
    pipelines.coarse_steps: (0.1, 0.05),
    pipelines.compressed: (0.03, 0.45),
}
_CAMERAS = (pipelines.smoothed_by_a_camera, pipelines.compressed)
# The denoiser cannot tell these from narrow stars, and is taught them for each instrument.
_OUTLIERS = {
    pipelines.hot_pixels: (0.13, 0.03),
    pipelines.other_tails: (0.03, 0.02),
    pipelines.cosmic_rays: (0.05, 0.01),
}
_BUSY_AND_WHITE = 0.92  # of the busy crops. Under correlated noise, few can be told from it
_WITH_OBJECTS, _WITH_PATTERN = 0.35, 0.25  # of the stacks. Sky always has objects


class Batch(NamedTuple):
    """Images are (stacks, planes, samples, side, side)."""

    clean: Tensor
    noisy: Tensor
    ground: Tensor  # `clean` without its objects
    objects: Objects  # of the first few stacks
    sigma: Tensor  # the true curve and field, at the local mean of `noisy`
    slope: Tensor
    spectrum: np.ndarray  # the DCT power of a block
    pattern: Tensor  # the shares of a `FixedPattern`
    detector: SimulatedNoise


def block_power(noise: np.ndarray) -> np.ndarray:
    """Of one draw (channels, side, side), in opponent colours and with a mean of one."""
    opponent = np.tensordot(bands.opponent_basis(len(noise)).astype("f4"), noise, 1)
    blocks = np.lib.stride_tricks.sliding_window_view(opponent, (bands.SIZE,) * 2, (1, 2))
    power = (bands.dct2(blocks[:, ::8, ::8].astype("f4")) ** 2).mean((1, 2))
    return power / power.mean()


def _each_plane(function, stacks: Tensor) -> Tensor:
    return torch.stack([function(plane) for plane in stacks.unbind(1)], 1)


class Examples:
    def __init__(self, folder: Path, channels: int, rng: np.random.Generator, odds: dict):
        self.rng, self.channels = rng, channels
        self.steps = (_OUTLIERS if odds is FOR_READER else {}) | _STEPS
        self.content, self.random = (
            Content(folder, channels, rng, odds),
            RandomSource.following(rng),
        )

    def batch(self, count: int, side: int, planes: int = 1, movies: bool = False) -> Batch:
        rng, draws = self.rng, Draws(count, planes, side, self.random)
        kinds = self.content.kinds(count, planes, movies)
        has_objects = (kinds == "sky") | (rng.random(count) < _WITH_OBJECTS * (planes > 1))
        kinds = kinds[np.argsort(~has_objects, kind="stable")]
        parts = zip(*(self.content.scene(kind, planes, side) for kind in kinds), strict=True)
        clean, sigma, level = (torch.from_numpy(np.stack(p)).float() for p in parts)
        sigma, level = sigma.view(-1, 1, 1, 1), level.view(-1, 1, 1, 1)
        # Telescopes' colour frames are stacked, and microscopes' seldom are.
        stacked = rng.random(count) < np.select(
            [kinds == "sky", kinds == "tissue"], [0.5, 0.4], 0.06
        )
        busy = np.isin(kinds, ["busy", "grainy"]) & (rng.random(count) < _BUSY_AND_WHITE)
        detector = SimulatedNoise(rng, sigma, level, self.channels, side, stacked, busy)
        ground = self._through_the_same_filter(clean, detector)
        detector.follow_scene(ground.mean(1))
        clean, drawn = self._with_objects(ground, max(1, has_objects.sum()), has_objects, detector)

        noise, spectrum = _each_plane(detector.draw, clean), bands.block_power(detector.power)
        pattern = torch.zeros(count, 3)
        if planes > 1:
            shares = rng.dirichlet([0.8, 0.15, 0.4], count) * rng.uniform(0.1, 0.8, (count, 1)) ** 2
            shares *= rng.random((count, 1)) < _WITH_PATTERN
            for own, power in zip(shares, spectrum, strict=True):
                power[:] = (1 - own.sum()) * power + FixedPattern(*own).spectrum
            pattern, true = torch.tensor(shares).float(), _each_plane(detector.sigma_at, clean)
            noise *= (1 - pattern.sum(1)).sqrt().view(-1, 1, 1, 1, 1)
            noise += true * fixed_noise(draws, pattern)
            clean = clean + true * rays(draws)
        noisy = clean + noise
        mean = _each_plane(local_mean, noisy)
        sigma, slope = _each_plane(detector.sigma_at, mean), _each_plane(detector.slope_at, mean)
        batch = Batch(clean, noisy, ground, drawn, sigma, slope, spectrum, pattern, detector)
        for i in range(count):
            self._process(batch, i)
        return batch

    def _with_objects(
        self, clean: Tensor, count: int, present: np.ndarray, detector: SimulatedNoise
    ) -> tuple[Tensor, Objects]:
        _, planes, _, side, _ = clean.shape
        sigma = _each_plane(detector.sigma_at, clean)
        room = (clean / sigma)[:count].mean((1, 2, 3, 4), keepdim=True)
        power = torch.tensor(detector.power[:count, None, :1, :, : side // 2 + 1]).float()
        ground = (clean / sigma.mean((1, 2, 3, 4), keepdim=True))[:count]
        drawn = objects(Draws(count, planes, side, self.random), ground, power, 0.9 * room)
        # Where photons are few, an object's own noise is most of what it must stand out of.
        boost = float(present.any()) * (1 + 1 / room.clamp(min=0.1))
        light = torch.zeros_like(clean)
        light[:count] = (boost * sigma[:count] * drawn.light).maximum(-0.95 * clean[:count])
        excess = (_each_plane(detector.sigma_at, clean + OWN_NOISE * light) / sigma)[:count]
        return clean + light, drawn._replace(strength=boost[..., 0] * drawn.strength).under(excess)

    def _process(self, batch: Batch, i: int) -> None:
        """One stack goes through some of the steps, each plane with the same settings."""
        if batch.slope[i].median() >= 0.7:  # the steps take the noise to be Gaussian
            return
        steps = [
            s for s, odds in self.steps.items() if self.rng.random() < odds[self.channels == 3]
        ]
        steps = [s for s in steps if not (batch.detector.stacked[i] and s in _CAMERAS)]
        images, seed = (batch.clean[i], batch.noisy[i], batch.sigma[i]), self.rng.integers(2**32)
        for parts in zip(*images, strict=True) if steps else ():
            crop = before = pipelines.Crop(*(part.numpy() for part in parts))
            for number, step in enumerate(steps):
                crop = step(np.random.default_rng([seed, number]), crop)
            if crop is not before:
                batch.spectrum[i] = block_power((crop.noisy - crop.clean) / crop.sigma)
                for part, new in zip(parts, crop, strict=True):
                    part.copy_(torch.from_numpy(new))

    def _through_the_same_filter(self, clean: Tensor, detector: SimulatedNoise) -> Tensor:
        """Whatever has smoothed the noise has mostly smoothed the scene too."""
        power = torch.from_numpy(detector.power[:, :1]).float()
        frequencies = torch.fft.fftfreq(clean.shape[-1])
        finest = power[..., frequencies.abs() > 0.3, :][..., frequencies.abs() > 0.3].mean(
            (1, 2, 3)
        )
        for i in np.flatnonzero((finest < 0.15).numpy() & (self.rng.random(len(clean)) < 0.7)):
            width = self.rng.uniform(0.1, 0.22) * -np.log(max(finest[i].item(), 1e-4))
            clean[i] = torch.from_numpy(ndimage.gaussian_filter(clean[i], width, axes=(2, 3)))
        return clean
