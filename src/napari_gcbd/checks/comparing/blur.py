"""The best plain Gaussian blur of an image, chosen with no reference.

A denoiser estimates the mean of the scenes that could have given the input. A blur's expected
squared error is its squared distance from that mean, plus a constant. So the best blur is the one
nearest to the result, whatever the noise's spectrum. Both are clipped as a display would clip them,
or a few bright stars would rule out any blur.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.neighbours import stack_axes
from napari_gcbd.arrays.planes import Planes, as_floats
from napari_gcbd.arrays.sampling import spread_windows
from napari_gcbd.arrays.tiles import (
    Box,
    boxes,
    middle_of,
    moved_into,
    replaced,
    tile_shape,
    widened,
    within,
)
from napari_gcbd.checks.comparing.pair import Pair
from napari_gcbd.progress import Monitor

_WIDTHS = (0, *2 ** (np.arange(-6, 13) / 4))  # up to 8 pixels
_DEPTHS = (0, *2 ** (np.arange(-2, 9) / 2))  # up to 16 planes
_REACH = 3  # standard deviations
_SHOWN = 1, 99  # percentiles
_WINDOWS = 6  # that the choice is made on
_STACK_SIDE = 128  # of each, where ten times as many blurs are tried
_TILE_SIDE, _TILE_PLANES = 256, 32


class Blur(NamedTuple):
    """Standard deviations: in the plane, and along one other axis."""

    width: float
    axis: int | None = None
    depth: float = 0

    def in_words(self, axes: str) -> str:
        words = f"σ {self.width:.2g} pixels"
        if self.axis is None:
            return words
        return f"{words} and {self.depth:.2g} {'frames' if axes[self.axis] == 'T' else 'planes'}"


class _Sums(NamedTuple):
    """Of the valid pixels and of their weights, so that bad pixels and edges spread nothing."""

    image: Planes
    box: Box
    sums: NDArray

    @staticmethod
    def around(image: Planes, box: Box, blur: Blur) -> "_Sums":
        for axis, letter in enumerate(image.axes):
            width = blur.width if letter in "YX" else blur.depth * (axis == blur.axis)
            span = widened(box[axis], math.ceil(_REACH * width), image.shape[axis])
            box = replaced(box, axis, span)
        values = as_floats(image.fetch(box))
        return _Sums(image, box, np.stack([np.nan_to_num(values), ~np.isnan(values)]))

    def along(self, axis: int | None, width: float, wanted: Box) -> "_Sums":
        """Blurred along one axis, and cut to `wanted` along it. A mosaic's sites stay apart."""
        if axis is None:
            return self
        offsets = np.subtract.outer(np.r_[wanted[axis]], np.r_[self.box[axis]])
        weights = np.exp(-0.5 * (offsets / width) ** 2) if width else np.ones(offsets.shape)
        weights[np.abs(offsets) > math.ceil(_REACH * width)] = 0
        if self.image.axes[axis] in "YX" and self.image.is_mosaic:
            weights[offsets % 2 == 1] = 0
        sums = np.moveaxis(np.tensordot(weights, self.sums, (1, axis + 1)), 0, axis + 1)
        return _Sums(self.image, replaced(self.box, axis, wanted[axis]), sums)

    def means(self, width: float, wanted: Box) -> NDArray:
        """After a blur in the plane. NaN where no valid pixel is near."""
        y, x = map(self.image.axes.index, "YX")
        total, weight = self.along(y, width, wanted).along(x, width, wanted).sums
        return total / np.where(weight > 0, weight, np.nan)


def best_blur(pair: Pair, monitor: Monitor) -> Blur:
    """From a sample of the result. In a stack it may also run along one of the other axes."""
    errors, axes = Counter[Blur](), list[int | None](stack_axes(pair.noisy))
    for box in _sample(pair.result):
        if axes:
            box = middle_of(box, pair.result.axes, _STACK_SIDE)
        place = moved_into(box, pair.covered)
        result = as_floats(pair.result.given(box))
        result[np.isnan(as_floats(pair.noisy.fetch(place)))] = np.nan
        if np.isnan(result).all():
            continue
        result = result.clip(*(shown := np.nanpercentile(result, _SHOWN)))
        for axis in axes or [None]:
            depths = [0] if axis is None else [d for d in _DEPTHS if d < pair.noisy.shape[axis]]
            around = _Sums.around(pair.noisy, place, Blur(_WIDTHS[-1], axis, depths[-1]))
            for depth in depths:
                monitor.check()
                plane = around.along(axis, depth, place)
                for width in _WIDTHS:
                    error = np.nansum((plane.means(width, place).clip(*shown) - result) ** 2)
                    errors[Blur(width, axis, depth)] += error
    best = min(errors, key=errors.__getitem__, default=Blur(0))
    return best if best.depth else Blur(best.width)


def _sample(image: Planes) -> Iterator[Box]:
    channels = (spread_windows([image], channel, 0, 1) for channel in range(image.channels))
    return map(image.slices, islice(chain.from_iterable(zip(*channels, strict=True)), _WINDOWS))


def write_blurred(image: Planes, part: Box, blur: Blur, out: NDArray, monitor: Monitor) -> None:
    """Blur part of an image into `out`, a tile at a time. Bad pixels are copied."""
    tile = list(tile_shape(image.axes, out.shape, _TILE_SIDE))
    if blur.axis is not None:
        tile[blur.axis] = _TILE_PLANES
    tiles = list(boxes(out.shape, tile))
    monitor.total = len(tiles)
    for box in tiles:
        around = _Sums.around(image, place := moved_into(box, part), blur)
        means = around.along(blur.axis, blur.depth, place).means(blur.width, place)
        valid = around.sums[1][within(place, around.box)] > 0
        out[box] = means if valid.all() else np.where(valid, means, image.given(place))
        monitor.advance()
