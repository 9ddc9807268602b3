"""The noise's tails at each level, from the blocks where the reader is surest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.curve import level_bins
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.network.reader import CELL
from napari_gcbd.reading.cells import Reading

_FEWEST = 12  # blocks in a bin
_MOST_WINDOWS = 64
_SHADING = 4  # the lowest frequencies along each axis, which are left out


def log_kurtosis(blocks: NDArray) -> NDArray:
    """Over 3, for each of (..., 16, 16) blocks."""
    coefficients = bands.dct2(blocks)
    coefficients[..., :_SHADING, :_SHADING] = 0
    squares = bands.flat(bands.idct2(coefficients)) ** 2
    squares /= squares.mean(-1, keepdims=True) + 1e-30
    return np.log((squares**2).mean(-1) / 3 + 1e-6)


def _blocks(window: Window, reading: Reading, profile: Profile) -> NDArray:
    """The level, tails and uncertainty of each whole block, as (3, n, samples)."""
    whole = bands.grid(window.counted[None]).all((2, 3, 4))
    blocks = profile.units.convert(bands.grid(window.values)[whole]).clip(-1e9, 1e9)
    (rows, columns), cells = whole.shape, bands.SIZE // CELL
    uncertainty = reading.uncertainty.numpy()[:, : rows * cells, : columns * cells]
    uncertainty = uncertainty.reshape(len(uncertainty), rows, cells, columns, cells).mean((2, 4))
    return np.stack([blocks.mean((2, 3)), log_kurtosis(blocks), uncertainty[:, whole].T])


def with_tails(profile: Profile, windows: Sequence[Window], readings: Sequence[Reading]) -> Profile:
    pairs = zip(windows[:_MOST_WINDOWS], readings, strict=False)
    every = np.concatenate([_blocks(*pair, profile) for pair in pairs], axis=1)
    if every.shape[1] < _FEWEST:
        return profile
    curves = []
    for curve, (level, tails, uncertainty) in zip(
        profile.curves, every.transpose(2, 0, 1), strict=True
    ):
        surest = [b[np.argsort(uncertainty[b])[: len(b) // 2]] for b in level_bins(level, _FEWEST)]
        known = [level[b].mean() for b in surest], [np.median(tails[b]) for b in surest]
        curves.append(replace(curve, tails=np.interp(curve.levels, *known)))
    return replace(profile, curves=tuple(curves))
