"""Measuring the fixed pattern: what the quiet blocks of two planes share at the finest scale."""

from collections.abc import Sequence

import numpy as np

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.fixed import FixedPattern
from napari_gcbd.blocks.profile import OFF_AXIS, RADIUS, Profile, high_frequency_variance
from napari_gcbd.stacks.runs import PlaneRun

_MOST_PAIRS = 4  # of each run
_COARSE = OFF_AXIS & (RADIUS < 6)
_FINE = OFF_AXIS & (RADIUS > 11)
_MARGIN = 1.15  # on the model's noise, past which what planes share is scene


def _mean_but_for_outliers(values: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A few hot pixels are no pattern: they stand far out of the noise, and are kept."""
    return values[size <= 2 * np.quantile(size, 0.75)].mean(0)


def measure_pattern(runs: Sequence[PlaneRun], profile: Profile) -> FixedPattern:
    pairs = []
    for run in runs:
        for at in range(0, len(run.values) - 1, -(-len(run.values) // _MOST_PAIRS)):
            both, good = (
                bands.grid(a[at : at + 2].reshape(-1, *a.shape[2:])) for a in (run.values, run.good)
            )
            pairs.append(
                both[good.all((2, 3, 4))].reshape(
                    -1, 2, len(profile.curves), bands.SIZE, bands.SIZE
                )
            )
    if sum(map(len, pairs)) < 8:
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
    lines = [
        np.clip(
            c[3:, 0].mean() - c[3:, 1:3].mean(),
            0,
            max(0, _MARGIN * s[3:, 0].mean() - o[3:, 0].mean()),
        )
        / bands.SIZE
        for c, s, o in ((common, spectrum, own), (common.T, spectrum.T, own.T))
    ]
    pixels = fixed / (fixed + random + 1e-12) * max(0, 1 - sum(lines))
    return FixedPattern(float(pixels), *map(float, lines))
