"""Fine, sharp textures, which are easily taken for noise and are rare in the open photographs."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage, spatial

from napari_gcbd.denoiser.scenes import log_uniform, random_field


def _leaves(rng: Generator, size: int) -> np.ndarray:
    """Shaded ellipses that hide each other, as gravel and foliage do."""
    image, smallest = np.zeros((size, size)), log_uniform(rng, 1.2, 5)
    count = min(3_000, int(0.25 * (size / smallest) ** 2))
    radii = np.minimum(smallest * (1 + rng.pareto(rng.uniform(1.5, 4), count)), size / 4)
    stretch, heading, disorder = log_uniform(rng, 1, 5), rng.uniform(0, 3.2), rng.uniform(0, 2)
    for radius, (y, x, shade, turn) in zip(radii, rng.random((count, 4)), strict=True):
        reach, y, x = int(radius * stretch**0.5) + 1, int(y * size), int(x * size)
        near = np.s_[
            max(0, y - reach) : min(size, y + reach), max(0, x - reach) : min(size, x + reach)
        ]
        rows, columns = np.ogrid[near]
        z = (columns - x + 1j * (rows - y)) * np.exp(1j * (heading + disorder * turn)) / radius
        inside = z.real**2 / stretch + z.imag**2 * stretch < 1
        np.copyto(image[near], shade * (1 + 0.3 * z.imag), where=inside)
    return ndimage.gaussian_filter(image, rng.uniform(0.35, 0.9))


def _grains(rng: Generator, size: int) -> np.ndarray:
    """A rough surface: power at every scale, stronger in some places than in others."""
    stretch = rng.choice([1, log_uniform(rng, 1, 6)])
    field = random_field(rng, size, log_uniform(rng, 0.4, 8), rng.uniform(1.2, 3), stretch)
    field *= np.exp(rng.uniform(0.1, 0.5) * random_field(rng, size, log_uniform(rng, 2, 25)))
    return np.exp(rng.uniform(0.05, 0.5) * field.clip(-4, 4))


def granules(rng: Generator, size: int) -> np.ndarray:
    """Packed cells with lanes or ridges between them, as in a foam, an epithelium or the Sun."""
    spacing, pixels = log_uniform(rng, 2.5, 14), np.indices((size, size)).reshape(2, -1).T
    seeds = rng.uniform(0, size, (int((size / spacing) ** 2), 2))
    distances, owners = spatial.cKDTree(seeds).query(pixels, 2)
    near, far = distances.T / spacing
    lanes = 1 - np.exp(-(far - near) / log_uniform(rng, 0.08, 1))
    shades = 1 + rng.uniform(0, 0.5) * rng.standard_normal(len(seeds))
    image = (lanes * shades[owners[:, 0]] - rng.uniform(0, 1) * near**2).reshape(size, size)
    return ndimage.gaussian_filter(image, spacing * rng.uniform(0.08, 0.25))


def speckled(rng: Generator, size: int) -> np.ndarray:
    """Dots that crowd or cover each other: sprayed paint, pores, ribosomes, a cluster of stars."""
    dots = (rng.random((size, size)) < log_uniform(rng, 0.02, 0.4)) * 1.0
    dots *= rng.lognormal(0, rng.uniform(0.1, 1.2), dots.shape)
    image = ndimage.gaussian_filter(dots, log_uniform(rng, 0.5, 1.8))
    if rng.random() < 0.5:
        image = np.tanh((image - image.mean()) / image.std() * rng.uniform(0.5, 4))
        image = ndimage.gaussian_filter(image, rng.uniform(0.4, 1))
    return image


def stippled(rng: Generator, size: int, samples: int) -> np.ndarray:
    """Correlated noise to the eye, but skewed or patchy as no detector's is: dense tissue."""
    grain = ndimage.gaussian_filter(
        rng.standard_normal((size, size), "f4"), log_uniform(rng, 0.6, 2.5)
    )
    patches = ndimage.gaussian_filter(
        rng.standard_normal((size, size), "f4"), log_uniform(rng, 3, 12)
    )
    skew, patchiness = rng.uniform(0.3, 0.8), rng.uniform(0.25, 0.7)
    grain /= grain.std()
    if (kind := rng.random()) < 0.5:
        grain = np.expm1(skew * grain) / skew
    if kind > 0.35:
        grain *= np.exp(patchiness * patches / patches.std())
    grain = log_uniform(rng, 0.05, 0.3) * grain / grain.std()
    return (grain - grain.min()) * rng.uniform(0.5, 1, (samples, 1, 1))


def textured_scene(rng: Generator, size: int, samples: int) -> np.ndarray:
    """One to three regions of their own texture, brightness and colour, some of them plain."""
    image = np.zeros((samples, size, size))
    for region in range(rng.integers(1, 4)):
        texture = _leaves(rng, size) if rng.random() < 0.4 else _grains(rng, size)
        contrast = log_uniform(rng, 0.05, 0.7) * (region == 0 or rng.random() < 0.6)
        shading = np.exp(rng.uniform(0, 0.3) * random_field(rng, size, log_uniform(rng, 15, 80)))
        tint = rng.uniform(0.5, 1, (samples, 1, 1))
        strength = contrast * rng.uniform(0.7, 1.3, tint.shape) / texture.std()
        layer = rng.uniform(0.1, 0.8) * tint * shading * (1 + strength * (texture - texture.mean()))
        inside = random_field(rng, size, rng.uniform(20, 60), 5) > rng.uniform(-0.3, 1)
        cover = ndimage.gaussian_filter(1.0 * inside, rng.uniform(0.4, 2)) if region else 1
        image += cover * (layer - image)
    return image.clip(0, 2).astype(np.float32)
