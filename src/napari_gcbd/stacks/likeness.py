"""How much of a plane's structure is in the planes beside it."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.sliding import sliding
from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.stacks.runs import Run

_SCALES = (2, 6)  # pixels pooled: spots and filaments, and what is too faint to show that finely
_PLAIN = 4.5  # standard errors, from which a feature is no noise
_LEAST_STRUCTURE = 0.002  # of the pixels


class Likeness(NamedTuple):
    """Both are shares of the structure. Planes with none to speak of count as alike."""

    shared: float = 1.0  # that the next plane shows in the same place
    lone: float = 0.0  # that neither plane beside it shows anywhere near


def _pooled(values: NDArray, side: int) -> NDArray:
    height, width = (length // side * side for length in values.shape[-2:])
    rows = reduce(np.add, (values[..., i:height:side, :width] for i in range(side)))
    return reduce(np.add, (rows[..., i::side] for i in range(side))) / side**2


def _mean(values: NDArray, side: int) -> NDArray:
    return sliding(np.add, values, (side, side)) / side**2


def _bumps(pooled: NDArray) -> NDArray:
    return _mean(pooled[..., 3:-3, 3:-3], 3) - _mean(pooled, 9)


def _significance(run: Run, profile: Profile, scale: int, chance: NDArray) -> NDArray:
    """Features of one size in standard errors, (planes, height, width); zero near bad pixels."""
    pooled = _pooled(run.values, scale)
    # Against the noisiest of the planes, so that a feature counts the same in each of them.
    level = _mean(pooled[..., 3:-3, 3:-3], 3).max(0, keepdims=True)
    error = profile.sigma(level).mean(1) * _bumps(_pooled(chance, scale)).std()
    bumps = _bumps(pooled).mean(1) / error
    if run.good.all():
        return bumps
    return np.where(
        _mean(_pooled(np.asarray(run.good.all(1), np.float32), scale), 9) > 0.999, bumps, np.nan
    )


def likeness(runs: Sequence[Run], profile: Profile) -> Likeness:
    chance = bands.gaussian_field(profile.spectrum, (192, 192), np.random.default_rng(0)).mean(0)
    shared, lone, pixels = [np.zeros(0)], [np.zeros(0)], 1
    for run in runs:
        for scale in (s for s in _SCALES if min(run.values.shape[-2:]) >= 10 * s):
            bumps = _significance(run, profile, scale, chance)
            pixels += bumps.size
            for own, other in ((bumps[1:], bumps[:-1]), (bumps[:-1], bumps[1:])):
                plain = (own > _PLAIN) & ~np.isnan(other)
                shared.append((other[plain] / own[plain]).clip(-1, 1))
            if scale == _SCALES[0] and len(bumps) > 2:
                near = sliding(np.maximum, np.pad(bumps, ((0, 0), (2, 2), (2, 2)), "edge"), (5, 5))
                own, others = bumps[1:-1], np.maximum(near[:-2], near[2:])
                lone.append((own > 2 * others + 2)[own > _PLAIN])
    shares, lones = np.concatenate(shared), np.concatenate(lone)
    if len(shares) < _LEAST_STRUCTURE * pixels:
        return Likeness()
    return Likeness(float(shares.mean()), float(lones.sum() / max(len(lones), 1)))
