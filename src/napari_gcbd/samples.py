"""Simulated noisy images to try the denoiser on. They are the same at every call."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.denoiser import scenes
from napari_gcbd.files.image import Image


def microscopy_stack(frames: int = 8, size: int = 256) -> NDArray[np.uint16]:
    """A time-lapse (TYX) of drifting filaments and vesicles, with photon and read noise."""
    rng = np.random.default_rng(3)
    filaments = scenes.through_optics(rng, scenes.filaments(rng, size), blur=1.2)
    start, speed = rng.uniform(0, size, (2, 40)), rng.normal(0, 1.5, (2, 40))
    brightness = rng.uniform(0.4, 1.2, 40)
    stack = []
    for frame in range(frames):
        vesicles = _points(start + frame * speed, brightness, size, width=1.8)
        drifted = ndimage.shift(filaments, (0.3 * frame, 0.5 * frame), order=1, mode="mirror")
        stack.append(_camera(rng, 2 + 30 * (drifted + vesicles), gain=4, read_noise=5) + 100)
    return np.rint(stack).clip(0, None).astype(np.uint16)


def two_channels(slices: int = 5, size: int = 256) -> NDArray[np.uint16]:
    """A z-stack (ZCYX) of filaments in one channel and vesicles in the other, on two cameras."""
    rng = np.random.default_rng(3)
    filaments = scenes.through_optics(rng, scenes.filaments(rng, size), blur=1.2)
    places, depths = rng.uniform(0, size, (2, 90)), rng.uniform(0, slices - 1, 90)
    stack = []
    for z in range(slices):
        tubulin = ndimage.gaussian_filter(filaments, 0.6 * abs(z - slices // 2))
        vesicles = _points(places, np.exp(-0.5 * ((z - depths) / 1.5) ** 2), size, width=2)
        first = _camera(rng, 1 + 25 * tubulin, gain=4, read_noise=5)
        stack.append([first, _camera(rng, 1 + 15 * vesicles, gain=9, read_noise=8)])
    return np.rint(np.add(stack, 100)).clip(0, None).astype(np.uint16)


def star_field(size: int = 384) -> NDArray[np.float32]:
    """A sky-subtracted exposure (YX) of stars, faint galaxies and a nebula."""
    rng = np.random.default_rng(5)
    count = size * size // 600
    peaks = (20 * (1 + rng.pareto(1.0, count))).clip(max=5_000)
    stars = _points(rng.uniform(0, size, (2, count)), peaks, size, width=1.5)
    galaxies, nebula = scenes.galaxies(rng, size), scenes.nebula(rng, size)
    glow = ndimage.gaussian_filter(
        150 * galaxies / galaxies.max() + 8 * nebula / nebula.mean(), 1.5
    )
    sky = 150
    return (_camera(rng, sky + stars + glow, gain=1, read_noise=6) - sky).astype(np.float32)


def sub_exposures(count: int = 8, size: int = 160) -> list[Image]:
    """Raw RGGB frames of coloured stars: dithered, turning, and hit by cosmic rays."""
    rng = np.random.default_rng(5)
    stars = rng.uniform(-size, size, (size * size // 150, 2)) @ [1, 1j]
    peaks = (40 * (1 + rng.pareto(1.0, len(stars)))).clip(max=1_000)
    colours = np.exp(np.outer([1, 0, 0, -1], rng.normal(0, 0.3, len(stars))))
    frames = []
    for number in range(count):
        at = stars * np.exp(0.01j * number) + (size / 2 + rng.uniform(-4, 4, 2)) @ [1, 1j]
        offsets = np.arange(size) - np.array([at.imag, at.real])[..., None]
        rows, columns = np.exp(-0.5 * (offsets / 1.8) ** 2)
        light = np.empty((size, size))
        for (y, x), colour, sky in zip(np.ndindex(2, 2), colours, (90, 150, 150, 70), strict=True):
            light[y::2, x::2] = sky + (rows.T[y::2] * peaks * colour) @ columns[:, x::2]
        counts = rng.poisson(light) + 5_000 * (rng.random(light.shape) < 0.0005)
        frames.append(Image(counts.astype(np.uint16), "YX", f"sub {number}", mosaic="RGGB"))
    return frames


def _points(positions: NDArray, peaks: NDArray, size: int, width: float) -> NDArray:
    """Gaussian spots at (2, count) positions."""
    rows, columns = np.exp(-0.5 * ((np.arange(size) - positions[..., None]) / width) ** 2)
    return (rows.T * peaks) @ columns


def _camera(rng: Generator, photons: NDArray, gain: float, read_noise: float) -> NDArray:
    return gain * rng.poisson(photons.clip(0)) + rng.normal(0, read_noise, photons.shape)
