"""Simulated stacks with a known truth. They share no code with the scenes used in training.

Each is (planes, side, side) in a camera's counts, and the same for the same seed.
"""

from typing import NamedTuple

import numpy as np
from data import clean_images
from scipy import ndimage, signal

SIDE = 256
GAIN, OFFSET, READ_NOISE = 2.2, 100.0, 1.6  # counts an electron, counts, electrons
PSF = 1.3  # σ in pixels: 1.4 NA at 65 nm a pixel


class Stack(NamedTuple):
    clean: np.ndarray
    noisy: np.ndarray


def counts(photons: np.ndarray) -> np.ndarray:
    return OFFSET + GAIN * photons


def noise_sigma(photons: np.ndarray) -> np.ndarray:
    """In photons."""
    return np.sqrt(photons + READ_NOISE**2)


def expose(photons: np.ndarray, rng: np.random.Generator) -> Stack:
    electrons = rng.poisson(photons) + rng.normal(0, READ_NOISE, photons.shape)
    return Stack(counts(photons).astype(np.float32), np.rint(counts(electrons)).astype(np.uint16))


def spots(side: int, centres: np.ndarray, peaks: object = 1.0, widths: object = PSF) -> np.ndarray:
    """Gaussians at (row, column) centres, which need not be whole numbers."""
    distances = np.arange(side) - centres.T[..., None]
    down, across = np.exp(-0.5 * (distances / np.reshape(widths, (-1, 1))) ** 2)
    return (down * np.reshape(peaks, (-1, 1))).T @ across


def _field(rng: np.random.Generator, shape: tuple[int, ...], scale: object) -> np.ndarray:
    """Smooth, with a mean of 0 and a variance of 1."""
    field = ndimage.gaussian_filter(rng.standard_normal(shape), scale, mode="wrap")
    return (field - field.mean()) / field.std()


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _fibre(rng: np.random.Generator, start: np.ndarray, length: int) -> np.ndarray:
    """Points half a pixel apart along a stiff polymer."""
    bends = rng.normal(0, 0.025, (2 * length, len(start))).cumsum(0)
    return start + 0.5 * _unit(_unit(rng.standard_normal(len(start))) + bends).cumsum(0)


def _density(points: np.ndarray, shape: tuple[int, ...], weights: object = None) -> np.ndarray:
    return np.histogramdd(points, shape, [(0, n) for n in shape], weights=weights)[0]


def _cells(rng: np.random.Generator, side: int) -> np.ndarray:
    """Cytoplasm with a ruffled rim, a speckled nucleus and microtubules, through the PSF."""
    shape, image = (side, side), np.zeros((side, side))
    grid = np.moveaxis(np.indices(shape), 0, -1)
    for corner in np.ndindex(2, 2):
        centre = side * (0.27 + 0.46 * np.array(corner) + rng.uniform(-0.06, 0.06, 2))
        radius = np.linalg.norm((grid - centre) / (side * rng.uniform(0.17, 0.26, 2)), axis=-1)
        outline = radius + 0.1 * _field(rng, shape, side / 25)
        nucleus = radius < 0.36
        fibres = np.concatenate([_fibre(rng, centre, side // 3) for _ in range(22)])
        body = 0.2 + 0.05 * _field(rng, shape, 3) + 0.35 * _density(fibres, shape) * ~nucleus
        body += nucleus * (0.35 + 0.15 * _field(rng, shape, 1.5)) + 0.3 * (outline > 0.96)
        image += rng.uniform(0.6, 1) * (outline < 1) * body.clip(0)
    return ndimage.gaussian_filter(image, PSF)


def _tracks(rng: np.random.Generator, starts: np.ndarray, frames: int) -> np.ndarray:
    """(frames, n, 2): each keeps a speed of 0.5 to 2 pixels a frame, and turns at random."""
    n = len(starts)
    heading = rng.uniform(0, 2 * np.pi, n) + rng.normal(0, 0.35, (frames, n)).cumsum(0)
    steps = rng.uniform(0.5, 2, (n, 1)) * np.stack([np.sin(heading), np.cos(heading)], -1)
    return starts + steps.cumsum(0)


def still_cells(seed: int = 0, side: int = SIDE) -> np.ndarray:
    """One plane, in photons."""
    return 4 + 45 * _cells(np.random.default_rng(seed), side)


def time_lapse(seed: int = 0, planes: int = 16, side: int = SIDE) -> Stack:
    """Cells that deform by 0.2 pixels a frame, with moving vesicles, stage drift and bleaching."""
    rng = np.random.default_rng(seed)
    cells = _cells(rng, side)
    inside = np.argwhere(cells > 0.1)
    n = side**2 // 550
    tracks = _tracks(rng, rng.choice(inside, n), planes)
    peaks, widths = rng.uniform(0.25, 0.9, n), rng.uniform(PSF, 2.2, n)
    flow = 0.14 * np.stack([_field(rng, cells.shape, side / 12) for _ in range(2)])
    stage = rng.normal((0.12, -0.08), 0.05, (planes, 2)).cumsum(0)
    frames = []
    for t in range(planes):
        source = np.indices(cells.shape) - t * flow - stage[t, :, None, None]
        frame = ndimage.map_coordinates(cells, source, mode="nearest").clip(0)
        frames.append(0.985**t * (frame + spots(side, tracks[t] + stage[t], peaks, widths)))
    return expose(4 + 35 * np.stack(frames), rng)


def moving_spots(seed: int = 0, planes: int = 16, side: int = SIDE) -> Stack:
    """Blobs that all move, on a flat background."""
    rng, n = np.random.default_rng(seed), side**2 // 450
    tracks = _tracks(rng, rng.uniform(0, side, (n, 2)), planes)
    peaks, widths = rng.uniform(10, 40, n), rng.uniform(PSF, 2.6, n)
    return expose(10 + np.stack([spots(side, now, peaks, widths) for now in tracks]), rng)


def _beam(stretch: float, reach: int = 8) -> np.ndarray:
    """A PSF that widens out of focus, as a Gaussian beam does, behind a loose pinhole."""
    z, y, x = np.ogrid[-reach : reach + 1, -15:16, -15:16]
    spread = 1 + (z * stretch / (4 * PSF)) ** 2
    psf = np.exp(-(y**2 + x**2) / (2 * PSF**2 * spread)) / spread**1.5
    return psf / psf.sum()


def z_stack(seed: int = 0, planes: int = 24, side: int = SIDE) -> Stack:
    """Filaments, shells and beads in 3D. The PSF's axial FWHM is 2.3 planes, near Nyquist."""
    rng, stretch, finer, margin = np.random.default_rng(seed), 3.6, 2, 4  # 3.6 pixels a plane
    box = np.array([(planes + 2 * margin) * stretch, side, side])
    parts = [
        (_fibre(rng, rng.uniform(0, box), 150), rng.uniform(0.5, 1.5))
        for _ in range(side**2 // 400)
    ]
    for radius in rng.uniform(8, 30, side**2 // 4000):
        surface = radius * _unit(rng.standard_normal((int(150 * radius**2), 3)))
        parts.append((rng.uniform(0, box) + surface, rng.uniform(0.015, 0.03)))
    parts += [(rng.uniform(0, box, (1, 3)), rng.uniform(6, 20)) for _ in range(side**2 // 200)]
    points = np.concatenate([part for part, _ in parts]) / (stretch / finer, 1, 1)
    weights = np.concatenate([np.full(len(part), weight) for part, weight in parts])
    # Drawn finer than it is sampled, so that objects also lie between the planes.
    volume = _density(points, (finer * (planes + 2 * margin), side, side), weights)
    seen = signal.fftconvolve(volume, _beam(stretch / finer), "same")[::finer][margin:-margin]
    return expose(4 + 45 * seen.clip(0) / np.quantile(seen, 0.9995), rng)


def cube_photons(
    seed: int = 0, planes: int = 24, side: int = SIDE
) -> tuple[np.ndarray, np.ndarray]:
    """A sky with sources whose spectra are smooth; and, apart, lines one plane wide."""
    rng, n = np.random.default_rng(seed), side**2 // 1100
    centres, widths = rng.uniform(0, side, (n, 2)), np.maximum(rng.lognormal(0.6, 0.6, n), 1.5)
    peaks, slopes = np.geomspace(4, 80, n), rng.uniform(-1, 1, n)
    colours = np.linspace(0.8, 1.25, planes)
    continuum = 45 + np.stack([spots(side, centres, peaks * c**slopes, widths) for c in colours])
    lines = np.zeros_like(continuum)
    for plane in range(2, planes - 1, 5):
        # Half are in the continuum's sources, and half stand alone. They peak at 1 to 15 σ.
        hosts = rng.choice(n, max(1, n // 6), replace=False)
        where = np.concatenate([centres[hosts], rng.uniform(0, side, (len(hosts), 2))])
        heights = rng.permutation(np.geomspace(7, 105, len(where)))
        nebula = 10 * (_field(rng, (side, side), 7) - 1).clip(0)
        lines[plane] = nebula + spots(side, where, heights, rng.uniform(1.5, 3, len(where)))
    return continuum, lines


def spectral_cube(seed: int = 0, planes: int = 24, side: int = SIDE) -> Stack:
    continuum, lines = cube_photons(seed, planes, side)
    return expose(continuum + lines, np.random.default_rng([seed, 1]))


def pile_photons(seed: int = 0, planes: int = 16, side: int = SIDE) -> np.ndarray:
    photographs = clean_images("bsd68")
    chosen = np.random.default_rng(seed).permutation(len(photographs))[:planes]
    return 4 + 0.5 * np.stack([photographs[i][:side, :side] for i in chosen])


def unrelated_pile(seed: int = 0, planes: int = 16, side: int = SIDE) -> Stack:
    """A crop of another BSD68 photograph in every plane."""
    return expose(pile_photons(seed, planes, side), np.random.default_rng([seed, 1]))


def textured_still(seed: int = 0, planes: int = 16, side: int = SIDE) -> Stack:
    """Dense tissue that stands still, with detail down to the pixel and no smooth region."""
    rng, shape = np.random.default_rng(seed), (side, side)
    walls = np.exp(-4 * _field(rng, shape, 3) ** 2)
    texture = np.exp(0.3 * _field(rng, shape, 0.8)) * (0.6 + ndimage.gaussian_filter(walls, 0.8))
    return expose(np.broadcast_to(24 * texture, (planes, *shape)), rng)


def fixed_pattern(
    seed: int = 0, planes: int = 16, side: int = SIDE
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`time_lapse` with the same offsets added to every noisy frame; and those offsets."""
    clean, noisy = time_lapse(seed, planes, side)
    pattern = sum(pattern_parts(seed, side).values())
    return clean, (noisy + pattern).astype(np.uint16), pattern


def pattern_parts(seed: int = 0, side: int = SIDE) -> dict[str, np.ndarray]:
    """In whole counts."""
    rng, shape = np.random.default_rng([seed, 2]), (side, side)
    parts = {
        "column pattern": np.broadcast_to(rng.normal(0, 2.5, side), shape),
        "pixel offsets": rng.normal(0, 2.5, shape),
        "hot pixels": (rng.random(shape) < 0.001) * rng.uniform(30, 150, shape),
    }
    return {name: np.rint(part) for name, part in parts.items()}
