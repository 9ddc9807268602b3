"""Measuring the fixed pattern: what the quiet blocks of two planes share at the finest scale."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.blocks.profile.noise_profile import (
    OFF_AXIS,
    RADIUS,
    NoiseProfile,
    high_frequency_variance,
)
from napari_gcbd.signal import bands
from napari_gcbd.stacks.runs import PlaneRun

_MOST_PAIRS = 4  # of each run
_FEWEST_BLOCKS = 8
_COARSE = OFF_AXIS & (RADIUS < 6)
_FINE = OFF_AXIS & (RADIUS > 11)
_FINEST = slice(11, None)  # periods under three pixels, which the optics hardly pass
_SURE = 2  # standard errors
_MARGIN = 1.15  # on the model's noise, past which what planes share is scene


def _mean_but_for_outliers(values: NDArray, size: NDArray) -> NDArray:
    """A few sharp features are no pattern: they stand far out of the noise, and are kept."""
    return values[size <= 2 * np.quantile(size, 0.75)].mean(0)


def _blocks(both: NDArray, good: NDArray) -> NDArray:
    """(n, 2, samples, 16, 16): the good blocks of two images, (2, samples, height, width)."""
    both, good = np.concatenate(both), np.concatenate(good)
    blocks = bands.grid(both)[bands.grid(good).all((2, 3, 4))]
    return blocks.reshape(-1, 2, len(both) // 2, bands.SIZE, bands.SIZE)


def _block_pairs(runs: Sequence[PlaneRun]) -> Iterator[NDArray]:
    """From some pairs of consecutive planes."""
    for run in runs:
        for at in range(min(len(run.values) - 1, _MOST_PAIRS)):
            yield _blocks(run.values[at : at + 2], run.good[at : at + 2])


def _quiet_spectra(blocks: NDArray, profile: NoiseProfile) -> NDArray:
    """The DCTs of the pairs that show least, in units of the noise, as (2, n, samples, 16, 16)."""
    level = blocks.mean((1, 3, 4))
    blocks = (blocks - level[:, None, :, None, None]) / profile.sigma(level)[:, None, :, None, None]
    spectra = bands.dct2(blocks)
    busy = (spectra.sum(1)[..., _COARSE] ** 2).sum((1, 2))
    return spectra[busy <= np.quantile(busy, 0.4)].swapaxes(0, 1)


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
    first, second = _quiet_spectra(np.concatenate(pairs), profile)
    spectrum = profile.spectrum.mean(0)
    common, own = (first * second).mean(1), ((first - second) ** 2).mean(1) / 2
    size = high_frequency_variance(common + own, spectrum, _FINE)
    common, own = (_mean_but_for_outliers(power, size) for power in (common, own))
    fixed, random = (high_frequency_variance(power, spectrum, _FINE) for power in (common, own))
    fixed = np.clip(fixed, 0, max(0, _MARGIN - random))
    lines = _in_lines(common, own, spectrum), _in_lines(common.T, own.T, spectrum.T)
    return FixedPattern(float(fixed / (fixed + random + 1e-12) * max(0, 1 - sum(lines))), *lines)


def lasting_pattern(
    runs: Sequence[PlaneRun], profile: NoiseProfile, near: FixedPattern
) -> FixedPattern:
    """As much of the pattern of `near` planes as the two halves of a run surely share.

    In a mean of 100 frames, a share of 1% is half the noise. So it must not be chance, or texture.
    """
    halves = []
    for run in runs:
        means = [half.mean(0) for half in np.array_split(run.values, 2)]
        halves.append(_blocks(np.stack(means), np.stack([run.good.all(0)] * 2)))
    if sum(map(len, halves)) < _FEWEST_BLOCKS:
        return FixedPattern()
    common = np.prod(_quiet_spectra(np.concatenate(halves), profile), 0).mean(1)

    def surely(powers: NDArray) -> float:
        each = powers.reshape(len(powers), -1).mean(1)
        each = each[each <= np.median(each) + 3 * np.ptp(np.quantile(each, (0.25, 0.75)))]
        return max(0.0, float(each.mean() - _SURE * each.std() / np.sqrt(len(each))))

    rows, columns = (
        surely(power[:, _FINEST, :1] - power[:, _FINEST, 1:3]) / bands.SIZE
        for power in (common, common.mT)
    )
    return FixedPattern(*map(min, near, (surely(common[:, _FINEST, _FINEST]), rows, columns)))
