"""What would a search for spots find? On an empty field, and on one with known spots.

Both are drawn from the model's noise, at the image's typical level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage, spatial, stats

from napari_gcbd.checks.findings import Outcome, rounded
from napari_gcbd.checks.reading import to_frequencies, to_pixels
from napari_gcbd.checks.report.check import Remark
from napari_gcbd.checks.report.figures import Figure, Plot, Series, Table
from napari_gcbd.checks.report.injection import Grid, in_turn, planes_to_fill, room_in
from napari_gcbd.checks.report.source_check import FEW_PASSES, passes
from napari_gcbd.checks.report.trial import Trial
from napari_gcbd.checks.sources import FWHM_PER_SIGMA, spot_filter
from napari_gcbd.progress import Monitor

_SNRS = (2, 3, 4, 5, 6, 7, 10)
_THRESHOLD = 5  # sigmas: the usual one
_GOAL = 0.9  # of completeness and of purity
_WANTED, _FEWEST = 18 * len(_SNRS), 6 * len(_SNRS)
_IMAGES = ("Input", "Result")


@dataclass(frozen=True, repr=False)
class DetectionCheck:
    """Pairs are of the input and the result."""

    pixels: int  # of the empty field
    by_own_scatter: tuple[int, int]  # false spots on it
    by_input_scatter: int  # in the result
    flux: NDArray  # at each of `_SNRS`
    completeness: NDArray  # (2, S/N), at the lowest threshold that is pure enough
    unit: str
    outcome = Outcome.NOTE

    @property
    def depths(self) -> list[float | None]:
        """The flux from which nine spots of ten are found."""
        depths: list[float | None] = []
        for found in self.completeness:
            rising = np.minimum.accumulate(found[::-1])[::-1] + 1e-9 * np.arange(len(found))
            depths.append(
                float(np.interp(_GOAL, rising, self.flux)) if rising[-1] > _GOAL else None
            )
        return depths

    @property
    def sentence(self) -> str:
        before, after = (
            f"from {rounded(depth)} {self.unit}" if depth else "at no brightness that was tried"
            for depth in self.depths
        )
        return (
            f"A search for spots was 90% complete and 90% pure {before} in the input, "
            f"and {after} in the result. On {self.pixels:,} pixels of noise alone, a threshold of "
            f"{_THRESHOLD} times the image's own scatter found {self.by_own_scatter[0]} false "
            f"spots in the input and {self.by_own_scatter[1]} in the result; the input's threshold "
            f"found {self.by_input_scatter} in the result."
        )

    def figures(self) -> list[Figure]:
        pairs = zip(_IMAGES, self.completeness, strict=True)
        series = tuple(Series(name, self.flux, 100 * found, style="both") for name, found in pairs)
        rows: list[tuple[str, ...]] = [
            (name, rounded(depth) if depth else "–", str(own), str(by_input))
            for name, depth, own, by_input in zip(
                _IMAGES,
                self.depths,
                self.by_own_scatter,
                (self.by_own_scatter[0], self.by_input_scatter),
                strict=True,
            )
        ]
        caption = (
            "Peaks of a matched filter, in simulated noise on a flat background. Each image gets "
            "the lowest threshold at which nine peaks of ten are real, which depends on how dense "
            "the spots are: here, at least 44 pixels apart. False spots are counted on noise alone."
        )
        header = "", "Depth", "False, own 5 σ", "False, input's 5 σ"
        plot = Plot("Spots found", "True brightness", "%", series, log_x=True, span=(0, 100))
        return [plot, Table(header, rows, caption)]


def _level(trial: Trial) -> NDArray:
    """A flat plane."""
    typical = np.median(np.moveaxis(trial.result, 1, 0)[:, trial.good], axis=1)
    return np.broadcast_to(typical[:, None, None], trial.result.shape[1:])


def _filtered(trial: Trial, spots: NDArray, fwhm: float, rng: Generator) -> NDArray:
    """The input and the result of a simulated field, under a matched filter: (2, planes, y, x)."""
    clean = np.repeat(_level(trial)[None], len(trial.all_values), axis=0)
    clean[trial.wanted] += spots[:, None]
    noisy = clean + trial.sigma(clean) * trial.unit_noise(clean, rng)
    both = np.array([noisy[trial.wanted], trial.denoised(noisy)]).mean(2)
    response = spot_filter(both.shape[2:], fwhm / FWHM_PER_SIGMA)
    return to_pixels(to_frequencies(both) * response) / trial.field.mean(0)


def _peaks(plane: NDArray, fwhm: float) -> NDArray:
    """The filter is mirrored at the edges, which raises the noise there."""
    peaks = plane == ndimage.maximum_filter(plane, 2 * round(fwhm) + 1)
    edge = round(2 * fwhm)
    return np.argwhere(peaks[edge:-edge, edge:-edge]) + edge


def _heights(planes: NDArray, fwhm: float) -> NDArray:
    return np.hstack([plane[*_peaks(plane, fwhm).T] for plane in planes])


def _search(plane: NDArray, centres: NDArray, fwhm: float) -> tuple[NDArray, NDArray]:
    """The height of the peak at each source, and those of the other peaks."""
    peaks = _peaks(plane, fwhm)
    distance, source = spatial.KDTree(centres).query(peaks)
    real, heights, of_sources = distance <= fwhm, plane[*peaks.T], np.zeros(len(centres))
    np.maximum.at(of_sources, source[real], heights[real])
    return of_sources, heights[~real]


def _is_found(real: NDArray, false: NDArray) -> NDArray:
    """At the lowest threshold that is pure enough."""
    order = np.argsort(-np.r_[real, false])
    purity = np.cumsum(order < len(real)) / np.arange(1, len(order) + 1)
    taken = order[: np.flatnonzero(purity >= _GOAL).max(initial=-1) + 1]
    return np.isin(np.arange(len(real)), taken) & (real > 0)


def check_detection(
    trials: Sequence[Trial], fwhm: float, unit: str, rng: Generator, monitor: Monitor
) -> DetectionCheck | Remark:
    sources: list[tuple[float, float]] = []  # the S/N and the flux
    searches = []
    for trial in passes(trials, fwhm, _WANTED, _FEWEST, FEW_PASSES, monitor):
        spots, grids = np.zeros(trial.good.shape), {}
        for plane in planes_to_fill(trial):
            grids[plane] = grid = Grid(trial, fwhm, rng)
            snr = in_turn(_SNRS, np.ones(len(grid.centres), bool), len(sources), rng)
            spots[plane] = grid.draw(peaks := grid.peaks(snr, _level(trial)))
            sources += zip(snr, peaks * grid.profile.sum((1, 2)), strict=True)
        both = _filtered(trial, spots, fwhm, rng)
        searches += [[_search(v[i], g.centres, fwhm) for v in both] for i, g in grids.items()]
    if len(sources) < _FEWEST:
        return Remark(Outcome.NOTE, "The image is too small to simulate a search for spots.")
    snr, flux = np.transpose(sources)
    found = [
        _is_found(*(np.hstack([pair[image][part] for pair in searches]) for part in (0, 1)))
        for image in (0, 1)
    ]
    trial = max((own for own in trials if room_in(own, fwhm)), key=lambda own: own.good.size)
    empty = _filtered(trial, np.zeros(trial.good.shape), fwhm, rng)
    limits = _THRESHOLD * stats.median_abs_deviation(empty.reshape(2, -1), axis=1, scale="normal")
    before, after = (_heights(planes, fwhm) for planes in empty)
    return DetectionCheck(
        trial.good.size,
        (int(np.sum(before > limits[0])), int(np.sum(after > limits[1]))),
        int(np.sum(after > limits[0])),
        np.array([np.median(flux[snr == level]) for level in _SNRS]),
        np.array([[own[snr == level].mean() for level in _SNRS] for own in found]),
        unit,
    )
