"""Batches of simulated exposures, which the denoiser and the reader are both trained on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pipelines
import torch
from clean_images import micrographs, photographs, random_crop
from scipy import ndimage
from simulated_noise import SimulatedNoise
from textures import stippled, textured_scene
from torch import Tensor

from napari_gcbd.arrays import bands
from napari_gcbd.denoiser.scenes import coloured_scene, log_uniform
from napari_gcbd.denoiser.sources import point_sources
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.network.unet import local_mean

_SCENE_SIDE = 192
# The odds in grey and in colour, and the range of the noise on a scene of height one.
_CONTENT = {
    "stars": ((2, 1), (0.02, 0.5)),
    "scenes": ((7, 3), (0.02, 0.5)),
    "textures": ((1, 1), (0.006, 0.15)),
    "micrographs": ((3, 1), (0.025, 0.4)),
    "photographs": ((2, 10), (0.005, 0.12)),
}
# Dense, sharp detail with little noise. It is what the reader must not take for noise.
_BUSY = {"busy": ((5, 2), (0.0015, 0.04))}
# The share of crops, in grey and in colour, that go through each step.
_STEPS = {
    pipelines.smoothed_by_a_camera: (0.02, 0.35),
    pipelines.clipped: (0.07, 0.05),
    pipelines.coarse_steps: (0.1, 0.05),
    pipelines.compressed: (0.03, 0.45),
}
# The denoiser cannot tell these from narrow stars, and is taught them for each instrument.
_OUTLIERS = {
    pipelines.hot_pixels: (0.08, 0.03),
    pipelines.other_tails: (0.03, 0.02),
    pipelines.cosmic_rays: (0.05, 0.01),
}


class Batch(NamedTuple):
    clean: Tensor
    noisy: Tensor
    sources: Tensor  # one on each star whose flux must be kept
    sigma: Tensor  # the true curve and field, at the local mean of `noisy`
    slope: Tensor
    spectrum: np.ndarray  # the DCT power of a block
    detector: SimulatedNoise
    busy: np.ndarray  # which crops are nearly clean texture


def block_power(noise: np.ndarray) -> np.ndarray:
    """Of one draw (channels, side, side), in opponent colours and with a mean of one."""
    opponent = np.tensordot(bands.opponent_basis(len(noise)).astype("f4"), noise, 1)
    blocks = np.lib.stride_tricks.sliding_window_view(opponent, (bands.SIZE,) * 2, (1, 2))
    power = (bands.dct2(blocks[:, ::8, ::8].astype("f4")) ** 2).mean((1, 2))
    return power / power.mean()


class Examples:
    def __init__(self, folder: Path, channels: int, rng: np.random.Generator, reading: bool):
        self.rng, self.channels = rng, channels
        self.steps = (_OUTLIERS if reading else {}) | _STEPS
        self.content = _CONTENT | (_BUSY if reading else {})
        scenes = [coloured_scene(rng, _SCENE_SIDE, channels) for _ in range(400 // channels)]
        # Enlarged ones stand for the soft pixels of a camera at full size, or of a microscope.
        scales = (1.6, 1, 0.8, 0.6, 0.4) if channels == 1 else (3, 2, 1.4, 1, 0.6)
        self.images = {
            "stars": scenes,
            "scenes": scenes,
            "textures": [textured_scene(rng, 160, channels) for _ in range(200 // channels)],
            "micrographs": micrographs(folder, channels),
            "photographs": photographs(folder, channels, scales),
        }
        self.kinds = [
            k for k, (odds, _) in self.content.items() for _ in range(odds[channels == 3])
        ]

    def renew_one(self) -> None:
        scenes = self.images["scenes"]
        scenes[self.rng.integers(len(scenes))] = coloured_scene(
            self.rng, _SCENE_SIDE, self.channels
        )
        textures = self.images["textures"]
        if self.rng.random() < 0.5:
            textures[self.rng.integers(len(textures))] = textured_scene(
                self.rng, 160, self.channels
            )

    def _busy_crop(self, side: int) -> np.ndarray:
        """The roughest of a few crops, with its tones bent. Some lie over another."""
        rng = self.rng
        if rng.random() < 0.25:
            return stippled(rng, side, self.channels)
        kind = rng.choice(
            ["photographs", "textures", "micrographs", "scenes"], p=[0.5, 0.3, 0.1, 0.1]
        )
        crops = [random_crop(rng, self.images[kind], side) for _ in range(rng.integers(1, 7))]
        crop = max(crops, key=lambda each: np.sqrt(np.abs(np.diff(each[0, ::4]))).mean()).clip(0)
        crop = (crop / max(crop.max(), 0.3)) ** log_uniform(rng, 0.6, 1.8)
        if rng.random() < 0.25:
            crop = 1 - crop
        if rng.random() < 0.3:  # shadows, and objects' outlines
            crop = crop * (0.1 + random_crop(rng, self.images["photographs"], side).clip(0))
        return crop

    def _scene(self, kind: str, side: int) -> tuple[np.ndarray, np.ndarray, float, float]:
        """A clean crop, its map of sources, and a sigma with the level at which it holds."""
        rng, (low, high) = self.rng, self.content[kind][1]
        if kind == "busy":
            clean = self._busy_crop(side) + 0.01
            return clean, np.zeros((1, side, side)), log_uniform(rng, low, high), clean.mean()
        clean = random_crop(rng, self.images[kind], side).clip(0)
        if rng.random() < 0.5:
            clean = clean[rng.permutation(self.channels)]
        nearly_clean = kind != "micrographs" and rng.random() < 0.12
        sigma = log_uniform(rng, low / 5 if nearly_clean else low, high)
        if kind == "stars":
            sky = sigma * 10 ** rng.uniform(-0.9 if rng.random() < 0.4 else 0, 2)
            stars, sources = (
                t[0].numpy() for t in point_sources(RandomSource.following(rng), 1, side)
            )
            clean = sky + sigma * (rng.choice([0, 0, 1, 5]) * clean + (1 + sigma / sky) * stars)
            return clean, sources, sigma, sky
        if kind != "photographs" and rng.random() < 0.15:  # bright-field, or haze
            clean = 1 + rng.choice([1, -1 / max(clean.max(), 1)]) * clean
        clean = clean + 10 ** rng.uniform(-2.5, -0.7)
        level = max(clean.mean(), 0.1)
        if kind != "photographs" and rng.random() < 0.06:  # under one photon in a pixel
            sigma = level * log_uniform(rng, 1, 5)
        return clean, np.zeros((1, side, side)), sigma, level

    def batch(self, count: int, side: int) -> Batch:
        rng = self.rng
        kinds = rng.choice(self.kinds, count, replace=count > len(self.kinds))
        parts = zip(*(self._scene(kind, side) for kind in kinds), strict=True)
        clean, sources, sigma, level = (torch.from_numpy(np.stack(p)).float() for p in parts)
        sigma, level = sigma.view(-1, 1, 1, 1), level.view(-1, 1, 1, 1)
        detector = SimulatedNoise(rng, sigma, level, self.channels, side)
        busy = kinds == "busy"
        detector.power[busy & (rng.random(count) < 0.5)] = 1
        clean = self._through_the_same_filter(clean, detector)
        detector.follow_scene(clean)
        noisy = clean + detector.draw(clean)
        mean = local_mean(noisy)
        sigma, slope = detector.sigma_at(mean), detector.slope_at(mean)
        spectrum = bands.block_power(detector.power)
        for i in range(count):
            crop = before = pipelines.Crop(clean[i].numpy(), noisy[i].numpy(), sigma[i].numpy())
            # The steps take the noise to be Gaussian, which that of a few photons is not.
            for step, odds in self.steps.items() if slope[i].median() < 0.7 else ():
                if rng.random() < odds[self.channels == 3]:
                    crop = step(rng, crop)
            if crop is not before:
                clean[i], noisy[i], sigma[i] = (torch.from_numpy(part) for part in crop)
                spectrum[i] = block_power((crop.noisy - crop.clean) / crop.sigma)
        return Batch(clean, noisy, sources, sigma, slope, spectrum, detector, busy)

    def _through_the_same_filter(self, clean: Tensor, detector: SimulatedNoise) -> Tensor:
        """Whatever has smoothed the noise has mostly smoothed the scene too."""
        power = torch.from_numpy(detector.power[:, :1]).float()
        frequencies = torch.fft.fftfreq(clean.shape[-1])
        finest = power[..., frequencies.abs() > 0.3, :][..., frequencies.abs() > 0.3].mean(
            (1, 2, 3)
        )
        for i in np.flatnonzero((finest < 0.15).numpy() & (self.rng.random(len(clean)) < 0.7)):
            width = self.rng.uniform(0.1, 0.22) * -np.log(max(finest[i].item(), 1e-4))
            clean[i] = torch.from_numpy(
                ndimage.gaussian_filter(clean[i].numpy(), (0, width, width))
            )
        return clean
