"""Measuring the fixed pattern: what the quiet blocks of two planes share at the finest scale."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.profile.noise_profile import (
    OFF_AXIS,
    RADIUS,
    NoiseProfile,
    high_frequency_variance,
)
from napari_gcbd.stacks.runs import PlaneRun

_MOST_PAIRS = 4  # of each run
_FEWEST_BLOCKS = 8
_COARSE = OFF_AXIS & (RADIUS < 6)
_FINE = OFF_AXIS & (RADIUS > 11)
_MARGIN = 1.15  # on the model's noise, past which what planes share is scene


def _mean_but_for_outliers(values: NDArray, size: NDArray) -> NDArray:
    """A few hot pixels are no pattern: they stand far out of the noise, and are kept."""
    return values[size <= 2 * np.quantile(size, 0.75)].mean(0)


def _block_pairs(runs: Sequence[PlaneRun]) -> Iterator[NDArray]:
    """(n, 2, samples, 16, 16), from some pairs of consecutive planes."""
    for run in runs:
        for at in range(0, len(run.values) - 1, -(-len(run.values) // _MOST_PAIRS)):
            both, good = (np.concatenate(a[at : at + 2]) for a in (run.values, run.good))
            blocks = bands.grid(both)[bands.grid(good).all((2, 3, 4))]
            yield blocks.reshape(-1, 2, len(both) // 2, bands.SIZE, bands.SIZE)


def _in_lines(common: NDArray, own: NDArray, spectrum: NDArray) -> float:
    """The share of row stripes, whose power lies in the first column of the DCT."""
    room = max(0, _MARGIN * spectrum[3:, 0].mean() - own[3:, 0].mean())
    return float(np.clip(common[3:, 0].mean() - common[3:, 1:3].mean(), 0, room)) / bands.SIZE


def measure_pattern(runs: Sequence[PlaneRun], profile: NoiseProfile) -> FixedPattern:
    pairs = list(_block_pairs(runs))
    # Repeated frames are left out when borrowing, so they count only if there are no others.
    pairs = [own for own in pairs if (own[:, 0] != own[:, 1]).any()] or pairs
    if sum(map(len, pairs)) < _FEWEST_BLOCKS:
        return FixedPattern()
    blocks = np.concatenate(pairs)
    level = blocks.mean((1, 3, 4))
    blocks = (blocks - level[:, None, :, None, None]) / profile.sigma(level)[:, None, :, None, None]
    first, second = bands.dct2(blocks).swapaxes(0, 1)
    busy = ((first + second)[..., _COARSE] ** 2).sum((1, 2))
    quiet = busy <= np.quantile(busy, 0.4)
    first, second, spectrum = first[quiet], second[quiet], profile.spectrum.mean(0)
    common, own = (first * second).mean(1), ((first - second) ** 2).mean(1) / 2
    size = high_frequency_variance(common + own, spectrum, _FINE)
    common, own = (_mean_but_for_outliers(power, size) for power in (common, own))
    fixed, random = (high_frequency_variance(power, spectrum, _FINE) for power in (common, own))
    fixed = np.clip(fixed, 0, max(0, _MARGIN - random))
    lines = _in_lines(common, own, spectrum), _in_lines(common.T, own.T, spectrum.T)
    return FixedPattern(float(fixed / (fixed + random + 1e-12) * max(0, 1 - sum(lines))), *lines)
