"""A frame's noise, and its transparency and sky against the first frame's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.combining.places import grid, patches

_SAMPLED = 2**18  # pixels
_APERTURE, _ANNULUS = 8, 12  # radii that hold a star's light in any seeing
_ALIKE = 0.9  # a correlation
_AGREE = 0.15  # the quartiles' distance over the median. Blinking molecules say nothing of clouds
_FEWEST = 5


class Noise(NamedTuple):
    sigma: float
    step: float  # between pixels that differ: about σ, or one photon where photons are few


class Level(NamedTuple):
    """Of one band of a frame, which shows `gain` times the light of the first, plus `sky`."""

    noise: Noise
    gain: float = 1.0
    sky: float = 0.0


class Light(NamedTuple):
    """Of a band, with NaN where bad pixels or the edge are near."""

    fluxes: NDArray  # of the first frame's stars
    means: NDArray  # of small squares all over it


def noise_of(image: NDArray) -> Noise:
    """From 2×2 differences, which a smooth specimen does not reach. Rays are left out."""
    rows = np.arange(0, len(image) - 1, 1 + image.size // _SAMPLED)
    steps = abs(np.diff(image[rows + 1].astype(float) - image[rows])).ravel()
    if not (steps > 0).any():
        return Noise(0, 0)
    typical = float(np.median(steps[steps > 0]))
    sigma = typical * np.sqrt(np.mean((steps[steps < 6 * typical] / typical) ** 2)) / 2
    return Noise(float(sigma), max(float(sigma), typical * float(np.mean(steps == 0)) ** 0.5))


def light_at(image: NDArray, stars: NDArray, places: NDArray) -> Light:
    values, _ = patches(image, stars, _ANNULUS)
    radius = abs(grid(*values.shape[1:]) - _ANNULUS * (1 + 1j))
    sky = np.median(values[:, (radius > _APERTURE) & (radius <= _ANNULUS)], axis=1, keepdims=True)
    fluxes = (values[:, radius <= _APERTURE] - sky).sum(1)
    return Light(fluxes, patches(image, places, _APERTURE)[0].mean((1, 2)))


def gain_and_sky(first: Light, other: Light) -> tuple[float, float]:
    gain = _by_stars(first.fluxes, other.fluxes) or _by_contrast(first.means, other.means) or 1.0
    return gain, median_of(other.means - gain * first.means)


def _by_stars(first: NDArray, other: NDArray) -> float | None:
    """None unless the brighter ones agree."""
    usable = (first > 0) & np.isfinite(other)
    ratios = other[usable] / first[usable]
    ratios = ratios[: max(len(ratios) // 3, 2 * _FEWEST)]
    if len(ratios) < _FEWEST:
        return None
    low, ratio, high = np.quantile(ratios, (0.25, 0.5, 0.75))
    if not high - low < _AGREE * ratio:
        return None
    return float(ratio) if abs(ratio - 1) > 3 * (high - low) / np.sqrt(len(ratios)) else 1.0


def _by_contrast(first: NDArray, other: NDArray) -> float | None:
    """From place to place, which a gradient of the sky does not reach. None if noise leads."""
    steps = np.diff([first, other], 2)
    steps = steps[:, np.isfinite(steps).all(0)]
    here, there = np.linalg.norm(steps, axis=1)
    if not steps[0] @ steps[1] > _ALIKE * here * there:
        return None
    shares = (steps[1] / there) ** 2 - (steps[0] / here) ** 2
    error = np.linalg.norm(shares)  # twice the standard error, since the squares may overlap
    return float(there / here) if abs(np.log(there / here)) > 3 * error else None


def median_of(values: NDArray) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else 0.0
