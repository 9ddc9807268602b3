"""The default block search: the places where the reader is surest that there is only noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks import spikes
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile.curve import level_bins
from napari_gcbd.blocks.profile.measure import Measurement
from napari_gcbd.blocks.profile.noise_profile import OFF_AXIS, RADIUS, NoiseProfile, to_opponent
from napari_gcbd.learning.network.reader import CELL
from napari_gcbd.signal import bands

STRIDE = 8
_FEWEST_PURE, _MOST_PURE = 40, 4_000  # 40 are about 10,000 pixels, and give sigma to 1%
_FEWEST_SPIKY = 400  # between spikes more signal shows, so fewer blocks are pure
_AT_EACH_LEVEL = 40
# Of a block's log coarse power, which varies by about 0.2 by chance alone: its excess over the
# quietest tenth's, and over the chosen blocks' median, from which it plainly holds signal.
_OVER_QUIETEST, _OVER_CHOSEN = 2.0, 1.5
# Where signal lies. The axes count for little, since banding must not rule its lines out.
_COARSE = (RADIUS > 0) * (RADIUS < 8) * np.where(OFF_AXIS, 1.0, 0.2) / (1 + RADIUS)
_RING = np.pad(np.zeros((3, 3)), 1, constant_values=1)  # neighbours that share no pixel


class Candidates(NamedTuple):
    """Every usable block of a window."""

    blocks: BlockSet
    usable: NDArray  # where they lie on the window's grid
    uncertainty: NDArray  # the reader's, at each


def _at_centres(cells: Tensor, corners: NDArray) -> NDArray:
    """(n, samples): the mean of the cells under each block."""
    side = bands.SIZE // CELL
    means = ndimage.uniform_filter(cells.numpy(), side, mode="nearest", axes=(1, 2))
    rows, columns = (corners // CELL + side // 2).T
    return means[:, rows, columns].T


def cut_blocks(
    window: Window, profile: NoiseProfile, log_field: Tensor, uncertainty: Tensor
) -> Candidates:
    patches, corners, usable = window.patches(bands.SIZE, STRIDE)
    usable &= (patches != patches[..., :1, :1]).any((-2, -1)).all(-1)
    values, corners = profile.units.convert(patches[usable]), corners[usable]
    level = values.clip(-1e9, 1e9, out=values).mean((-2, -1))
    noise = np.subtract(values, level[..., None, None], out=np.empty(values.shape, np.float32))
    if window.difference is not None:
        step = replace(window, values=window.noisy).patches(bands.SIZE, STRIDE)[0][usable]
        step -= step.mean((-2, -1), keepdims=True)
        noise[:] = (step / profile.units.scale[:, None, None]).clip(-1e9, 1e9)
    noise /= np.exp(_at_centres(log_field, corners))[..., None, None]
    places, pure = window.places(corners, bands.SIZE), np.ones(len(corners), bool)
    blocks = BlockSet(noise, level, pure, places, profile.units, window.sparse, profile)
    return Candidates(blocks, usable, _at_centres(uncertainty, corners).mean(1))


def candidates(found: Measurement) -> list[Candidates]:
    return [
        cut_blocks(window, found.profile, field, reading.uncertainty)
        for window, reading, field in zip(*found[1:], strict=True)
    ]


def coarse_excess(blocks: BlockSet, profile: NoiseProfile) -> NDArray:
    """Each block's coarse power over what the noise alone would give."""
    brightness = to_opponent(blocks.noise / profile.sigma(blocks.level)[..., None, None])[:, 0]
    weights = _COARSE / np.sum(_COARSE * profile.spectrum[0])
    return bands.weighted_sums(bands.dct2(brightness) ** 2, weights) + 1e-9


def _surroundings(score: NDArray, cuts: Sequence[Candidates]) -> NDArray:
    """The mean score round each block. It says how pure a block is without looking at its noise."""
    means = []
    scores = np.split(score, np.cumsum([len(cut.blocks) for cut in cuts]))
    for values, (_, usable, _) in zip(scores, cuts, strict=False):
        grid = np.zeros(usable.shape)
        grid[usable] = values
        total, count = (ndimage.correlate(g, _RING, mode="constant") for g in (grid, 1.0 * usable))
        means.append(((total + 0.01 * grid) / (count + 0.01))[usable])
    return np.concatenate(means)


def _lowest(score: NDArray, count: int) -> NDArray:
    return np.argsort(score, kind="stable")[:count]


def search(found: Measurement) -> BlockSet | None:
    """None where no window holds a whole block."""
    if not (cuts := [cut for cut in candidates(found) if cut.blocks]):
        return None
    every = cuts[0].blocks.plus(*(cut.blocks for cut in cuts[1:]))
    grey, excess = every.noise.mean(1), np.log(coarse_excess(every, found.profile))
    spikiness = spikes.spikiness(grey[_lowest(excess, 1 + len(every) // 10)])
    busy = excess + np.log(np.concatenate([cut.uncertainty for cut in cuts])) / 2
    if spikiness:
        busy += 3 * spikiness * spikes.floor(grey)
    around = _surroundings(busy, cuts)

    # Choosing on a block's own pixels would choose its noise too, so their test is a loose one.
    count = int(np.clip(min(0.2 * len(every), 12 * len(every) ** 0.5), _FEWEST_PURE, _MOST_PURE))
    count = max(min(count, _FEWEST_SPIKY), int(count * (1 - 0.75 * spikiness)))
    last_resort = excess > np.quantile(excess, 0.1) + _OVER_QUIETEST
    chosen = _lowest(around + 10 * last_resort, count)
    pure = np.zeros(len(every), bool)
    pure[chosen[excess[chosen] <= np.median(excess[chosen]) + _OVER_CHOSEN]] = True

    keep = pure.copy()
    for members in level_bins(every.level.mean(1), 25):
        keep[members[_lowest(around[members], min(_AT_EACH_LEVEL, 1 + len(members) // 4))]] = True
    return spikes.levelled(replace(every, pure=pure).subset(np.flatnonzero(keep)))
