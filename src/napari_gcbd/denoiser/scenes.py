"""Procedural clean scenes: what microscopes and telescopes look at."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial import KDTree


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_field(
    rng: Generator, size: int, scale: float, slope: float = 4, stretch: float = 1
) -> NDArray:
    """Unit Gaussian field whose power falls as f^-slope beyond features `scale` pixels wide."""
    fy, fx = fft.fftfreq(size)[:, None], fft.rfftfreq(size)
    angle = rng.uniform(0, np.pi)
    along, across = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    amplitude = (1 + (2 * np.pi * scale) ** 2 * ((along * stretch) ** 2 + across**2)) ** (
        -slope / 4
    )
    field = fft.irfft2(fft.rfft2(rng.standard_normal((size, size))) * amplitude, (size, size))
    return (field - field.mean()) / field.std()


def _grain(rng: Generator, size: int, strength: float = 0.6) -> NDArray:
    """Uneven labelling: a positive texture about one."""
    field = random_field(rng, size, log_uniform(rng, 1, 12), rng.uniform(2, 4))
    return np.exp(rng.uniform(0.05, strength) * field)


def _warped_grid(rng: Generator, size: int, amount: float) -> NDArray:
    scale = rng.uniform(8, 24)
    return np.indices((size, size)) + amount * np.stack(
        [random_field(rng, size, scale, 7) for _ in "yx"]
    )


def _splat(y: NDArray, x: NDArray, weight: NDArray, size: int) -> NDArray:
    """Spread weighted points over their four nearest pixels, wrapping at the edges."""
    top, left = np.floor(y).astype(int), np.floor(x).astype(int)
    image = np.zeros(size * size)
    for row, row_share in ((top, 1 - (y - top)), (top + 1, y - top)):
        for column, share in ((left, 1 - (x - left)), (left + 1, x - left)):
            index = (row % size * size + column % size).ravel()
            image += np.bincount(index, (weight * row_share * share).ravel(), size * size)
    return image.reshape(size, size)


def _curves(rng: Generator, size: int, cover: float, length: int, bend: float) -> NDArray:
    count = max(2, int(cover * size * size / length))
    heading = rng.uniform(0, np.pi) + log_uniform(rng, 0.08, 4) * rng.standard_normal((count, 1))
    turns = ndimage.uniform_filter1d(rng.standard_normal((count, length)), 9) * bend
    angle = heading + turns.cumsum(1)
    y, x = (rng.uniform(0, size, (count, 1)) + f(angle).cumsum(1) for f in (np.sin, np.cos))
    taper = np.sin(np.linspace(0.1, np.pi - 0.1, length)) ** rng.uniform(0, 1)
    return _splat(y, x, taper * rng.lognormal(0, rng.uniform(0.2, 0.9), (count, 1)), size)


def _territory(rng: Generator, size: int) -> NDArray:
    """Where the specimen is: a soft or sharp mask, or the whole field."""
    edge = random_field(rng, size, rng.uniform(12, 40), 5) + rng.uniform(-0.5, 2)
    return 0.5 + 0.5 * np.tanh(edge * log_uniform(rng, 1, 30))


def filaments(rng: Generator, size: int) -> NDArray:
    image = np.zeros((size, size))
    for width in (0, rng.uniform(0, 1), rng.uniform(0.5, 2.5)):
        cover, bend = log_uniform(rng, 0.005, 0.3), log_uniform(rng, 0.003, 0.1)
        strands = _curves(rng, size, cover / (1 + 2 * width), int(rng.integers(30, 160)), bend)
        image += ndimage.gaussian_filter(strands, width) * (1 + 2 * width) * rng.uniform(0.2, 1)
    body = image.mean() * rng.uniform(0, 2) * _grain(rng, size)
    return (image * _grain(rng, size, 0.4) + body) * _territory(rng, size)


def tubules(rng: Generator, size: int) -> NDArray:
    length, width = int(rng.integers(6, 50)), rng.uniform(0.6, 2)
    strands = _curves(rng, size, log_uniform(rng, 0.01, 0.1), length, rng.uniform(0.1, 0.4))
    tubes = np.tanh(ndimage.gaussian_filter(strands, width) * width * log_uniform(rng, 1, 8))
    return (tubes + log_uniform(rng, 0.01, 0.3)) * _grain(rng, size) * _territory(rng, size)


def spots(rng: Generator, size: int) -> NDArray:
    image = np.zeros((size, size))
    for width in (rng.uniform(0, 1), rng.uniform(0.5, 3.5)):
        count = int(log_uniform(rng, 2e-4, 0.03) * size * size / (1 + width**2)) + 1
        y, x = rng.uniform(0, size, (2, count))
        points = _splat(y, x, rng.lognormal(0, 0.6, count), size)
        image += ndimage.gaussian_filter(points, width) * (1 + width**2)
    return image


def cells(rng: Generator, size: int) -> NDArray:
    radius = log_uniform(rng, 5, 45)
    count = int(rng.uniform(0.05, 0.3) * (size / radius) ** 2) + 1
    grid = _warped_grid(rng, size, radius * rng.uniform(0.03, 0.25)).reshape(2, -1).T
    distance, nearest = KDTree(rng.uniform(0, size, (count, 2))).query(grid)
    depth = (radius * rng.uniform(0.6, 1.1, count)[nearest] - distance).reshape(size, size)
    inside = 0.5 + 0.5 * np.tanh(depth / log_uniform(rng, 0.4, 3))
    rim = np.exp(-((depth / 1.5) ** 2)) * rng.choice([0, 0, rng.uniform(0, 2)])
    foci = spots(rng, size)
    content = _grain(rng, size, 0.45) + rng.uniform(0, 1.5) * foci / foci.max()
    return (inside + rim) * content * rng.lognormal(0, 0.3, count)[nearest].reshape(size, size)


def membranes(rng: Generator, size: int) -> NDArray:
    spacing = log_uniform(rng, 10, 50)
    count = int((size / spacing) ** 2) + 3
    grid = _warped_grid(rng, size, spacing * rng.uniform(0.02, 0.15)).reshape(2, -1).T
    distance, nearest = KDTree(rng.uniform(0, size, (count, 2))).query(grid, 2)
    gap = distance[:, 1] - distance[:, 0]
    walls = 1 / (1 + (gap / rng.uniform(1, 5)) ** 2)
    filling = rng.uniform(0, log_uniform(rng, 0.03, 1), count)[nearest[:, 0]]
    return (walls + filling).reshape(size, size) * _grain(rng, size) * _territory(rng, size)


def fibres(rng: Generator, size: int) -> NDArray:
    field = random_field(
        rng, size, log_uniform(rng, 0.7, 5), rng.uniform(2.5, 4), log_uniform(rng, 3, 30)
    )
    bent = ndimage.map_coordinates(field, _warped_grid(rng, size, rng.uniform(0, 7)), mode="mirror")
    return np.exp(rng.uniform(0.2, 0.8) * bent) * _grain(rng, size, 0.4) * _territory(rng, size)


def nebula(rng: Generator, size: int) -> NDArray:
    field = random_field(
        rng, size, log_uniform(rng, 3, 60), rng.uniform(2.2, 4), log_uniform(rng, 1, 2)
    )
    return np.exp(rng.uniform(0.2, 1.2) * field)


def speckle(rng: Generator, size: int) -> NDArray:
    """Dense tissue: even texture from edge to edge, which is easily taken for noise."""
    field = ndimage.gaussian_filter(
        rng.standard_normal((size, size)), rng.uniform(0.7, 3), mode="wrap"
    )
    return np.exp(rng.uniform(0.1, 0.8) * field / field.std())


def rulings(rng: Generator, size: int) -> NDArray:
    """Straight thin lines, along the pixel grid or not: gratings, spectra and trails."""
    angle = rng.choice([0, rng.uniform(0, np.pi)])
    y, x = np.indices((size, size))
    profile = (rng.random(4 * size) < log_uniform(rng, 0.01, 0.15)) * rng.lognormal(
        0, 0.3, 4 * size
    )
    profile[2 * size + size // 3] = 1
    across = x * np.cos(angle) + y * np.sin(angle) + 2 * size
    return (np.interp(across, np.arange(4 * size), profile) + 0.02) * _grain(rng, size, 0.2)


def galaxies(rng: Generator, size: int) -> NDArray:
    image = np.zeros((size, size))
    y, x = np.indices((size, size))
    for _ in range(rng.integers(1, 8)):
        offset = (x - rng.uniform(0, size) + 1j * (y - rng.uniform(0, size))) * 1j ** rng.uniform(
            0, 2
        )
        offset = offset.real + 1j * offset.imag * rng.uniform(1, 4)
        radius = np.abs(offset) / log_uniform(rng, 1.5, 25) + 0.05
        arms = np.cos(2 * np.angle(offset) + rng.uniform(-7, 7) * np.log(radius)) * np.tanh(radius)
        light = np.exp(-(radius ** rng.uniform(0.5, 1.2))) * (1 + rng.uniform(0, 0.9) * arms)
        image += light * rng.lognormal(0, 0.7)
    return image * _grain(rng, size, 0.3)


def deep_field(rng: Generator, size: int) -> NDArray:
    """Many small inclined discs, among stars."""
    image = np.zeros((size, size))
    for axis in rng.uniform(0, np.pi, 5):
        count = int(log_uniform(rng, 1e-4, 1e-3) * size * size) + 1
        along = rng.laplace(0, 1, (count, 200)) * rng.uniform(0.7, 3, (count, 1))
        across = rng.laplace(0, 1, (count, 200)) * rng.uniform(0.2, 0.9, (count, 1))
        place = (along + 1j * across) * np.exp(1j * (axis + rng.normal(0, 0.3, (count, 1))))
        y, x = rng.uniform(0, size, (2, count, 1))
        image += _splat(y + place.imag, x + place.real, rng.lognormal(0, 1, (count, 1)), size)
    stars = spots(rng, size)
    return image / image.max() + rng.uniform(0, 0.5) * stars / stars.max()


def trails(rng: Generator, size: int) -> NDArray:
    """A few satellites' trails or tidal tails, on an empty sky."""
    bend = rng.choice([0, log_uniform(rng, 0.002, 0.03)])
    lines = _curves(rng, size, log_uniform(rng, 0.005, 0.03), int(rng.integers(60, 240)), bend)
    return ndimage.gaussian_filter(lines, rng.uniform(0, 1.5))


def lattice(rng: Generator, size: int) -> NDArray:
    """Stripes, or a square or hexagonal lattice: sarcomeres, diatoms and columns of atoms."""
    y, x = _warped_grid(rng, size, rng.choice([0, rng.uniform(0, 1.5)]))
    period, heading = log_uniform(rng, 3.5, 20), rng.uniform(0, np.pi)
    count = rng.integers(1, 4)
    waves = sum(
        np.cos(2 * np.pi / period * (x * np.cos(angle) + y * np.sin(angle)))
        for angle in heading + np.pi * np.arange(count) / count
    )
    sharpness = rng.uniform(0.2, 1.5) / count**0.5
    return np.exp(sharpness * waves) * _grain(rng, size, 0.2) * _territory(rng, size)


def small_cells(rng: Generator, size: int) -> NDArray:
    """Bright, and so small that no block lies flat on one."""
    radius = log_uniform(rng, 2, 8)
    count = int(log_uniform(rng, 0.01, 0.15) * (size / radius) ** 2) + 1
    grid = _warped_grid(rng, size, radius * rng.uniform(0, 0.3)).reshape(2, -1).T
    distance, nearest = KDTree(rng.uniform(0, size, (count, 2))).query(grid)
    inside = distance < radius * rng.uniform(0.5, 1.2, count)[nearest]
    image = inside * rng.lognormal(0, 0.4, count)[nearest]
    return image.reshape(size, size) * _grain(rng, size, 0.25)


_KINDS: tuple[Callable[[Generator, int], NDArray], ...] = (
    *(filaments, filaments, filaments, tubules, tubules, cells, cells, cells),
    *(filaments, cells, membranes, fibres, fibres, spots, nebula, galaxies, speckle, rulings),
    *(deep_field, trails, lattice, small_cells, spots),
)


def through_optics(rng: Generator, image: NDArray, blur: float) -> NDArray:
    """Blur, add out-of-focus haze, and scale so that nearly all pixels lie in 0..1."""
    haze = ndimage.gaussian_filter(image, blur * rng.uniform(2.5, 7))
    image = ndimage.gaussian_filter(image, blur) + log_uniform(rng, 0.03, 2) * haze
    return (image / max(np.quantile(image, 0.995), 0.05 * image.max())).astype(np.float32)


def random_scene(rng: Generator, size: int) -> NDArray:
    """A non-negative scene of one kind, or two laid over each other."""
    image = np.zeros((size, size))
    for weight in (1, log_uniform(rng, 0.1, 1))[: 1 + (rng.random() < 0.35)]:
        layer = _KINDS[rng.integers(len(_KINDS))](rng, size)
        image += weight * layer / (layer.std() + 1e-9)
    undersampled = rng.random() < 0.15
    return through_optics(rng, image, 0.3 if undersampled else log_uniform(rng, 0.55, 2.4))


def coloured_scene(rng: Generator, size: int, samples: int) -> NDArray:
    """A scene as (samples, size, size); in colour, two stains of random hues."""
    stains = np.stack([random_scene(rng, size) for _ in range(min(samples, 2))])
    colours = rng.uniform(0.1, 1, (samples, len(stains))) ** 2
    return np.tensordot(colours / colours.sum(1).max(), stains, 1).astype(np.float32)
