"""The published block search (Chen et al. 2018, section 3.1)."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile import Units
from napari_gcbd.blocks.windows import Window
from napari_gcbd.presets import Paper


def range_units(windows: Sequence[Window]) -> Units | None:
    """Units in which the image spans 0..1, as DnCNN expects."""
    values = np.concatenate([w.values[:, w.good][:, ::7] for w in windows], axis=1)
    if not values.size:
        return None
    low, high = np.quantile(values, (0.001, 0.999))
    return (
        Units(np.full(len(values), low), np.full(len(values), high - low)) if high > low else None
    )


def is_smooth(p: NDArray, settings: Paper) -> NDArray:
    """Eqs. 1 and 2 for patches (n, samples, d, d): for every small patch q in p,

    |mean(q) − mean(p)| ≤ μ·mean(p)  and  |var(q) − var(p)| ≤ γ·var(p).
    """
    h, s_l = settings.h, settings.s_l
    q = sliding_window_view(p, (h, h), (2, 3))[:, :, ::s_l, ::s_l]
    mean, var = p.mean((2, 3), keepdims=True), p.var((2, 3), keepdims=True)
    even = np.abs(q.mean((4, 5)) - mean) <= settings.mu * mean
    steady = np.abs(q.var((4, 5)) - var) <= settings.gamma * var
    return (even & steady & (var > 0)).all((1, 2, 3))


def cut_blocks(window: Window, units: Units, settings: Paper, test: bool = True) -> BlockSet:
    """The window's smooth patches less their means; all its patches if `test` is off."""
    patches, corners, usable = window.patches(settings.d, settings.s_g)
    if test and usable.any():
        usable[usable] = is_smooth(patches[usable], settings)
    values = units.convert(patches[usable])
    level = values.mean((-2, -1))
    noise = (values - level[..., None, None]).astype(np.float32)
    places = [window.place(corner, settings.d) for corner in corners[usable]]
    pure = np.ones(len(places), bool)
    return BlockSet(noise, level, pure, places, units, window.sparse, follows_level=False)
