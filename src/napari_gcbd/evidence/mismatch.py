"""How far generated blocks are from real ones, in strength, spectrum and tails.

Real blocks hold some faint scene, which adds power at low frequencies and never takes any. So
strength is read from fine detail, and coarse power counts only where the model has too much.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import RADIUS, to_opponent

_DETAIL, _PAST_SPOTS = 3, 9  # radii in the DCT
_FINE_BANDS = bands.pool(RADIUS) >= 9
_SHARES = special.ndtr(np.linspace(-2.75, 2.75, 23))
_RUNS = 8
_MATTERS = 0.1  # of the power; the shape of fine bands that hold less does little harm


class Mismatch(NamedTuple):
    """Each is zero for a perfect model, and counts only what is past two standard errors."""

    strength: float  # the log of real over generated sigma
    spectrum: float  # the share of the power that lies at the wrong frequencies
    tails: float  # the mean gap between quantiles, in sigmas


def power(blocks: NDArray) -> NDArray:
    return bands.dct2(blocks).astype(np.float64) ** 2


def fine_variance(blocks: NDArray, spectrum: NDArray) -> NDArray:
    """The power of each block's finest detail, weighted to where `spectrum` still has some."""
    weight = RADIUS**4 * np.minimum(spectrum / spectrum.mean(), 1) / spectrum
    return (power(blocks) * weight).sum((-2, -1)) / (spectrum * weight).sum((-2, -1))


def mean_spectrum(blocks: NDArray) -> NDArray:
    """(samples, 16, 16), smoothed over the bands."""
    pooled = bands.unpool(bands.pool(power(blocks).mean(0)))
    return pooled + 1e-6 * pooled.mean() + 1e-30


def log_ratio(real: NDArray, generated: NDArray) -> tuple[float, float]:
    """The log of the ratio of sigmas and its standard error, from variances of single blocks."""
    # A cosmic ray must not set the level, but ordinary heavy tails must count.
    both = [np.minimum(v, 4 * np.quantile(v, 0.75)) + 1e-12 for v in (real, generated)]
    error = np.hypot(*(v.std() / v.mean() / np.sqrt(v.size) for v in both))
    return float(np.log(both[0].mean() / both[1].mean()) / 2), float(error / 2)


def past_chance(gap: NDArray | float, error: NDArray | float) -> NDArray:
    return np.sign(gap) * np.maximum(np.abs(gap) - 2 * error, 0)


def detail(blocks: NDArray, radius: int = _DETAIL) -> NDArray:
    """Blocks without their coarsest frequencies, where scene lies."""
    return bands.idct2(bands.dct2(blocks) * (radius <= RADIUS))


def mismatch(real: NDArray, generated: NDArray, crowded: bool = False) -> Mismatch:
    """Of two sets of blocks (n, samples, 16, 16). In crowded ones, spots would pass for tails."""
    radius = _PAST_SPOTS if crowded else _DETAIL
    spectrum = mean_spectrum(generated)
    ratio, error = log_ratio(fine_variance(real, spectrum), fine_variance(generated, spectrum))
    return Mismatch(
        float(past_chance(ratio, error)),
        _misplaced_power(real, generated),
        _quantile_gap(detail(real, radius), detail(generated, radius)),
    )


def _misplaced_power(real: NDArray, generated: NDArray) -> float:
    """Among the fine bands, or wherever the model has too much, if that is more."""
    ours, theirs = (bands.pool(power(to_opponent(blocks))) for blocks in (real, generated))
    strength = np.median((ours.mean(0) / (theirs.mean(0) + 1e-30))[:, _FINE_BANDS])

    def gap(scaled: NDArray) -> NDArray:
        error = np.hypot(*(p.std(0) / np.sqrt(len(p)) for p in (ours, scaled)))
        return past_chance(ours.mean(0) - scaled.mean(0), error)

    def total(powers: NDArray) -> float:
        return float((powers * bands.BAND_SIZES).sum()) + 1e-30

    alike, no_stronger = theirs * strength, theirs * min(strength, 1)
    fine = total(np.maximum(ours.mean(0), alike.mean(0)) * _FINE_BANDS)
    return max(
        total(np.abs(gap(alike)) * _FINE_BANDS) / max(fine, _MATTERS * total(theirs.mean(0))),
        total(np.maximum(-gap(no_stronger), 0)) / total(no_stronger.mean(0)),
    )


def _quantile_gap(real: NDArray, generated: NDArray) -> float:
    ours, theirs = (
        np.array([_quantiles(run) for run in np.array_split(blocks, min(_RUNS, len(blocks)))])
        for blocks in (real, generated)
    )
    error = np.hypot(*(q.std(0) / np.sqrt(len(q) - 1) for q in (ours, theirs)))
    return float(np.abs(past_chance(ours.mean(0) - theirs.mean(0), error)).mean())


def _quantiles(values: NDArray) -> NDArray:
    """In units of a spread that one cosmic ray cannot set."""
    quantiles = np.quantile(values, _SHARES)
    return quantiles / (values.clip(quantiles[0], quantiles[-1]).std() + 1e-30)
