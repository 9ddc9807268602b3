"""A bounded sample of windows, spread over any number of images of any size."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from napari_gcbd.arrays.regions import Readable, Region

_LARGE, _SMALL = 512, 256
_GOLDEN = (5**0.5 - 1) / 2


def _spread(count: int) -> Iterator[int]:
    """Every number below `count`, in an order whose every beginning covers the range evenly."""
    stride = max(1, round(count * _GOLDEN))
    while math.gcd(stride, count) != 1:
        stride += 1
    return ((count // 2 + turn * stride) % count for turn in range(count))


def _cut(length: int, side: int, index: int, unit: int) -> tuple[int, int]:
    """Start and size of a window; the last takes the remainder, so that none is a sliver."""
    side = -(-side // unit) * unit
    start = index * side
    return start, side if start + 2 * side <= length else length - start


def _windows(image: int, planes: Readable, channel: int, side: int, unit: int) -> Iterator[Region]:
    rounded = -(-side // unit) * unit
    grid = [max(1, length // rounded) for length in (planes.height, planes.width)]
    letters = [planes.axes[axis] for axis in planes.plane_axes]
    shape = [1 if a == "C" else n for a, n in zip(letters, planes.plane_shape, strict=True)]
    for flat in _spread(math.prod(shape + grid)):
        *plane, row, column = (int(i) for i in np.unravel_index(flat, shape + grid))
        top, height = _cut(planes.height, side, row, unit)
        left, width = _cut(planes.width, side, column, unit)
        plane = [channel if a == "C" else i for a, i in zip(letters, plane, strict=True)]
        yield Region(image, tuple(plane), top, left, height, width)


def spread_windows(
    images: Sequence[Readable], channel: int, pixels: int, unit: int
) -> Iterator[Region]:
    """Windows of one channel that start on multiples of `unit`, taking the images in turn.

    They are small where only `pixels` of many will be read, so that the sample spreads further.
    """
    total = sum(math.prod(p.shape) // (p.channels * p.samples) for p in images)
    side = _LARGE if total <= pixels else _SMALL
    sources = [_windows(i, images[i], channel, side, unit) for i in _spread(len(images))]
    while sources:
        windows = [next(source, None) for source in sources]
        yield from filter(None, windows)
        sources = [source for source, window in zip(sources, windows, strict=True) if window]
