"""Procedural volumes, as a microscope's optical sections show them."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree

from napari_gcbd.denoiser.scenes import log_uniform

DEPTH, SIDE = 16, 80
_SHAPE = (2 * DEPTH + 8, SIDE, SIDE)  # two slices for each plane, and a margin for the blur


def _field(rng: Generator, step: float, size: float) -> np.ndarray:
    """Of unit variance, with features `size` pixels across. Slices are `step` pixels apart."""
    field = rng.standard_normal(_SHAPE, "f4")
    for axis, width in enumerate((size / step, size, size)):
        matrix = ndimage.gaussian_filter1d(np.eye(_SHAPE[axis], dtype="f4"), width, mode="wrap")
        field = np.moveaxis(np.moveaxis(field, axis, -1) @ matrix, -1, axis)
    return (field - field.mean()) / field.std()


def _grain(rng: Generator, step: float, strength: float = 0.5) -> np.ndarray:
    fine, coarse = (_field(rng, step, log_uniform(rng, *sizes)) for sizes in ((0.7, 3), (3, 12)))
    return np.exp(rng.uniform(0.03, strength) * fine + rng.uniform(0, strength) * coarse)


def _nearest(rng: Generator, step: float, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Each voxel's distances to its two nearest cells, and a random number for the nearer."""
    sides = np.multiply(_SHAPE, (step, 1, 1))
    places = np.indices(_SHAPE, "f4") * np.float32([step, 1, 1])[:, None, None, None]
    warp = spacing * rng.uniform(0.01, 0.1)
    places += warp * np.stack([_field(rng, step, spacing * 0.4) for _ in "zyx"])
    count = int(np.prod(sides / spacing + 1)) + 2
    seeds = rng.uniform(-spacing / 2, sides + spacing / 2, (count, 3))
    distance, nearest = KDTree(seeds).query(np.moveaxis(places, 0, -1), 2)
    return np.moveaxis(distance, -1, 0), rng.random(count)[nearest[..., 0]]


def walls(rng: Generator, step: float) -> np.ndarray:
    (first, second), own = _nearest(rng, step, log_uniform(rng, 11, 45))
    sheet = np.exp(-(((second - first) / (max(step, 1) * rng.uniform(0.9, 2.5))) ** 2))
    return (sheet + log_uniform(rng, 0.01, 0.4) * (0.3 + own)) * _grain(rng, step, 0.35)


def bodies(rng: Generator, step: float) -> np.ndarray:
    spacing = log_uniform(rng, 10, 50)
    (first, second), own = _nearest(rng, step, spacing)
    depth = np.minimum(spacing * rng.uniform(0.25, 0.6) * (0.8 + 0.4 * own) - first, second - first)
    inside = 0.5 + 0.5 * np.tanh((depth - 0.5) / log_uniform(rng, 0.4, 2))
    rim = np.exp(-((depth / 1.5) ** 2)) * rng.choice([0, 0, rng.uniform(0, 1.5)])
    return (inside + rim) * (0.4 + own * 7 % 1) * _grain(rng, step)


def tubes(rng: Generator, step: float) -> np.ndarray:
    """Where two winding sheets cross."""
    size, thin = log_uniform(rng, 2.5, 10), max(step / 2, log_uniform(rng, 0.5, 2))
    off = sum((_field(rng, step, size) - rng.uniform(0, 1.2)) ** 2 for _ in range(2))
    return np.exp(-(off * (size / thin) ** 2).clip(max=30)) * _grain(rng, step)


def spots(rng: Generator, step: float) -> np.ndarray:
    points = (rng.random(_SHAPE) < step * log_uniform(rng, 5e-5, 5e-3)) * _grain(rng, step, 0.8)
    return ndimage.gaussian_filter(points, rng.uniform(0, 1.5) / np.array([step, 1, 1]))


def filaments(rng: Generator, step: float) -> np.ndarray:
    """Thinner than the optics resolve, and straight or curled. Flat cells keep them level."""
    sides, count = np.multiply(_SHAPE, (step, 1, 1)), int(step * log_uniform(rng, 4, 60)) + 2
    aims = rng.standard_normal((count, 1, 3))
    aims /= np.linalg.norm(aims, axis=2, keepdims=True)
    aims = aims + log_uniform(rng, 0.004, 0.06) * rng.standard_normal((count, 800, 3)).cumsum(1)
    aims[..., 0] *= min(1, log_uniform(rng, 0.2, 2))
    paths = 0.15 * (aims / np.linalg.norm(aims, axis=2, keepdims=True)).cumsum(1)
    paths += rng.uniform(0, sides, (count, 1, 3)) - paths[:, 400:401]
    labelled = np.abs(np.arange(800) - 400) < rng.uniform(40, 600, (count, 1))
    weights = labelled * rng.lognormal(0, rng.uniform(0, 0.7), (count, 1))
    points = paths.reshape(-1, 3) + rng.normal(0, 0.3, (weights.size, 3))
    drawn = np.histogramdd(points, _SHAPE, [(0, n) for n in sides], weights=weights.ravel())[0]
    return drawn.astype("f4") * _grain(rng, step, 0.3)


def grain(rng: Generator, step: float) -> np.ndarray:
    return _grain(rng, step, 0.8)


_KINDS = (*[walls, bodies, filaments] * 3, tubes, spots, grain, grain)


def random_volume(rng: Generator) -> np.ndarray:
    """(planes, height, width), nearly all in 0..1. The optics blur further along the axis."""
    step = log_uniform(rng, 0.17, 2)
    volume = np.zeros(_SHAPE, "f4")
    for weight in (1, log_uniform(rng, 0.1, 1))[: 1 + (rng.random() < 0.4)]:
        layer = _KINDS[rng.integers(len(_KINDS))](rng, step)
        volume += weight * layer / (layer.std() + 1e-9)
    blur = log_uniform(rng, 0.5, 1.8) * np.array([log_uniform(rng, 1, 3.5) / step, 1, 1])
    haze = ndimage.gaussian_filter(volume, blur * rng.uniform(2, 4), truncate=2.5)
    volume = (ndimage.gaussian_filter(volume, blur) + log_uniform(rng, 0.02, 1.5) * haze)[4:-4:2]
    return volume / max(np.quantile(volume, 0.995), 0.05 * volume.max(), 1e-9)
