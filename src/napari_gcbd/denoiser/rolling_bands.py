"""Bands that the detector lays over a stack: they roll, and do not follow the specimen.

A lattice keeps its phase. The stripes of structured illumination jump, but are light, so they are
deeper where the specimen is brighter. Planes are (height, width), with NaN where bad.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, special

from napari_gcbd.denoiser.keeping.lattice import Lattice
from napari_gcbd.learning.network.far import over_its_ring

SIDE = 256  # of the square in which they are sought, at most
_SMALLEST_SIDE, _FEWEST_CYCLES, _MOST = 32, 3, 4  # the last counts frequencies
_STANDS_OUT = 25.0  # a peak's power over that in other directions
# Stripes of this depth, on a specimen of this contrast, are the faintest that show as light.
_LEAST_DEPTH = 0.15


class Wave:
    """One frequency on planes of one shape. Beyond `SIDE`, its phase and height may drift."""

    def __init__(self, frequency: tuple[float, float], shape: tuple[int, ...]) -> None:
        self.side = 2 * round(0.5 / max(map(abs, frequency))) + 1  # about one period
        self.passed = 1 - special.diric(2 * np.pi * np.array(frequency), self.side).prod()
        y, x = np.indices(shape, "f8")
        phase = 2 * np.pi * (frequency[0] * y + frequency[1] * x)
        drifts = [1, *(2 * at / n - 1 for at, n in zip((y, x), shape, strict=True) if n > SIDE)]
        self.basis = np.stack([f(phase) * drift for f in (np.cos, np.sin) for drift in drifts])

    def shading(self, plane: NDArray) -> NDArray:
        known = np.isfinite(plane)
        total, share = (
            ndimage.uniform_filter(a, self.side) for a in (np.where(known, plane, 0), 1.0 * known)
        )
        return total / share.clip(1e-6)

    def detail(self, plane: NDArray) -> tuple[NDArray, NDArray]:
        """In which the wave has its whole height; and weights, which favour the smooth places."""
        detail = (plane - self.shading(plane)) / self.passed
        power = self.shading(detail**2).clip(0)
        weight = np.isfinite(detail) / (power + 0.1 * np.median(power) + 1e-300)
        return np.nan_to_num(detail), weight / (weight.max() or 1)

    def fitted(self, detail: NDArray, weight: NDArray) -> NDArray:
        basis = self.basis.reshape(len(self.basis), -1)
        weighted = basis * weight.ravel()
        heights = np.linalg.lstsq(weighted @ basis.T, weighted @ detail.ravel())[0]
        return np.tensordot(heights, self.basis, 1)


def bands_in(planes: NDArray, frequencies: Lattice) -> NDArray:
    """Of (..., height, width). Each plane has its own phase."""
    found = np.zeros(planes.shape)
    for frequency in frequencies:
        wave = Wave(frequency, planes.shape[-2:])
        for at in np.ndindex(planes.shape[:-2]):
            found[at] += wave.fitted(*wave.detail(planes[at] - found[at]))
    return found


def _ignores_specimen(wave: Wave, pairs: NDArray) -> bool:
    """Whether its height surely changes less with brightness than that of stripes of light."""
    sums = np.zeros(5)
    for first, second in pairs:
        detail, weight = wave.detail(first - second)
        bands, shades = wave.fitted(detail, weight), [wave.shading(p) for p in (first, second)]
        if not weight.any():
            continue
        a, b = (shade - np.average(shade, weights=weight) for shade in shades)
        shared = np.average(a * b, weights=weight)  # the variance of what stands still
        following = bands * (a + b) / (np.sqrt(np.average((a + b) ** 2, weights=weight)) or 1)
        pull = weight * following * (detail - bands)
        heights = np.mean(bands**2)
        sums += pull.sum(), np.sum(pull**2), np.sum(weight * following**2), shared, heights
    pulled, scatter, mass, shared, heights = sums
    least = _LEAST_DEPTH * math.sqrt(np.clip(shared / (heights or 1), 0, 1))
    return bool(abs(pulled) + 2 * math.sqrt(scatter) < least * mass)


def _strongest(steps: NDArray) -> tuple[float, float] | None:
    """The frequency of the highest peak in the spectrum of some squares, if it stands out."""
    side, steps = steps.shape[1], np.nan_to_num(steps - np.nanmean(steps))
    steps /= np.abs(steps).max() or 1
    excess = over_its_ring(np.sum(np.abs(fft.fft2(steps.astype("f4"))) ** 2, 0))
    cycles = np.stack(np.meshgrid(*[fft.fftfreq(side, 1 / side)] * 2, indexing="ij"), -1)
    excess[np.abs(cycles).max(-1) < _FEWEST_CYCLES] = 0
    if excess.max() < _STANDS_OUT:
        return None

    def lack(place: NDArray) -> float:
        down, across = np.exp(-2j * np.pi * np.outer(place, np.arange(side)) / side)
        return -np.log(np.sum(np.abs(steps @ across @ down) ** 2))

    start = cycles.reshape(-1, 2)[excess.argmax()]
    from scipy.optimize import minimize  # slow to import, and seldom needed

    down, across = minimize(lack, start, bounds=[(n - 1, n + 1) for n in start]).x / side
    return float(down), float(across)


def find_rolling(pairs: NDArray) -> Lattice:
    """From (pairs, 2, side, side): consecutive planes, in whose difference a lattice cancels."""
    found: list[tuple[float, float]] = []
    while len(found) < _MOST and pairs.shape[-1] >= _SMALLEST_SIDE:
        steps = pairs[:, 0] - pairs[:, 1]
        if np.isnan(steps).all() or (frequency := _strongest(steps)) is None:
            break
        if not _ignores_specimen(Wave(frequency, steps.shape[1:]), pairs):
            break
        found.append(frequency)
        pairs = pairs - bands_in(pairs, (frequency,))
    return tuple(found)
