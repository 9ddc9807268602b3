"""The measured description of a noise: its units, its curves against level and its spectrum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.curve import Curve, fit_curve

_ROW, _COLUMN = np.indices((bands.SIZE, bands.SIZE))
RADIUS = np.hypot(_ROW, _COLUMN)
# Blocks are chosen on one half of the coefficients and measured on the other: choosing the
# quietest on the coefficients that are measured would underestimate the noise.
CHOOSE = (_ROW + _COLUMN) % 2 == 1
# Row and column 0 hold banding, and every straight line in the scene that follows the pixel grid.
OFF_AXIS = (_ROW > 0) & (_COLUMN > 0)
MEASURE = ~CHOOSE & OFF_AXIS


@dataclass(frozen=True)
class Units:
    """Working units, (value − offset) / scale, in which nothing depends on gain or offset."""

    offset: NDArray  # one for each sample
    scale: NDArray

    def convert(self, values: NDArray) -> NDArray:
        return (values - self.offset[:, None, None]) / self.scale[:, None, None]


@dataclass(frozen=True)
class Profile:
    """A noise in working units, for one channel or for R, G and B together."""

    units: Units
    curves: tuple[Curve, ...]  # one for each sample
    spectrum: NDArray  # (samples, 16, 16) DCT power of noise / sigma, in opponent colours
    sparse: bool  # the image is mostly single photons on zero

    def sigma(self, level: NDArray) -> NDArray:
        """Standard deviation for levels of shape (n, samples, ...)."""
        return np.stack([c.sigma(level[:, s]) for s, c in enumerate(self.curves)], 1, dtype="f4")

    def slope(self, level: NDArray) -> NDArray:
        return np.stack([c.slope(level[:, s]) for s, c in enumerate(self.curves)], 1, dtype="f4")


def to_opponent(blocks: NDArray) -> NDArray:
    return np.einsum("os,nsyx->noyx", bands.opponent_basis(blocks.shape[1]).astype("f4"), blocks)


def from_opponent(blocks: NDArray) -> NDArray:
    return np.einsum("os,noyx->nsyx", bands.opponent_basis(blocks.shape[1]).astype("f4"), blocks)


def smooth_spectrum(power: NDArray) -> NDArray:
    """Mean of (n, 16, 16) block powers, keeping only the detail that n blocks can support."""
    mean = power.mean(0, dtype=np.float64)
    mean[0, 0] = np.sqrt(mean[0, 1] * mean[1, 0])  # blocks have lost their own mean
    log = np.log(mean + 1e-6 * mean.mean() + 1e-30)
    once = ndimage.gaussian_filter(log, 1.5, mode="nearest")
    smooth = once + ndimage.gaussian_filter(log - once, 1.5, mode="nearest")
    detail, chance = log - smooth, 2 * np.sqrt(3 / len(power))
    spectrum = np.exp(smooth + detail * np.clip(1 - chance**2 / (detail**2 + 1e-12), 0, 1))
    return spectrum * mean.sum() / spectrum.sum() + 1e-30


def high_frequency_variance(power: NDArray, spectrum: NDArray, where: NDArray) -> NDArray:
    """Each block's noise variance, from the finest detail at which the noise still has power."""
    return _weighted(power, spectrum, where * RADIUS**4 * np.minimum(spectrum, 1) ** 2)


def _weighted(power: NDArray, spectrum: NDArray, weight: NDArray) -> NDArray:
    return bands.weighted_sums(power, weight / spectrum / weight.sum())


def _curve(power: NDArray, level: NDArray, pure: NDArray) -> Curve:
    rough = high_frequency_variance(power[pure], np.ones_like(RADIUS), CHOOSE | MEASURE)
    total = power[pure].sum((1, 2)) / 255
    # A cosmic ray is flat in frequency, and must not whiten the shape.
    steady = np.sqrt(np.maximum(rough, np.median(rough)) * np.maximum(total, np.median(total)))
    shape = smooth_spectrum(power[pure] / (steady[:, None, None] + 1e-30))
    shape /= shape.mean()
    variance = high_frequency_variance(power, shape, MEASURE).astype(np.float64) + 1e-12
    middle = _weighted(power, shape, MEASURE * np.exp(-(((RADIUS - 8) / 3) ** 2)))
    return fit_curve(level, variance, middle / variance)


def measure_curves(noise: NDArray, level: NDArray, pure: NDArray) -> tuple[Curve, ...]:
    power = bands.dct2(noise) ** 2
    return tuple(_curve(power[:, s], level[:, s], pure) for s in range(noise.shape[1]))


def standardise(noise: NDArray, level: NDArray, curves: tuple[Curve, ...]) -> NDArray:
    sigma = np.stack([curve.sigma(level[:, s]) for s, curve in enumerate(curves)], 1, dtype="f4")
    return noise / sigma[..., None, None]


def measure_spectrum(standardised: NDArray) -> NDArray:
    power = bands.dct2(to_opponent(standardised)) ** 2
    spectrum = np.stack([smooth_spectrum(power[:, s]) for s in range(power.shape[1])])
    return spectrum / spectrum.mean()
