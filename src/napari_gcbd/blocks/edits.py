"""The user's edits of the default blocks. Each block stands for the pixels nearest to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_gcbd.arrays.regions import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks import search, spikes
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile.cells import read_cells
from napari_gcbd.blocks.profile.field import log_field
from napari_gcbd.blocks.profile.measure import log_sigma_at, measure, tensors
from napari_gcbd.errors import GCBDError
from napari_gcbd.progress import Monitor
from napari_gcbd.signal import bands

_MOST_EXCESS = 1.5  # of coarse power, in a rectangle of noise; the reader may be 20% off in sigma
_BY_CHANCE = 1.5  # added for a single block; it falls with the root of their number


def refuse_structure(window: Window, found: BlockSet, shown: Region) -> None:
    """Of a rectangle, which the user has drawn at `shown`."""
    profile = found.profile
    reading = read_cells(*tensors(window, profile.units), profile.spectrum)
    field = log_field(reading, log_sigma_at(profile.curves, reading.level))
    blocks = search.cut_blocks(window, profile, field, reading.uncertainty).blocks
    if not blocks:
        return
    excess = search.coarse_excess(blocks, profile).mean()
    if excess > _MOST_EXCESS + _BY_CHANCE / len(blocks) ** 0.5:
        raise GCBDError(
            f"The rectangle at row {shown.top}, column {shown.left} holds structure: its coarse "
            f"detail is {excess**0.5:.1f} times as strong as the noise. Learning it as noise would "
            "erase such structure. Move the rectangle to empty background, or delete it."
        )


def _left_out(window: Window, places: Sequence[Region], kept: NDArray) -> NDArray:
    """The pixels whose nearest block was deleted. A plane with no block follows the majority."""
    here = [i for i, place in enumerate(places) if place[:2] == window.region[:2]]
    if not here:
        return np.full(window.good.shape, kept.mean() < 0.5)
    corners = np.array([places[i][2:4] for i in here]) - window.region[2:4]
    (height, width), step = window.good.shape, search.STRIDE
    pixels = np.moveaxis(
        np.mgrid[step // 2 : height + step : step, step // 2 : width + step : step], 0, -1
    )
    _, nearest = KDTree(corners + bands.SIZE / 2).query(pixels)
    return ~kept[here][nearest].repeat(step, 0).repeat(step, 1)[:height, :width]


def edited(
    found: BlockSet, windows: Sequence[Window], kept: NDArray, drawn: Sequence[Window]
) -> BlockSet | None:
    """The kept and the drawn blocks, with the noise read again where they lie."""
    windows = [replace(w, left_out=_left_out(w, found.places, kept)) for w in windows]
    again = measure([*drawn, *windows], Monitor("blocks"), found.profile.chosen_grain)
    if again is None:
        return None
    if found.profile.basis == "differences":
        again = again.on("differences")
    purity = {found.places[i]: found.pure[i] for i in np.flatnonzero(kept)}
    sets = []
    for window, cut in zip(again.windows, search.candidates(again), strict=True):
        blocks = cut.blocks
        if window.left_out is not None:
            blocks = blocks.subset(np.flatnonzero([place in purity for place in blocks.places]))
            blocks = replace(blocks, pure=np.array([purity[p] for p in blocks.places], bool))
        sets.append(blocks)
    return spikes.levelled(sets[0].plus(*sets[1:]))
