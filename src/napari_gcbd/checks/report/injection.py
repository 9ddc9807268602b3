"""What happens to spots of a known flux? They are added to the image, which is denoised again."""

from collections.abc import Sequence
from itertools import cycle, islice, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.report.figures import Figure, Plot, Series, Table
from napari_gcbd.checks.spots import FWHM_PER_SIGMA
from napari_gcbd.checks.trial import ModelledTrial
from napari_gcbd.progress import Monitor

SNRS = np.array([3, 5, 7, 10, 15, 30, 100])  # in the input, under a matched filter
_DETECTED = 4  # the S/N below which a spot is seldom found, and has no flux to trust
_TOLERANCE = 0.1  # of the flux
_APERTURE, _CLEARANCE = 1.5, 4  # in FWHM: a radius, and the distance from a cell's edge
# Packed closer, spots teach the network to expect them, and faint ones fare too well.
SPACING, _LEAST_SPACING, _PLANES_APART = 10, 44, 4  # in FWHM, in pixels, and in planes
_WANTED, _FEWEST = 32, 6  # spots of each S/N
_MOST_PASSES, _COSTLY = 16, 2**20  # and pixels denoised, which take some seconds


class Injected(NamedTuple):
    """Arrays have an entry for each S/N. Errors are shares of the truth."""

    fwhm: float
    number: int
    flux: NDArray
    bias: NDArray  # (2, S/N): of the flux, and of the height under a matched filter
    error: NDArray  # of that

    @property
    def first_trusted(self) -> int | None:
        biased = (np.abs(self.bias[0]) + self.error[0] > _TOLERANCE) | (SNRS < _DETECTED)
        return None if biased[-1] else int(np.flatnonzero(biased)[-1] + 1)

    @property
    def sentence(self) -> str:
        spots = f"Added spots {self.fwhm:g} pixels wide"
        if (first := self.first_trusted) is None:
            return f"{spots} do not keep their flux to within 10%, even at S/N {SNRS[-1]}."
        return f"{spots} keep their flux to within 10% from S/N {SNRS[first]} up."

    def in_percent(self, snr: int, row: int = 0) -> str:
        at = row, list(SNRS).index(snr)
        return f"{100 * self.bias[at]:+z.1f} ± {100 * self.error[at]:.1f}%"

    def figures(self) -> list[Figure]:
        each = zip(("Flux", "Height"), 100 * self.bias, 100 * self.error, strict=True)
        series = tuple(Series(name, SNRS, bias, error, "both") for name, bias, error in each)
        band = -100 * _TOLERANCE, 100 * _TOLERANCE
        rows: list[tuple[str, ...]] = [
            (str(snr), rounded(flux), self.in_percent(snr), self.in_percent(snr, 1))
            for snr, flux in zip(SNRS, self.flux, strict=True)
        ]
        caption = (
            f"{self.number} Gaussian spots with their own shot noise, at random places, each in "
            f"one plane. Flux is the sum of the pixel values within {_APERTURE:g} widths."
        )
        return [
            Plot("Error of added spots", "S/N", "%", series, log_x=True, band=band, span=band),
            Table(("S/N", "True flux", "Flux error", "Height error"), rows, caption),
        ]


def inject(
    trials: Sequence[ModelledTrial], fwhm: float, rng: Generator, monitor: Monitor
) -> Injected | None:
    """None if there is too little room."""
    spots, pixels = np.zeros((0, 6)), 0
    for trial in islice(cycle(trials), _MOST_PASSES):
        monitor.check()
        spots, pixels = (
            np.vstack([spots, *_one_pass(trial, fwhm, len(spots), rng)]),
            pixels + trial.good.size,
        )
        if len(spots) >= len(SNRS) * (_WANTED if pixels < _COSTLY else 2 * _FEWEST):
            break
    if len(spots) < _FEWEST * len(SNRS):
        return None
    flux, biases = [], []
    for snr in SNRS:
        _, fluxes, *shares = spots[spots[:, 0] == snr].T
        flux.append(np.median(fluxes))
        biases.append([_bias(*shares[:2]), _bias(*shares[2:])])
    return Injected(fwhm, len(spots), np.array(flux), *np.transpose(biases))


def _bias(before: NDArray, after: NDArray) -> tuple[float, float]:
    """The input is right on average, so the scatter that the result shares with it is noise."""
    shared = np.clip(np.cov(after, before)[0, 1] / (before.var(ddof=1) + 1e-30), 0, 1)
    after = after - shared * (before - 1)
    return after.mean() - 1, after.std(ddof=1) / np.sqrt(len(after) - 1)


def _one_pass(own: ModelledTrial, fwhm: float, done: int, rng: Generator) -> list[list[float]]:
    """For each spot: its S/N and flux; its flux and height over the truth, before and after."""
    (count, *shape), result = own.good.shape, own.trial.result
    side, margin = min(max(round(SPACING * fwhm), _LEAST_SPACING), *shape), _CLEARANCE * fwhm
    starts = (range(rng.integers(n % side + 1), n - side + 1, side) for n in shape)
    planes = range(min(count, _PLANES_APART) // 2, count, _PLANES_APART)
    boxes = (np.s_[p, y : y + side, x : x + side] for p, y, x in product(planes, *starts))
    if side <= 2 * margin or not (cells := [box for box in boxes if own.good[box].mean() > 0.8]):
        return []
    centres = rng.uniform(margin, side - margin, (len(cells), 2, 1, 1))
    radius = np.linalg.norm(np.indices((side, side)) - centres, axis=1) / fwhm

    def cut(planes: NDArray) -> NDArray:
        """Colour is measured on the mean of R, G and B."""
        return np.array([planes[plane, :, y, x].mean(0) for plane, y, x in cells])

    profile, truth = 0.5 ** (4 * radius**2) * cut(own.good[:, None]), np.zeros(result.shape)
    snr = np.take(SNRS, done + rng.permutation(len(cells)), mode="wrap")
    # Correlated noise is stronger under the filter than white noise is.
    spectrum, width = own.profile.spectrum, fwhm / FWHM_PER_SIGMA
    passed = np.exp(-((np.pi * width * (np.arange(16) + 0.5) / 16) ** 2))
    colour = np.average(spectrum[0], weights=np.outer(passed, passed)) / len(spectrum)
    for _ in range(6):  # a brighter spot brings more noise, and so must be brighter still
        spread = np.sqrt(colour * np.sum((cut(own.sigma(result + truth)) * profile) ** 2, (1, 2)))
        spots = (snr * spread / (np.sum(profile**2, (1, 2)) + 1e-30))[:, None, None] * profile
        for (plane, y, x), spot in zip(cells, spots, strict=True):
            truth[plane, :, y, x] = spot
    variance = own.sigma(result + truth) ** 2 - own.sigma(result) ** 2
    added = truth + np.sqrt(variance.clip(0)) * own.unit_noise(rng)
    # The denoised image is taken from both, which leaves the spot and noise.
    both = cut(added + np.nan_to_num(own.trial.residual)), cut(own.trial.change(added))
    shares = [
        np.sum(image * weight, (1, 2)) / (np.sum(spots * weight, (1, 2)) + 1e-300)
        for weight in (radius <= _APERTURE, profile)
        for image in both
    ]
    return np.transpose([snr, spots.sum((1, 2)), *shares]).tolist()
