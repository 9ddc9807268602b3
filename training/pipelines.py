"""What happens to noise after the detector. Each step takes one crop and gives it back changed."""

from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from napari_gcbd.denoiser.scenes import log_uniform


class Crop(NamedTuple):
    """Each is (channels, side, side)."""

    clean: np.ndarray  # the mean of endless exposures
    noisy: np.ndarray
    sigma: np.ndarray


def _with_added_variance(crop: Crop, noisy: np.ndarray, variance: float) -> Crop:
    return Crop(crop.clean, noisy, np.sqrt(crop.sigma**2 + variance))


def _remeasured(crop: Crop) -> Crop:
    """Where no formula gives sigma. One draw says little of any one place, so it counts by half."""
    error = ((crop.noisy - crop.clean) / crop.sigma) ** 2
    local = ndimage.uniform_filter(error, (0, 25, 25)).clip(0) + error.mean((1, 2), keepdims=True)
    return crop._replace(sigma=crop.sigma * np.sqrt(local / 2))


def smoothed_by_a_camera(rng: Generator, crop: Crop) -> Crop:
    """Flat parts are blurred and detail is spared, noise and all. Then the whole is sharpened."""
    width, spared = rng.uniform(0.8, 2), log_uniform(rng, 0.5, 2.5)
    both = np.stack([crop.clean, crop.noisy])
    blurred = ndimage.gaussian_filter(both, width, axes=(2, 3))
    detail = ndimage.uniform_filter(((both - blurred)[1] / crop.sigma).mean(0) ** 2, 3).clip(0)
    kept = np.maximum(detail / (detail + spared**2 * np.median(detail)), rng.uniform(0, 0.5))
    both = blurred + kept * (both - blurred)
    grey = both.mean(1, keepdims=True)
    both += rng.uniform(0, 1.5) * (grey - ndimage.gaussian_filter(grey, 1, axes=(2, 3)))
    # Over many exposures, what the noise decides averages out.
    steady = ndimage.gaussian_filter(kept, 1.5)
    clean = both[0] + (steady - kept) * (crop.clean - blurred[0]) / 2
    return _remeasured(Crop(clean, both[1], crop.sigma))


def cold_pixels(rng: Generator, crop: Crop) -> Crop:
    """A few read far too low, as when a CMOS amplifier flips between the reset and the reading."""
    cold = rng.random(crop.noisy.shape) < log_uniform(rng, 2e-4, 2e-3)
    return crop._replace(noisy=crop.noisy - cold * rng.uniform(3, 9, cold.shape) * crop.sigma)


def coarse_steps(rng: Generator, crop: Crop) -> Crop:
    step = np.quantile(crop.sigma, 0.2) * log_uniform(rng, 0.4, 2.5)
    origin = rng.uniform(0, step)
    rounded = np.rint((crop.noisy - origin) / step) * step + origin
    return _with_added_variance(crop, rounded, step**2 / 12)


def clipped(rng: Generator, crop: Crop) -> Crop:
    """At a black level set too high, or at saturation. The moments are a clipped Gaussian's."""
    sign = 1 if rng.random() < 0.7 else -1
    clean, noisy = sign * crop.clean, sign * crop.noisy
    limit = np.quantile(noisy, log_uniform(rng, 0.02, 0.45))
    z = np.clip((clean - limit) / crop.sigma, -2.5, 6)
    above, density = special.ndtr(z), np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    mean = z * above + density
    variance = (z**2 + 1) * above + z * density - mean**2
    clean = np.where(z < 6, limit + crop.sigma * mean, clean)
    return Crop(sign * clean, sign * np.maximum(noisy, limit), crop.sigma * np.sqrt(variance))


def compressed(rng: Generator, crop: Crop) -> Crop:
    """JPEG, whose grid starts anywhere. It drops weak noise, and adds some to detail."""
    low, side = crop.noisy.min(), crop.noisy.shape[-1]
    step = max(np.ptp(crop.noisy) / 255, np.median(crop.sigma) / log_uniform(rng, 1.1, 10))
    if step > np.median(crop.sigma):  # eight bits could not hold both this scene and its noise
        return crop
    top, left = rng.integers(16, size=2)
    levels = np.pad(np.rint((crop.noisy - low) / step), ((0, 0), (top, 0), (left, 0)), "edge")
    packed = imagecodecs.jpeg8_encode(
        np.ascontiguousarray(levels.transpose(1, 2, 0).squeeze(), np.uint8),
        int(rng.integers(86, 100)),
        subsampling=str(rng.choice(["444", "422", "420"])) if len(levels) == 3 else None,
    )
    unpacked = np.atleast_3d(imagecodecs.jpeg8_decode(packed)).transpose(2, 0, 1)
    noisy = low + step * unpacked[:, -side:, -side:].astype(np.float32)
    return _remeasured(Crop(crop.clean, noisy, crop.sigma))


def hot_pixels(rng: Generator, crop: Crop) -> Crop:
    """Single or in clusters, with either sign. Frequent ones make most of the noise."""
    rate = log_uniform(rng, 0.002, 0.15)
    heights = rng.uniform(-1, 1, crop.noisy.shape)
    if rng.random() < 0.6:
        heights = rng.exponential(1, heights.shape)
    spikes = heights * (rng.random(heights.shape) < rate)
    if rng.random() < 0.25:
        spikes = ndimage.uniform_filter(spikes, (1, 2, 2))
    strength = np.median(crop.sigma) * log_uniform(rng, 0.3 + 10 * rate, 400 * rate + 1)
    spikes = (spikes - spikes.mean()) * strength / (spikes.std() + 1e-9)
    return _with_added_variance(crop, crop.noisy + spikes, strength**2)


def unruly_pixels(rng: Generator, crop: Crop) -> Crop:
    """Warm, cold or noisy ones. A few would be narrow stars: it is their number that tells."""
    hit = rng.random(crop.noisy.shape) < log_uniform(rng, 0.012, 0.07)
    signs = np.where(rng.random(hit.shape) < rng.uniform(-0.4, 1.5), -1, 1)
    heights = hit * signs * (1 + rng.exponential(rng.uniform(0.8, 3), hit.shape)).clip(max=16)
    heights = (heights - heights.mean()).astype(np.float32)
    spread = np.sqrt(1 + heights.var())
    return Crop(crop.clean, crop.noisy + crop.sigma * heights, crop.sigma * spread)


def other_tails(rng: Generator, crop: Crop) -> Crop:
    z = (crop.noisy - crop.clean) / crop.sigma
    z = np.tanh(z) if rng.random() < 0.3 else z * np.exp(rng.normal(0, 0.5, z.shape))
    return crop._replace(noisy=crop.clean + crop.sigma * z / z.std())


def cosmic_rays(rng: Generator, crop: Crop) -> Crop:
    """Too rare to count as noise, so they are part of the scene."""
    hits = rng.random(crop.clean.shape[1:]) < log_uniform(rng, 1e-4, 2e-3)
    rays = hits * np.median(crop.sigma) * 10 ** rng.uniform(1.3, 3.5, hits.shape)
    return crop._replace(clean=crop.clean + rays, noisy=crop.noisy + rays)
