"""Which pixels are read for the check. They depend on the image's shape alone, never on tiles."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes, Region

SURVEYED_PLANES = 5
_WHOLE, _WINDOW = 288, 96  # windows are whole blocks, so that no block straddles two


def spans(length: int) -> list[slice]:
    """All of a short side, or three stretches of a long one."""
    if length <= _WHOLE:
        return [slice(0, length)]
    starts = (length * sixths // 6 - _WINDOW // 2 for sixths in (1, 3, 5))
    return [slice(start, start + _WINDOW) for start in starts]


def is_read_whole(planes: Planes) -> bool:
    return max(planes.height, planes.width) <= _WHOLE


def read_sample(planes: Planes, plane: tuple[int, ...]) -> NDArray:
    """A plane's windows, side by side: (samples, height, width)."""

    def window(rows: slice, columns: slice) -> NDArray:
        size = rows.stop - rows.start, columns.stop - columns.start
        return planes.read(Region(0, plane, rows.start, columns.start, *size))

    return np.block([[window(r, c) for c in spans(planes.width)] for r in spans(planes.height)])


def planes_per_channel(planes: Planes) -> int:
    return math.prod(planes.plane_shape) // planes.channels


def surveyed_planes(planes: Planes, channel: int) -> Iterator[tuple[int, ...]]:
    """A few planes of one channel, from the first to the last, whatever the order of the axes."""
    letters = [planes.axes[axis] for axis in planes.plane_axes]
    total = planes_per_channel(planes)
    shares = np.linspace(0, 1, min(total, SURVEYED_PLANES))
    diagonal = {
        tuple(
            channel if letter == "C" else round(share * (length - 1))
            for letter, length in zip(letters, planes.plane_shape, strict=True)
        ): None
        for share in shares
    }
    return iter(diagonal)
