"""The default block search, which depends on neither offset nor gain."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks import bands, leak, spikes
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.curve import level_bins
from napari_gcbd.blocks.profile import CHOOSE, OFF_AXIS, RADIUS, Units
from napari_gcbd.blocks.quantiles import median, quantile
from napari_gcbd.blocks.refine import refined
from napari_gcbd.blocks.windows import Window
from napari_gcbd.progress import Monitor

STRIDE = 8
_FEWEST_PURE, _MOST_PURE = 40, 4_000
_FEWEST_SPIKY = 400
_BANDED = 2.5
_COARSE = (RADIUS > 0) * (RADIUS < 6) * np.where(OFF_AXIS, 1.0, 0.7) / (1 + RADIUS)
_MIDDLE = CHOOSE * OFF_AXIS * (RADIUS >= 4) * (RADIUS < 10)
_FINE = CHOOSE * OFF_AXIS * (RADIUS >= 10)
_RING = np.pad(np.zeros((3, 3)), 1, constant_values=1)  # neighbours that share no pixel


def working_units(windows: Sequence[Window]) -> Units | None:
    """The median, and the typical step between neighbours. None where nothing varies."""
    values = np.hstack([_where(w.good, w.values) for w in windows])
    steps = np.hstack([_where(w.good[:, 1:] & w.good[:, :-1], np.diff(w.values)) for w in windows])
    thinned = max(1, steps.shape[1] // 200_000) | 1
    sizes = [np.abs(s[s != 0]) for s in steps[:, ::thinned]]
    if not all(len(s) for s in sizes):
        return None
    return Units(median(values[:, ::thinned].T), np.array([median(s) for s in sizes]))


def _where(mask: NDArray, values: NDArray) -> NDArray:
    """`values[:, mask]`, which is several times slower."""
    return np.stack([plane[mask] for plane in values])


def cut_blocks(window: Window, units: Units, stride: int = STRIDE) -> tuple[BlockSet, NDArray]:
    """Every usable block of a window, and where they lie on its grid."""
    patches, corners, usable = window.patches(bands.SIZE, stride)
    usable &= (patches != patches[..., :1, :1]).any((-2, -1)).all(-1)
    values = units.convert(patches[usable])
    level = values.clip(-1e9, 1e9, out=values).mean((-2, -1))
    noise = np.subtract(values, level[..., None, None], out=np.empty(values.shape, np.float32))
    places = window.places(corners[usable], bands.SIZE)
    return BlockSet(noise, level, np.ones(len(places), bool), places, units, window.sparse), usable


def _log_ratio(power: NDArray, above: NDArray, below: NDArray) -> NDArray:
    top, bottom = (bands.weighted_sums(power, w / w.sum()) + 1e-12 for w in (above, below))
    return np.log(top / bottom)


def _surplus(energy: NDArray, level: NDArray) -> NDArray:
    """Log energy above the quiet blocks of the same level. It shows texture as white as noise."""
    bins = level_bins(level, 25)
    quiet = [quantile(energy[members], 0.2) for members in bins]
    return energy - np.interp(level, [level[members].mean() for members in bins], quiet)


def _surroundings(score: NDArray, cuts: Sequence[tuple[BlockSet, NDArray]]) -> NDArray:
    """The mean score round each block. It says how pure a block is without looking at its noise."""
    means = []
    scores = np.split(score, np.cumsum([len(blocks) for blocks, _ in cuts]))
    for own, (_, usable) in zip(scores, cuts, strict=False):
        grid = np.zeros(usable.shape)
        grid[usable] = own
        total, count = (ndimage.correlate(g, _RING, mode="constant") for g in (grid, 1.0 * usable))
        means.append(((total + 0.01 * grid) / (count + 0.01))[usable])
    return np.concatenate(means)


def _lowest(score: NDArray, count: int) -> NDArray:
    return np.argsort(score, kind="stable")[:count]


def _without_banding(power: NDArray) -> NDArray:
    """Power to choose by. Banding that is everywhere must not rule out its strongest lines."""
    for turned in (power, power.swapaxes(1, 2)):
        along, beside = turned[:, 0, 7:].mean(1), turned[:, 1:3, 7:].mean((1, 2))
        if median(along) > _BANDED * median(beside):
            turned[:, 0, 1:] = turned[:, 1, 1:]
    return power


def choose_blocks(cuts: Sequence[tuple[BlockSet, NDArray]]) -> tuple[BlockSet, BlockSet]:
    """The blocks to keep; and a sample of all, from the smoothest surroundings to the busiest."""
    sets = [blocks for blocks, _ in cuts]
    every = sets[0].plus(*sets[1:])
    power = _without_banding(bands.dct2(every.noise.mean(1)) ** 2)
    coarse = _log_ratio(power, _COARSE, _MIDDLE + _FINE / 2)
    spikiness = spikes.spikiness(every.noise[_lowest(coarse, 1 + len(every) // 10)].mean(1))
    busy = coarse + 2 * _surplus(np.log(power.sum((1, 2)) + 1e-12), every.level.mean(1))
    if spikiness:
        busy += 6 * spikiness * spikes.floor(every.noise.mean(1))
    struck = spikes.struck(every.noise.mean(1))  # they say nothing of the scene
    around = _surroundings(np.where(struck, median(busy), busy), cuts)

    # Pure blocks lie among smooth neighbours; only a loose test is made of the block itself.
    count = int(np.clip(min(0.2 * len(every), 12 * len(every) ** 0.5), _FEWEST_PURE, _MOST_PURE))
    count = max(min(count, _FEWEST_SPIKY), int(count * (1 - 0.75 * spikiness)))
    chosen = _lowest(around + 10 * (struck | (coarse > quantile(coarse, 0.1) + 1.3)), count)
    chosen = chosen[coarse[chosen] <= quantile(coarse[chosen], 0.3) + 0.9]
    energy = power[chosen].sum((1, 2))
    pure = np.zeros(len(every), bool)
    pure[chosen[energy <= 30 * quantile(energy, 0.75)]] = True

    # At each level, the blocks with least in their middle frequencies give the curve.
    structure = _log_ratio(power, _MIDDLE + 20 * CHOOSE * _COARSE, _FINE + _MIDDLE / 4) + around / 2
    structure[struck] = np.inf
    keep = pure.copy()
    for level in every.level.T:
        for members in level_bins(level, 25):
            keep[members[_lowest(structure[members], min(150, 1 + int(0.4 * len(members))))]] = True
    ranked = np.argsort(around, kind="stable")[:: 1 + len(every) // 4_000]
    ranked = ranked[~struck[ranked]]
    kept = replace(every, pure=pure).subset(np.flatnonzero(keep))
    return spikes.levelled(kept, spikiness), every.subset(ranked)


def search(
    cuts: Sequence[tuple[BlockSet, NDArray]], windows: Sequence[Window], monitor: Monitor
) -> BlockSet:
    chosen, ranked = choose_blocks(cuts)
    blocks = refined(leak.without_scene(chosen, ranked), windows, monitor)
    return blocks or leak.without_scene(chosen, ranked, textured=True)
