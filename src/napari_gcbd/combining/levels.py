"""A frame's noise, and its transparency and sky against the first frame's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.combining.stars import patches

_SAMPLED = 2**18  # pixels
_APERTURE, _ANNULUS = 8, 12  # radii that hold a star's light in any seeing
_AGREE = 0.3  # the quartiles' distance over the median. Blinking molecules say nothing of clouds
_FEWEST = 5


class Noise(NamedTuple):
    sigma: float
    step: float  # between pixels that differ: about σ, or one photon where photons are few


class Level(NamedTuple):
    """Of one band of a frame, which shows `gain` times the light of the first, plus `sky`."""

    noise: Noise
    gain: float = 1.0
    sky: float = 0.0


def noise_of(image: NDArray) -> Noise:
    """From 2×2 differences, which a smooth specimen does not reach. Rays are left out."""
    rows = np.arange(0, len(image) - 1, 1 + image.size // _SAMPLED)
    steps = abs(np.diff(image[rows + 1].astype(float) - image[rows])).ravel()
    if not (steps > 0).any():
        return Noise(0, 0)
    typical = float(np.median(steps[steps > 0]))
    sigma = typical * np.sqrt(np.mean((steps[steps < 6 * typical] / typical) ** 2)) / 2
    return Noise(float(sigma), max(float(sigma), typical * float(np.mean(steps == 0)) ** 0.5))


def fluxes(image: NDArray, stars: NDArray) -> NDArray:
    """NaN where a star's surroundings are not whole."""
    values, at = patches(image, stars, _ANNULUS)
    radius = abs(at - np.round(stars)[:, None, None])
    inside, around = radius <= _APERTURE, (radius > _APERTURE) & (radius <= _ANNULUS)
    if not len(stars):
        return np.empty(0)
    sky = np.median(values[around].reshape(len(stars), -1), axis=1)
    return (values[inside].reshape(len(stars), -1) - sky[:, None]).sum(1)


def skies(image: NDArray, places: NDArray) -> NDArray:
    return patches(image, places, 3)[0].mean((1, 2))


def transparency(first: NDArray, other: NDArray) -> float:
    """The ratio of two frames' `fluxes`, where the brighter stars agree that it is not 1."""
    usable = (first > 0) & np.isfinite(other)
    ratios = other[usable] / first[usable]
    ratios = ratios[: max(len(ratios) // 3, 2 * _FEWEST)]
    if len(ratios) < _FEWEST:
        return 1.0
    low, ratio, high = np.quantile(ratios, (0.25, 0.5, 0.75))
    is_sure = abs(ratio - 1) > 2 * (high - low) / np.sqrt(len(ratios))
    return float(ratio) if is_sure and high - low < _AGREE * ratio else 1.0


def median_of(values: NDArray) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else 0.0
