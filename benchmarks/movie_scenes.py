"""Movies and a volume with few photons, each beside its truth. In photons."""

from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import tifffile
from data import BLURS, FOLDER
from scipy import ndimage, signal

DURATIONS = (0, 0.5, 0.75, 1, 1.5, 2, 3, 5, 8, 12, 20)  # frames


class Movie(NamedTuple):
    noisy: np.ndarray
    truth: np.ndarray
    axes: str = "TYX"
    floor: float = 0.0  # the variance of the truth's own noise

    def gain(self, result: np.ndarray) -> float:
        """In dB."""
        before, after = (np.mean((a - self.truth) ** 2) - self.floor for a in (self.noisy, result))
        return float(10 * np.log10(before / after))

    def best_blur(self) -> np.ndarray:
        """The Gaussian blur in space and time that is nearest to the truth."""
        noisy = np.float32(self.noisy)
        planes = (ndimage.gaussian_filter(noisy, (0, width, width)) for width in BLURS[1:10])
        blurs = (ndimage.gaussian_filter(p, (width, 0, 0)) for p in planes for width in DURATIONS)
        return max(blurs, key=self.gain)


def exposed(truth: np.ndarray, rng: np.random.Generator, axes: str = "TYX") -> Movie:
    return Movie(np.float32(rng.poisson(truth)), truth, axes)


def bleaching(frames: int) -> np.ndarray:
    return np.linspace(1, 0.85, frames)[:, None, None]


def still(seed: int = 1, shake: float = 0.0, frames: int = 50, side: int = 128) -> Movie:
    """Actin. `shake` is each step of a random walk, in pixels."""
    rng = np.random.default_rng(seed)
    field = iio.imread(FOLDER / "pairs/fmd/reference/Confocal_BPAE_G_1.png") / 12 + 0.2
    path = np.cumsum(rng.normal(0, shake, (frames, 2)), axis=0)
    rows, columns = np.indices((side, side)) + 200
    movie = [ndimage.map_coordinates(field, [rows - y, columns - x], order=1) for y, x in path]
    return exposed(np.stack(movie) * bleaching(frames), rng)


def calcium(seed: int = 1, frames: int = 400, side: int = 96) -> tuple[Movie, np.ndarray]:
    """Rings that fire, on a textured background that swells; and each cell's pixels."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((side, side))

    def texture(width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(side, side)), width)
        return field / field.std()

    swell = 1 + 0.5 * ndimage.gaussian_filter1d(rng.normal(size=frames), 8)
    movie = (0.6 + 0.1 * texture(6) + 0.08 * texture(1)).clip(0.1) * swell[:, None, None]
    cells = []
    for row, column in rng.uniform(6, side - 6, (22, 2)):
        radius = np.hypot(y - row, x - column) / rng.uniform(3.5, 5.5)
        ring = (radius < 1) * (1 - 0.6 * (radius < 0.55)) * (1 + 0.2 * texture(1))
        spikes = (rng.random(frames) < 0.02) * rng.uniform(0.5, 2, frames)
        trace = rng.uniform(0.5, 1.5) * (1 + signal.lfilter([1], [1, -0.9], spikes))
        movie = movie + ndimage.gaussian_filter(ring, 0.8) * trace[:, None, None]
        cells.append(radius < 1)
    return exposed(movie, rng), np.array(cells)


def split_confocal() -> Movie:
    """Each photon goes to the input or to the truth, which is then as noisy."""
    counts = tifffile.imread(FOLDER / "pairs/confocal_counts/stack/cell_1.tif")
    half = np.random.default_rng(1).binomial(counts, 0.5)
    other = counts - half
    return Movie(np.float32(half), other, floor=float(np.mean((half - other) ** 2) / 2))


def nuclei() -> Movie:
    """A nearly clean volume, scaled to run from 1 to 13 photons."""
    volume = tifffile.imread(FOLDER / "unpaired/volume/cells3d_nuclei_ZYX.tif").astype(float)
    truth = 1 + 12 * (volume - volume.min()) / np.ptp(volume)
    return exposed(truth, np.random.default_rng(0), "ZYX")
