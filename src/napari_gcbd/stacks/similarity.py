"""How much of a plane's structure is in the planes beside it."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.signal import bands
from napari_gcbd.signal.sliding import sliding_mean
from napari_gcbd.stacks.runs import PlaneRun

_SCALES = (2, 6)  # pixels pooled: spots and filaments, and what is too faint to show that finely
_PLAIN = 4.5  # standard errors, from which a feature is no noise
_LEAST_STRUCTURE = 0.002  # of the pixels
_FAINT_POWER, _FEWEST_PIXELS = 0.25, 100
_BY_CHANCE = 10  # pixels: a feature or two


def _pooled(values: NDArray, side: int) -> NDArray:
    height, width = (length // side * side for length in values.shape[-2:])
    rows = reduce(np.add, (values[..., i:height:side, :width] for i in range(side)))
    return reduce(np.add, (rows[..., i::side] for i in range(side))) / side**2


def _bumps(pooled: NDArray) -> NDArray:
    return sliding_mean(pooled[..., 3:-3, 3:-3], 3) - sliding_mean(pooled, 9)


def _significance(run: PlaneRun, profile: NoiseProfile, scale: int, chance: NDArray) -> NDArray:
    """Features of one size in standard errors, (planes, height, width); zero near bad pixels."""
    pooled = _pooled(run.values, scale)
    # Against the noisiest of the planes, so that a feature counts the same in each of them.
    level = sliding_mean(pooled[..., 3:-3, 3:-3], 3).max(0, keepdims=True)
    error = profile.sigma(level).mean(1) * _bumps(_pooled(chance, scale)).std()
    bumps = _bumps(pooled).mean(1) / error
    if run.good.all():
        return bumps
    good = sliding_mean(_pooled(np.asarray(run.good.all(1), np.float32), scale), 9)
    return np.where(good > 0.999, bumps, np.nan)


def _shares_in_next(bumps: NDArray) -> Iterator[NDArray]:
    for own, other in ((bumps[1:], bumps[:-1]), (bumps[:-1], bumps[1:])):
        plain = (own > _PLAIN) & ~np.isnan(other)
        yield (other[plain] / own[plain]).clip(-1, 1)


def _faint_share(maps: Sequence[NDArray]) -> float:
    """Where no feature stands out, their sum may: the share of the power beyond the noise's."""
    shares = []
    for bumps in maps:
        products = (bumps[1:] * bumps[:-1]).ravel()
        if (known := ~np.isnan(products)).sum() > _FEWEST_PIXELS:
            beyond = np.nanmean(bumps**2) - 1
            if beyond > _FAINT_POWER:
                shares.append(products[known].mean() / beyond)
    return float(np.clip(np.mean(shares or 1), 0, 1))


def shared_structure(runs: Sequence[PlaneRun], profile: NoiseProfile) -> float:
    """The share that the next plane shows in the same place. Planes with none count as alike."""
    chance = bands.gaussian_field(profile.spectrum, (192, 192), np.random.default_rng(0)).mean(0)
    maps = [
        _significance(run, profile, scale, chance)
        for run, scale in product(runs, _SCALES)
        if min(run.values.shape[-2:]) >= 10 * scale
    ]
    shares = np.concatenate([[], *(own for bumps in maps for own in _shares_in_next(bumps))])
    enough = len(shares) > _BY_CHANCE + _LEAST_STRUCTURE * sum(bumps.size for bumps in maps)
    return float(shares.mean()) if enough else _faint_share(maps)
