"""Crops that are full of fine specimen, which must not be taken for noise."""

from collections.abc import Mapping, Sequence

import numpy as np
from clean_images import random_crop
from numpy.random import Generator
from scipy import ndimage
from textures import granules, speckled, stippled

from napari_gcbd.denoiser.scenes import log_uniform

_REAL = {"surfaces": 0.5, "micrographs": 0.22, "photographs": 0.18, "textures": 0.1}


def fine_detail(crop: np.ndarray) -> np.ndarray:
    return crop - ndimage.uniform_filter(crop, 7, axes=(1, 2))


def formless(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """(planes, samples, side, side) of unit variance: Gaussian, as a grain that is in doubt is."""
    width = log_uniform(rng, 0.4, 1.6) * np.exp(rng.normal(0, 0.15, 2))
    along, across_colours = rng.choice([0, 1, 20]), rng.uniform(0.3, 1.5)
    grain = ndimage.gaussian_filter(
        rng.standard_normal(shape, "f4"), (along, across_colours, *width)
    )
    return grain / grain.std()


def _evenness(crop: np.ndarray) -> float:
    """Highest for a grain that covers everything alike, as noise does."""
    steps = np.abs(np.diff(crop[0, ::3]))
    return np.sqrt(steps).mean() ** 2 / (np.sqrt(np.mean(steps**2)) + 0.005)


def _coarsely_sampled(rng: Generator, images: Sequence[np.ndarray], side: int) -> np.ndarray:
    """Under pixels too large for it, a texture is nearly white."""
    factor = rng.choice([1, 2, 3], p=[0.45, 0.35, 0.2])
    crops = [random_crop(rng, images, factor * side) for _ in range(rng.integers(1, 5))]
    crop = max(crops, key=lambda each: _evenness(each[:, ::factor, ::factor]))
    blur = rng.uniform(0.2, 0.5) * factor if factor > 1 else rng.choice([0, 0, rng.uniform(0, 1.2)])
    crop = ndimage.gaussian_filter(crop, blur, axes=(1, 2))[:, ::factor, ::factor]
    if rng.random() < 0.25:
        crop = crop + rng.uniform(0, 2) * (crop - ndimage.gaussian_filter(crop, 0.9, axes=(1, 2)))
    return crop.clip(0)


def busy_crop(
    rng: Generator, images: Mapping[str, Sequence[np.ndarray]], side: int, samples: int
) -> np.ndarray:
    """With its tones bent. Some lie under shadows and outlines, or beside a plain ground."""
    if (kind := rng.random()) < 0.08:
        return stippled(rng, side, samples)
    if kind < 0.24:
        crop = (granules if kind < 0.16 else speckled)(rng, side)
        crop = ((crop - crop.min()) / (np.ptp(crop) + 1e-9))[None].repeat(samples, 0)
    else:
        crop = _coarsely_sampled(rng, images[rng.choice(list(_REAL), p=[*_REAL.values()])], side)
    crop = (crop / max(crop.max(), 0.3)) ** log_uniform(rng, 0.6, 1.8)
    if rng.random() < 0.3:
        crop = 1 - crop
    if samples > 1:  # a stain, or a coloured light
        crop = crop ** rng.uniform(0.6, 1.5, (samples, 1, 1)) * rng.uniform(0.5, 1, (samples, 1, 1))
    if rng.random() < 0.25:
        crop = crop * (0.1 + random_crop(rng, images["photographs"], side).clip(0))
    if rng.random() < 0.15:
        shapes = ndimage.gaussian_filter(rng.standard_normal((side, side), "f4"), side / 8)
        plain = ndimage.gaussian_filter(
            1.0 * (shapes > np.quantile(shapes, rng.uniform(0.6, 1))), 1
        )
        crop = crop + plain * (rng.uniform(0, 2) * crop.mean((1, 2), keepdims=True) - crop)
    return crop + rng.choice([0, log_uniform(rng, 0.1, 5)])
