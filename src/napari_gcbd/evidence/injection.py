"""Adding point sources to the user's own image, and measuring them before and after denoising."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.evidence.trial import Simulated

# A source's brightness is its signal-to-noise ratio in the input, under a matched filter.
SNRS: np.ndarray = np.array([2, 3, 5, 7, 10, 15, 30, 100])
APERTURE = 1.5  # radius, in FWHM
# In FWHM. Packed closer, sources teach the network to expect them, and faint ones fare too well.
_SPACING, _CLEARANCE = 16, 4
_FWHM_PER_SIGMA = 2.355


class Measured(NamedTuple):
    """One value for each source."""

    flux: NDArray  # in the aperture, over the truth
    shift: NDArray  # of the centroid, in pixels
    snr: NDArray  # the matched filter's amplitude over the input's noise
    spread: NDArray  # the second moment under the true profile, over the truth


class Sources(NamedTuple):
    rung: NDArray  # an index into SNRS
    flux: NDArray  # in the image's units
    before: Measured
    after: Measured


def _cell_side(shape: tuple[int, ...], fwhm: float) -> int:
    return min(math.ceil(_SPACING * max(fwhm, 2.5)), *shape)


def room_in(shape: tuple[int, ...], fwhm: float) -> int:
    """How many sources a plane takes at once."""
    side = _cell_side(shape, fwhm)
    return math.prod(n // side for n in shape) if side > 2 * _CLEARANCE * fwhm else 0


class _Grid:
    """Square cells at a random offset, each with a source somewhere in its middle."""

    def __init__(self, shape: tuple[int, ...], fwhm: float, rng: Generator) -> None:
        self.shape, self.side, self.width = shape, _cell_side(shape, fwhm), fwhm / _FWHM_PER_SIGMA
        self.counts = [length // self.side for length in shape]
        starts = [rng.integers(length % self.side + 1) for length in shape]
        self.area = [slice(s, s + n * self.side) for s, n in zip(starts, self.counts, strict=True)]
        margin = _CLEARANCE * fwhm
        centres = rng.uniform(margin, self.side - margin, (2, math.prod(self.counts), 1, 1))
        self.offsets = np.indices((self.side, self.side))[:, None] - centres
        self.squared = (self.offsets**2).sum(0)
        self.profile = np.exp(-self.squared / (2 * self.width**2))
        self.aperture = self.squared <= (APERTURE * fwhm) ** 2

    def cut(self, plane: NDArray) -> NDArray:
        cells = plane[*self.area].reshape(self.counts[0], self.side, self.counts[1], self.side)
        return cells.swapaxes(1, 2).reshape(-1, self.side, self.side)

    def draw(self, peaks: NDArray) -> NDArray:
        cells = (peaks[:, None, None] * self.profile).reshape(*self.counts, self.side, self.side)
        plane = np.zeros(self.shape)
        plane[*self.area] = cells.swapaxes(1, 2).reshape(self.counts[0] * self.side, -1)
        return plane

    def total(self, plane: NDArray, weight: NDArray) -> NDArray:
        return (self.cut(plane) * weight).sum((-2, -1))

    def amplitude(self, plane: NDArray) -> NDArray:
        return self.total(plane, self.profile) / (self.profile**2).sum((1, 2))

    def mean(self, plane: NDArray) -> NDArray:
        return self.total(plane, self.profile**2) / (self.profile**2).sum((1, 2))


def inject(window: Simulated, fwhm: float, noise_gain: float, done: int, rng: Generator) -> Sources:
    """One source in each cell, with its own shot noise. Colour is measured on the mean of R, G, B.

    The denoised scene is taken from both images, which leaves the source and the noise.
    `done` counts earlier sources, so that every brightness gets its turn.
    """
    trial, grid = window.trial, _Grid(window.trial.good.shape, fwhm, rng)
    usable = grid.mean(trial.good) > 0.8
    rung = np.zeros(len(usable), int)
    rung[usable] = (done + rng.permutation(np.count_nonzero(usable))) % len(SNRS)
    background, field = (
        np.stack([grid.mean(plane) for plane in planes])[..., None]
        for planes in (trial.result, trial.field)
    )
    peak = np.zeros(len(usable))
    for _ in range(8):  # a brighter source brings more noise, and so must be brighter still
        error = noise_gain * trial.sigma(background + 2 / 3 * peak[:, None], field).mean((0, 2))
        peak = SNRS[rung] * error
    truth = grid.draw(peak * usable) * trial.good
    own_variance = trial.sigma(trial.result + truth) ** 2 - window.sigma**2
    added = truth + np.sqrt(own_variance.clip(0)) * trial.unit_noise(rng)
    change, sites = trial.change(added), _Sites(grid, truth, error, usable, trial.good)
    # The denoised scene holds some of the noise, and position and detection must suffer that too.
    before = sites.measure(added + trial.residual, added + window.noise)
    after = sites.measure(change, change + window.passed)
    return Sources(rung[usable], (2 * np.pi * grid.width**2 * peak)[usable], before, after)


class _Sites(NamedTuple):
    grid: _Grid
    truth: NDArray
    error: NDArray  # of each source's amplitude in the input
    usable: NDArray
    good: NDArray

    def measure(self, calm: NDArray, noisy: NDArray) -> Measured:
        """Biases come from `calm`, and whatever depends on the noise from `noisy`."""
        grid, usable = self.grid, self.usable
        calm, noisy = (planes.mean(0) * self.good for planes in (calm, noisy))

        def over_truth(weight: NDArray) -> NDArray:
            return grid.total(calm, weight)[usable] / grid.total(self.truth, weight)[usable]

        # One step of a windowed centroid goes half the way. A source that is gone has no position.
        moments = grid.total(noisy - self.truth, grid.profile * grid.offsets)[:, usable]
        found = grid.total(noisy, grid.profile)[usable]
        return Measured(
            over_truth(grid.aperture),
            np.minimum(2 * np.hypot(*moments) / found.clip(1e-100), _FWHM_PER_SIGMA * grid.width),
            (grid.amplitude(noisy) / self.error)[usable],
            over_truth(grid.profile * grid.squared) / over_truth(grid.profile).clip(0.1),
        )


def matched_noise_gain(windows: list[Simulated], fwhm: float) -> float:
    """The error of a matched filter's amplitude, in sigmas. Correlated noise makes it larger."""
    # The amplitude of a Gaussian is twice the image's mean under it.
    amplitudes = [
        2 * ndimage.gaussian_filter(w.unit_noise.mean(0), fwhm / _FWHM_PER_SIGMA)[w.trial.good]
        for w in windows
    ]
    return float(np.concatenate(amplitudes).std()) + 1e-9
