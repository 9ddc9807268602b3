"""The mean of a region in each plane of a stack, before and after denoising."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.measure import grid_points_in_poly

from napari_gcbd.arrays.planes import as_floats
from napari_gcbd.arrays.tiles import extent, moved_into, overlap, replaced, spans, within
from napari_gcbd.checks.comparing.pair import Pair
from napari_gcbd.errors import GCBDError
from napari_gcbd.progress import Monitor

_READ_VALUES = 2**22  # at a time


class Trace(NamedTuple):
    planes: NDArray  # their indices in the input
    before: NDArray
    after: NDArray


def trace(pair: Pair, axis: int, outline: NDArray, at: Sequence[int], monitor: Monitor) -> Trace:
    """Over the valid pixels whose centres lie in a polygon of the input's (row, column) points.

    `at` is an index into the input, which chooses the plane along any further axes.
    """
    axes, wanted = pair.noisy.axes, [slice(index, index + 1) for index in at]
    y, x = axes.index("Y"), axes.index("X")
    for own, along in zip((y, x), outline.T, strict=True):
        wanted[own] = slice(math.ceil(along.min()), math.floor(along.max()) + 1)
    for own in (axis, *(own for own, letter in enumerate(axes) if letter == "S")):
        wanted[own] = pair.covered[own]
    box = overlap(tuple(wanted), pair.covered)
    shape, corner = extent(box), (box[y].start, box[x].start)
    inside = grid_points_in_poly((shape[y], shape[x]), outline - corner)
    if 0 in shape or not inside.any():
        raise GCBDError("The shape holds no pixel of the result. Draw an area over it.")
    means = []
    for span in spans(shape[axis], max(1, _READ_VALUES // inside.size)):
        monitor.check()
        part = replaced(within(box, pair.covered), axis, span)
        both = pair.noisy.fetch(moved_into(part, pair.covered)), pair.result.given(part)
        values = np.array([np.moveaxis(as_floats(own), (axis, y, x), (0, -2, -1)) for own in both])
        values = values[..., inside].reshape(2, values.shape[1], -1)
        valid = ~np.isnan(values).any(0)
        means.append(values.sum(2, where=valid) / np.where(valid.any(1), valid.sum(1), np.nan))
    return Trace(np.r_[pair.covered[axis]], *np.hstack(means))
