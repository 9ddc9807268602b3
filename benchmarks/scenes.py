"""Simulated images whose noise is hard to read. Each comes with its truth."""

import numpy as np
from data import pairs
from scipy import ndimage


def specimen(name: str = "Confocal_BPAE_G_1", side: int = 384) -> np.ndarray:
    """A real reference, from 0 to 255."""
    return next(pairs("fmd", f"{name}.png")).reference[:side, :side].astype(float)


def star_field(rng, side: int = 256, peak: float = 50) -> np.ndarray:
    points = np.zeros((side, side))
    rows, columns = rng.integers(side, size=(2, side**2 // 1000))
    points[rows, columns] = rng.lognormal(0, 0.5, len(rows))
    return ndimage.gaussian_filter(points, 1.3) * 2 * np.pi * 1.3**2 * peak


def small_cells(rng, side: int = 192):
    """Three photons, with cells of up to 33."""
    y, x = np.indices((side, side))
    discs = [
        rng.uniform(0.4, 1) * (np.hypot(y - row, x - column) < rng.uniform(3, 7))
        for row, column in rng.uniform(0, side, (36, 2))
    ]
    truth = 3 + 30 * ndimage.gaussian_filter(np.max(discs, axis=0), 1)
    return 1.0 * rng.poisson(truth), truth


# Each gives a truth, and a factor on the noise's variance at each place.


def quadrant(rng):
    factor = np.ones((256, 256))
    factor[:128, 128:] = 4
    return 25 + star_field(rng), factor


def vignette(rng):
    truth = specimen() / 6 + 2
    y, x = np.indices(truth.shape) / len(truth) * 2 - 1
    return truth, (1 + 1.5 * (x * x + y * y)) ** 2 / 4


def subtracted_haze(rng):
    truth = specimen("Confocal_MICE_1") / 5 + 3
    haze = ndimage.gaussian_filter(rng.standard_normal(truth.shape), 30)
    return truth, 1 + 15 * np.exp(haze / haze.std()) / truth


def unequal_tiles(rng):
    exposures = rng.permutation(np.geomspace(0.3, 3, 9)).reshape(3, 3)
    return specimen("TwoPhoton_MICE_1") / 5 + 3, np.kron(1 / exposures, np.ones((128, 128)))


def shallow_rim(rng):
    y, x = np.abs(np.indices((320, 320)) - 160)
    depth = np.digitize(np.maximum(y, x + y / 8), (100, 120, 140))
    return 25 + star_field(rng, 320), 2.0**depth


def exposed(rng, truth: np.ndarray, factor: np.ndarray | float, drizzled: bool = False):
    """Shot noise with this factor on its variance. Drizzling shares each pixel with the next."""
    noisy = rng.poisson(truth / factor) * factor
    if not drizzled:
        return noisy, truth
    return tuple(ndimage.shift(image, 0.3, order=1, mode="nearest") for image in (noisy, truth))


def radio_map(rng, side: int = 320):
    """Noise with the shape of the beam."""
    beam = 1.6, 1.2
    noise = ndimage.gaussian_filter(rng.standard_normal((side, side)), beam)
    sources = (rng.random((side, side)) < 0.0008) * rng.lognormal(2, 1, (side, side))
    truth = ndimage.gaussian_filter(sources, beam) * 2 * np.pi * np.prod(beam)
    return truth + noise / noise.std(), truth
