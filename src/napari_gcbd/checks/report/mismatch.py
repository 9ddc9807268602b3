"""How far a model's noise is from the image's, in strength, spectrum and tails.

The image's noise lies under a scene, so the reader reads it. A draw of the model's is bare, and is
measured as it is. Laid on the result, it would take on any noise that a wrong model had left there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from napari_gcbd.arrays import bands
from napari_gcbd.checks.report.levels import Levels, past
from napari_gcbd.checks.report.trial import Simulated
from napari_gcbd.network.reader import CELL
from napari_gcbd.profile.cells import Reading
from napari_gcbd.profile.noise_profile import RADIUS, NoiseProfile, to_opponent

_DETAIL = RADIUS >= 3  # past shading
_SHARES = special.ndtr(np.linspace(-2.75, 2.75, 23))
_RUNS = 8
_ENOUGH = 32  # blocks


class Mismatch(NamedTuple):
    """Each is zero for a perfect model, and counts only what is past its uncertainty."""

    strength: float  # the log of real over generated sigma
    spectrum: float  # the share of the power that lies at the wrong frequencies
    tails: float  # the mean gap between quantiles, in sigmas


@dataclass(frozen=True)
class Comparison:
    """What the reader found in some windows, beside the noise that is drawn for them."""

    profile: NoiseProfile
    readings: Sequence[Reading]
    windows: Sequence[Simulated]
    places: NDArray  # among the windows' usable blocks: those whose tails are compared

    def levels(self) -> list[Levels]:
        return Levels.by_sample(self.profile.units, self.readings, self.windows)

    def spectra(self) -> tuple[NDArray, NDArray]:
        """Real and generated, each (samples, 7, 7) with a mean power of one."""
        drawn = to_opponent(_blocks([w.unit_noise for w in self.windows], self.windows))
        powers = bands.pool(np.stack([self.profile.spectrum, np.mean(bands.dct2(drawn) ** 2, 0)]))
        powers[..., 0, 0] = 0  # a block's mean cannot be told from the scene
        real, generated = (p / (np.mean(bands.unpool(p)) + 1e-30) for p in powers)
        return real, generated

    def blocks(self) -> tuple[NDArray, NDArray]:
        """Real and generated, each (n, samples, 16, 16), less their means and in sigmas."""
        real, generated = (
            _blocks(planes, self.windows)[self.places]
            for planes in zip(*((_bared(w), w.unit_noise) for w in self.windows), strict=True)
        )
        return real, generated

    def mismatch(self) -> Mismatch:
        return Mismatch(self._strength(), self._misplaced_power(), _quantile_gap(*self.blocks()))

    def _strength(self) -> float:
        """The mean gap over all levels, with the sign of the larger part."""
        gaps, weights = np.hstack([(own.gaps, own.weights) for own in self.levels()])
        return float(np.copysign(np.average(np.abs(gaps), weights=weights), gaps @ weights))

    def _misplaced_power(self) -> float:
        """What is too much in one band is too little in others, so half of all the gaps."""
        real, generated = self.spectra()
        leeway = np.exp(self.profile.spectrum_uncertainty)
        gaps = generated - generated.clip(real / leeway, real * leeway)
        return float(bands.unpool(np.abs(gaps)).mean() / 2)


def _usable(window: Simulated) -> NDArray:
    """A lone bad pixel is let by, or a detector full of them would have no block."""
    return bands.grid(window.good[None]).mean((2, 3, 4)) > 0.95


def _blocks(planes: Sequence[NDArray], windows: Sequence[Simulated]) -> NDArray:
    pairs = zip(planes, windows, strict=True)
    blocks = np.concatenate([bands.grid(plane)[_usable(w)] for plane, w in pairs], dtype="f4")
    return blocks - blocks.mean((2, 3), keepdims=True)


def _bared(window: Simulated) -> NDArray:
    """The input less its scene. That is smoothed, since the result may have kept outliers."""
    scene = ndimage.gaussian_filter(window.result, (0, 1, 1))
    return np.where(window.good, (window.values - scene) / window.sigma, 0)


def surest_places(readings: Sequence[Reading], windows: Sequence[Simulated]) -> NDArray:
    """The surest quarter of the usable blocks, in order, so that a run of them is one area."""
    side, doubts = bands.SIZE // CELL, []
    for reading, window in zip(readings, windows, strict=True):
        # With the neighbours: choosing on a block's own pixels would choose its noise too.
        around = ndimage.uniform_filter(reading.uncertainty.numpy().mean(0), 3 * side)
        rows, columns = np.nonzero(_usable(window))
        doubts.append(around[side * rows + side // 2, side * columns + side // 2])
    order = np.argsort(np.concatenate(doubts), kind="stable")
    return np.sort(order[: max(_ENOUGH, len(order) // 4)])


def detail(blocks: NDArray) -> NDArray:
    return bands.idct2(bands.dct2(blocks) * _DETAIL)


def _quantile_gap(real: NDArray, generated: NDArray) -> float:
    runs = min(_RUNS, len(real))
    ours, theirs = (
        np.array([_quantiles(run) for run in np.array_split(detail(blocks), runs)])
        for blocks in (real, generated)
    )
    error = np.hypot(ours.std(0), theirs.std(0)) / np.sqrt(runs - 1)
    return float(np.abs(past(ours.mean(0) - theirs.mean(0), 2 * error)).mean())


def _quantiles(values: NDArray) -> NDArray:
    """In units of a spread that one cosmic ray cannot set."""
    quantiles = np.quantile(values, _SHARES)
    return quantiles / (values.clip(quantiles[0], quantiles[-1]).std() + 1e-30)
