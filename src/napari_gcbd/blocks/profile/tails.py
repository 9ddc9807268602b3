"""The noise's tails at each level, from the blocks that hold no more than the reader's noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.cells import Reading
from napari_gcbd.blocks.profile.curve import level_bins
from napari_gcbd.blocks.profile.noise_profile import LARGEST, NoiseProfile
from napari_gcbd.learning.network.reader import CELL
from napari_gcbd.signal import bands

_MOST_WINDOWS = 64  # bounds the time
# Tuned:
_FEWEST = 12  # blocks in a bin
_BARE = 1.3  # the most variance, over the noise's, in a block that counts
_SHADING = 4  # the lowest frequencies along each axis, which are left out


def _blocks(window: Window, reading: Reading, profile: NoiseProfile) -> NDArray:
    """Each whole block's level, its log kurtosis over 3, and its variance over the noise's."""
    whole = bands.grid(window.counted[None]).all((2, 3, 4))
    level, blocks = (
        profile.units.convert(bands.grid(pixels)[whole]).clip(-LARGEST, LARGEST)
        for pixels in (window.values, window.noisy)
    )
    coefficients = bands.dct2(blocks)
    coefficients[..., :_SHADING, :_SHADING] = 0
    squares = bands.flat(bands.idct2(coefficients)) ** 2
    variance = squares.mean(-1) + 1e-30
    tails = np.log(((squares / variance[..., None]) ** 2).mean(-1) / 3 + 1e-6)
    (rows, columns), cells = whole.shape, bands.SIZE // CELL
    noise = np.exp(2 * reading.log_sigma.numpy()[:, : rows * cells, : columns * cells])
    noise = noise.reshape(len(noise), rows, cells, columns, cells).mean((2, 4))
    return np.stack([level.mean((2, 3)), tails, variance / noise[:, whole].T])


def with_tails(
    profile: NoiseProfile, windows: Sequence[Window], readings: Sequence[Reading]
) -> NoiseProfile:
    pairs = zip(windows[:_MOST_WINDOWS], readings, strict=False)
    every = np.concatenate([_blocks(*pair, profile) for pair in pairs], axis=1)
    curves = []
    for curve, (level, tails, excess) in zip(profile.curves, every.transpose(2, 0, 1), strict=True):
        level, tails = level[excess < _BARE], tails[excess < _BARE]
        if len(level) >= _FEWEST:
            bins = level_bins(level, _FEWEST)
            known = [level[b].mean() for b in bins], [np.median(tails[b]) for b in bins]
            curve = replace(curve, tails=np.interp(curve.levels, *known))
        curves.append(curve)
    return replace(profile, curves=tuple(curves))
