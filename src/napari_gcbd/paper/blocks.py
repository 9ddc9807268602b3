"""The published block search (Chen et al. 2018, section 3.1)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_gcbd.arrays.windows import Window, starts
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile.noise_profile import Units
from napari_gcbd.presets import Paper

_STRIP_PIXELS = 2**16  # so that a strip stays in the processor's cache


def range_units(windows: Sequence[Window]) -> Units | None:
    """Units in which the image spans 0..1, as DnCNN expects."""
    every = 7 + sum(w.good.size for w in windows) // 2**18 | 1
    some = [
        w.values.reshape(len(w.values), -1)[:, ::every][:, w.good.ravel()[::every]] for w in windows
    ]
    values = np.concatenate(some, axis=1)
    if not values.size:
        return None
    low, high = np.quantile(values, (0.001, 0.999))
    return (
        Units(np.full(len(values), low), np.full(len(values), high - low)) if high > low else None
    )


def _cell_moments(values: NDArray, side: int) -> NDArray:
    """Mean and variance of each whole cell, as (2, samples, rows, columns)."""
    rows, columns = (length // side for length in values.shape[1:])
    bands = values[:, : rows * side, : columns * side].reshape(len(values), rows, side, -1)
    # Measured from a pixel of the cell, so that a large offset does not cancel the variance.
    origin = bands[:, :, 0, ::side].astype(np.float64)
    sums, ones = np.empty((2, *origin.shape)), np.ones(side)
    step = max(1, _STRIP_PIXELS // bands[:, 0].size)
    for row in range(0, rows, step):
        strip = np.s_[row : row + step]
        x = bands[:, strip].astype(np.float64)
        x -= origin[:, strip, None].repeat(side, -1)
        down = np.stack([ones @ x, np.einsum("srij,srij->srj", x, x)])
        sums[:, :, strip] = down.reshape(2, len(values), -1, columns, side) @ ones
    mean, square = sums / side**2
    return np.stack([origin + mean, square - mean**2])


def _squares(cells: NDArray, axis: int, side: int, stride: int) -> NDArray:
    """Squares cut from `axis` and the next. Those now count the squares; two last ones are new."""
    every = (slice(None),) * axis + (slice(None, None, stride),) * 2
    return sliding_window_view(cells, (side, side), (axis, axis + 1))[every]


def _pooled(cells: NDArray) -> tuple[NDArray, NDArray]:
    """Mean and variance of the union of the cells on the last two axes."""
    means, variances = cells
    if means.shape[-1] == 1:
        return means[..., 0, 0], variances[..., 0, 0]
    return means.mean((-2, -1)), variances.mean((-2, -1)) + means.var((-2, -1))


def _is_smooth(values: NDArray, settings: Paper) -> NDArray:
    """Eqs. 1 and 2 for each patch p at a multiple of s_g: for every small patch q in p,

    |mean(q) − mean(p)| ≤ μ·mean(p)  and  |var(q) − var(p)| ≤ γ·var(p).

    Every p and q is made of cells of one grid, so each pixel is summed only once.
    """
    lengths = settings.d, settings.s_g, settings.h, settings.s_l
    cell = math.gcd(*lengths)
    d, s_g, h, s_l = (length // cell for length in lengths)
    p = _squares(_cell_moments(values, cell), 2, d, s_g).copy()
    mean, var = (moment[..., None, None] for moment in _pooled(p))
    q_mean, q_var = _pooled(_squares(p, 4, h, s_l))
    even = np.abs(q_mean - mean) <= settings.mu * mean
    steady = np.abs(q_var - var) <= settings.gamma * var
    return (even & steady & (var > 0)).all((0, 3, 4))


def smooth_corners(values: NDArray, settings: Paper) -> NDArray:
    """(n, 2) corners of the smooth patches of (samples, height, width). None holds a NaN."""
    rows, columns = (starts(length, settings.d, settings.s_g) for length in values.shape[1:])
    if not rows.size or not columns.size:
        return np.zeros((0, 2), int)
    # A last patch that is flush with the edge may be off the grid, and then has a grid of its own.
    tops, lefts = ([0, at[-1]] if at[-1] % settings.s_g else [0] for at in (rows, columns))
    smooth = np.block([[_is_smooth(values[:, y:, x:], settings) for x in lefts] for y in tops])
    down, across = np.nonzero(smooth)
    return np.stack([rows[down], columns[across]], axis=1)


def cut_blocks(window: Window, units: Units, settings: Paper, test: bool = True) -> BlockSet:
    """The window's smooth patches less their means; all its patches if `test` is off."""
    d = settings.d
    if test:
        known = window.values if window.good.all() else np.where(window.good, window.values, np.nan)
        corners = smooth_corners(known, settings)
    else:
        _, corners, usable = window.patches(d, settings.s_g)
        corners = corners[usable]
    noise = np.empty((len(corners), len(window.values), d, d), np.float32)
    level = np.empty(noise.shape[:2])
    if len(corners):
        patches = sliding_window_view(window.values, (d, d), (1, 2))
        values = units.convert(patches[:, corners[:, 0], corners[:, 1]].swapaxes(0, 1))
        values.mean((-2, -1), out=level)
        np.subtract(values, level[..., None, None], out=noise)
    places = window.places(corners, d)
    pure = np.ones(len(places), bool)
    return BlockSet(noise, level, pure, places, units, window.sparse)
