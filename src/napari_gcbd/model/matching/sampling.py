"""Which pixels are read for the check."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import region_of

SURVEYED_PLANES = 5  # the fewest whose median outlasts two odd frames
_WHOLE, _WINDOW = 288, 96  # windows are whole blocks, so that no block straddles two


def _spans(length: int) -> list[slice]:
    """All of a short side, or three stretches of a long one."""
    if length <= _WHOLE:
        return [slice(0, length)]
    starts = (length * sixths // 6 - _WINDOW // 2 for sixths in (1, 3, 5))
    return [slice(start, start + _WINDOW) for start in starts]


def read_sample(planes: Planes, plane: tuple[int, ...]) -> NDArray:
    """A plane's windows, side by side: (samples, height, width)."""
    rows, columns = _spans(planes.height), _spans(planes.width)
    return np.block([[planes.read(region_of(plane, r, c)) for c in columns] for r in rows])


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
