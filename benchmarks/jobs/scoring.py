"""What every job gives, and what their scenes share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

Denoise = Callable[[np.ndarray, str], np.ndarray]  # of an image and its axes


class Score(NamedTuple):
    """One measure of one case: on the input, after the best plain filter, and on our result."""

    case: str
    measure: str
    raw: float
    plain: float
    ours: float
    met: bool | None = None  # none if it has no target
    form: str = ".2f"


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=shape), width, mode="wrap")
    return field / field.std()


def lattice(rng: np.random.Generator, side: int, spacing: float, jitter: float) -> np.ndarray:
    """(places, 2): a square grid, each place moved by up to `jitter`."""
    line = np.arange(spacing / 2, side - spacing / 4, spacing)
    places = np.stack(np.meshgrid(line, line), -1).reshape(-1, 2)
    return places + rng.uniform(-jitter, jitter, places.shape)


def gaussians(side: int, places: np.ndarray, heights: np.ndarray | float, width: float):
    y, x = np.exp(-0.5 * ((np.arange(side) - places.T[..., None]) / width) ** 2)
    return (y.T * heights) @ x


def exposed(rng: np.random.Generator, photons: np.ndarray, read: float = 0.0) -> np.ndarray:
    """In photons. `read` is the camera's own noise."""
    return np.float32(rng.poisson(photons) + rng.normal(0, read, photons.shape))


def slope(found: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sum(found * truth) / np.sum(truth**2))
