"""Fields of like sources at a known matched-filter S/N, and what is measured on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

FWHM = 2.355  # of a Gaussian, in sigmas
SKY = 100.0

Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the distances along and across


class Source(NamedTuple):
    shape: Shape
    along: float  # the Gaussian widths of its measuring window
    across: float
    cell: int = 40  # the side of the square that each stands in


def star(fwhm: float) -> Source:
    width = fwhm / FWHM
    cell = max(32, 8 * round(1.5 * width))
    return Source(lambda u, v: np.exp(-(u**2 + v**2) / (2 * width**2)), width, width, cell)


def small_cell(radius: float) -> Source:
    def shape(u, v):
        return 1 / (1 + np.exp(2 * (np.hypot(u, v) - radius)))

    return Source(shape, 0.6 * radius, 0.6 * radius, max(40, 8 * round(radius)))


def galaxy(scale: float, ratio: float = 0.4) -> Source:
    """An inclined exponential disc, with a core as seeing would give it."""

    def shape(u, v):
        return np.exp(-np.sqrt(0.3 + (u**2 + (v / ratio) ** 2) / scale**2))

    return Source(shape, 1.3 * scale, 1.3 * scale, max(40, 8 * round(1.7 * scale)))


def trail(length: float, fwhm: float, radius: float = np.inf) -> Source:
    """A line, or an arc of this radius."""
    width = fwhm / FWHM

    def shape(u, v):
        return np.exp(-((v - u**2 / (2 * radius)) ** 2) / (2 * width**2) - (2 * u / length) ** 12)

    return Source(shape, length, width, 8 * round(length / 8 + 3))


class Field:
    """One source in each cell of a grid, at a random place and angle."""

    def __init__(self, source: Source, rng: np.random.Generator, side: int = 512) -> None:
        self.source, self.count = source, side // source.cell
        cell, sources = source.cell, self.count**2
        centre = cell / 2 + rng.uniform(-4, 4, (2, sources, 1, 1))
        y, x = np.indices((cell, cell))[:, None] - centre
        angle = rng.uniform(0, np.pi, (sources, 1, 1))
        self.u, self.v = (x * np.cos(a) + y * np.sin(a) for a in (angle, angle + np.pi / 2))
        self.profiles = source.shape(self.u, self.v)

    def joined(self, cells: np.ndarray) -> np.ndarray:
        count, cell = self.count, self.source.cell
        return cells.reshape(count, count, cell, cell).swapaxes(1, 2).reshape(count * cell, -1)

    def cut(self, image: np.ndarray) -> np.ndarray:
        count, cell = self.count, self.source.cell
        return image.reshape(count, cell, count, cell).swapaxes(1, 2).reshape(-1, cell, cell)

    def light(self, snr: float, sigma: float = 1.0, blur: float = 0.0) -> np.ndarray:
        """Against noise of this sigma, which was white before a blur of this width."""
        power = (self.profiles**2).sum((1, 2), keepdims=True)
        filtered = ndimage.gaussian_filter(self.profiles, blur, axes=(1, 2))
        spread = sigma * np.sqrt((filtered**2).sum((1, 2), keepdims=True))
        return self.joined(self.profiles * snr * spread / power)

    def measure(self, light: np.ndarray) -> dict[str, float]:
        """Means over the sources, in an image less its background."""
        cells, (_, along, across, _), u, v = self.cut(light), self.source, self.u, self.v
        height = np.sum(cells * self.profiles)
        if along > 5 * across:  # a trail: its shape is the window, and only its width counts
            near = self.profiles > 0.04
            distance = -np.log(self.profiles.clip(1e-9))
            flux = np.sum(cells * near)
            width = np.sqrt(np.sum(cells * self.profiles**0.5 * distance) / height)
            return {"flux": flux, "height": height, "width": width}
        squared = u**2 + v**2
        windowed = cells * np.exp(-squared / (2 * (1.2 * along) ** 2))
        size = np.sum(windowed * squared)
        return {
            "flux": np.sum(cells * (squared <= max(2.0, 3 * along) ** 2)),
            "height": height,
            "width": np.sqrt(size / windowed.sum()),
            "ellipticity": np.sum(windowed * (u**2 - v**2)) / size,
        }
