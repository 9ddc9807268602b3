"""Adding objects to the user's own image, and measuring them before and after denoising."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.checks.reading import to_frequencies
from napari_gcbd.checks.report.trial import Trial

APERTURE = 1.5  # radius, in FWHM
# Packed closer, sources teach the network to expect them, and faint ones fare too well.
SPACING, _LEAST_SPACING = 10, 44  # in FWHM, and in pixels
_CLEARANCE = 4  # FWHM, from the edge of a cell
_PLANES_APART = 4  # in a stack, so that no two sources are neighbours
_MOSTLY_GOOD = 0.8  # of the pixels under a source


class Shape(NamedTuple):
    """In units of a point source's FWHM."""

    length: float
    width: float
    power: int = 2  # along its length: 2 is a Gaussian, and more has a flat top


POINT, DISC, FILAMENT = Shape(1, 1), Shape(2.5, 1.25), Shape(6, 1, power=8)


class Measured(NamedTuple):
    """One value for each source. All but the last are over the truth."""

    flux: NDArray  # in the aperture
    spread: NDArray  # the second moment under the true profile; for a filament, across it
    ellipticity: NDArray
    shift: NDArray  # of the centroid, in pixels


def _cell_side(shape: tuple[int, ...], fwhm: float) -> int:
    return min(max(math.ceil(SPACING * fwhm), _LEAST_SPACING), *shape)


def room_in(trial: Trial, fwhm: float) -> int:
    """How many sources one plane takes."""
    side = _cell_side(shape := trial.good.shape[1:], fwhm)
    return math.prod(n // side for n in shape) if side > 2 * _CLEARANCE * fwhm else 0


def planes_to_fill(trial: Trial) -> range:
    count = len(trial.good)
    return range(min(count, _PLANES_APART) // 2, count, _PLANES_APART)


class Grid:
    """Square cells at a random offset, each with a source somewhere in its middle, at any angle."""

    def __init__(self, trial: Trial, fwhm: float, rng: Generator, kind: Shape = POINT) -> None:
        self.trial, self.fwhm, self.shape = trial, fwhm, trial.good.shape[1:]
        self.side = _cell_side(self.shape, fwhm)
        self.counts = [length // self.side for length in self.shape]
        starts = [rng.integers(length % self.side + 1) for length in self.shape]
        self.area = [slice(s, s + n * self.side) for s, n in zip(starts, self.counts, strict=True)]
        margin, count = _CLEARANCE * fwhm, math.prod(self.counts)
        within = rng.uniform(margin, self.side - margin, (2, count))
        corners = np.indices(self.counts).reshape(2, -1) * self.side + np.c_[starts]
        self.centres = (corners + within).T
        rows, columns = np.indices((self.side, self.side))[:, None] - within[..., None, None]
        # The real part runs along the source, and the imaginary part across it.
        self.offsets = (columns + 1j * rows) * np.exp(1j * rng.uniform(0, np.pi, (count, 1, 1)))
        along = np.abs(2 * self.offsets.real / (kind.length * fwhm)) ** kind.power
        across = (2 * self.offsets.imag / (kind.width * fwhm)) ** 2
        self.profile = 0.5 ** (along + across)
        self.aperture = along + across <= (2 * APERTURE) ** 2
        self.squared = across if kind == FILAMENT else along + across

    def cut(self, planes: NDArray) -> NDArray:
        """(..., height, width) to (..., cells, side, side)."""
        (rows, columns), side, others = self.counts, self.side, planes.shape[:-2]
        down, across = self.area
        cells = planes[..., down, across].reshape(*others, rows, side, columns, side)
        return cells.swapaxes(-3, -2).reshape(*others, -1, side, side)

    def draw(self, peaks: NDArray) -> NDArray:
        cells = (peaks[:, None, None] * self.profile).reshape(*self.counts, self.side, self.side)
        plane = np.zeros(self.shape)
        plane[*self.area] = cells.swapaxes(1, 2).reshape(self.counts[0] * self.side, -1)
        return plane

    def total(self, planes: NDArray, weight: NDArray) -> NDArray:
        return (self.cut(planes) * weight).sum((-2, -1))

    def mean(self, planes: NDArray) -> NDArray:
        return self.total(planes, self.profile**2) / (self.profile**2).sum((1, 2))

    def usable(self, plane: int) -> NDArray:
        return self.mean(self.trial.good[plane]) > _MOSTLY_GOOD

    def peaks(self, snrs: NDArray, background: NDArray) -> NDArray:
        """The heights that give these S/N. Colour is measured on the mean of R, G and B."""
        spectra, index = self.trial.denoiser.profile.spectrum, np.arange(self.side)
        index = index * bands.SIZE // self.side
        power = (to_frequencies(self.profile) ** 2 * spectra[0][index][:, index]).sum((1, 2))
        error = np.sqrt(power / len(spectra)) / (self.profile**2).sum((1, 2))
        level, field = (self.mean(planes)[..., None] for planes in (background, self.trial.field))
        peaks = np.zeros(len(snrs))
        for _ in range(8):  # a brighter source brings more noise, and so must be brighter still
            sigma = self.trial.sigma((level + 2 / 3 * peaks[:, None])[None], field)
            peaks = snrs * error * sigma.mean((0, 1, 3))
        return peaks

    def measure(self, plane: NDArray, noisy: NDArray, truth: NDArray) -> NDArray:
        """The rows of `Measured`. Biases come from `plane`, and the position from `noisy`."""

        def over_truth(weight: NDArray) -> NDArray:
            return self.total(plane, weight) / (self.total(truth, weight) + 1e-300)

        windowed = over_truth(self.profile).clip(0.1)
        round_window = np.exp(
            -(np.abs(self.offsets) ** 2) * np.pi / self.profile.sum((1, 2), keepdims=True)
        )
        size = over_truth(round_window * np.abs(self.offsets) ** 2).clip(0.1)
        # One step of a windowed centroid goes half the way. A source that is gone has no position.
        moment = self.total(noisy - truth, self.profile * self.offsets)
        shift = 2 * np.abs(moment) / self.total(noisy, self.profile).clip(1e-100)
        return np.array(
            [
                over_truth(self.aperture),
                over_truth(self.profile * self.squared) / windowed,
                over_truth(round_window * (self.offsets**2).real) / size,
                np.minimum(shift, self.fwhm),
            ]
        )


def in_turn(snrs: Sequence[float], usable: NDArray, done: int, rng: Generator) -> NDArray:
    """An S/N for each cell, and zero if it is not usable. `done` counts the earlier sources."""
    chosen = np.zeros(len(usable))
    chosen[usable] = np.take(snrs, done + rng.permutation(np.count_nonzero(usable)), mode="wrap")
    return chosen


def inject(
    trial: Trial, kind: Shape, fwhm: float, snrs: Sequence[float], done: int, rng: Generator
) -> NDArray:
    """One source in each cell, with its own shot noise: a column of values for each.

    Those are its S/N, its flux, and what is `Measured` in the input and then in the result.
    The denoised image is taken from the input and the result, which leaves the source and noise.
    """
    truth, placed = np.zeros(trial.good.shape), []
    for plane in planes_to_fill(trial):
        grid = Grid(trial, fwhm, rng, kind)
        snr = in_turn(snrs, grid.usable(plane), done, rng)
        peaks, done = grid.peaks(snr, trial.result[plane]), done + int(np.count_nonzero(snr))
        truth[plane] = grid.draw(peaks) * trial.good[plane]
        placed.append((plane, grid, snr, peaks * grid.profile.sum((1, 2))))
    variance = trial.sigma(trial.result + truth[:, None]) ** 2 - trial.sigma(trial.result) ** 2
    added = truth[:, None] + np.sqrt(variance.clip(0)) * trial.unit_noise(trial.result, rng)
    change, (noise, passed) = trial.change(added), trial.noise_and_response
    # The denoised image holds some of the noise, and positions must suffer that too.
    images = np.mean([[added + trial.residual, added + noise], [change, change + passed]], axis=3)
    columns = []
    for plane, grid, snr, flux in placed:
        before, after = (
            grid.measure(signal, noisy, truth[plane])
            for signal, noisy in images[:, :, plane] * trial.good[plane]
        )
        columns.append(np.vstack([snr, flux, before, after])[:, snr > 0])
    return np.hstack(columns)
