"""Which pixels are read for the check. They depend on the image's shape alone, never on tiles."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes, as_floats, region_of

SURVEYED_PLANES = 5  # the fewest whose median outlasts two odd frames
_WHOLE, _WINDOW = 288, 96  # windows are whole blocks, so that no block straddles two


def _spans(length: int) -> list[slice]:
    """All of a short side, or three stretches of a long one."""
    if length <= _WHOLE:
        return [slice(0, length)]
    starts = (length * sixths // 6 - _WINDOW // 2 for sixths in (1, 3, 5))
    return [slice(start, start + _WINDOW) for start in starts]


def sample_spans(planes: Planes) -> tuple[list[slice], list[slice]]:
    """Rows and columns. A mosaic's hold just those that each of its sites would get."""
    step = 2 if planes.is_mosaic else 1
    rows, columns = (
        [slice(step * span.start, step * span.stop) for span in _spans(length // step)]
        for length in (planes.height, planes.width)
    )
    return rows, columns


def read_sample(planes: Planes, plane: tuple[int, ...]) -> NDArray:
    """A plane's windows, side by side: (samples, height, width)."""
    rows, columns = sample_spans(planes)
    return np.block([[planes.read(region_of(plane, r, c)) for c in columns] for r in rows])


def cut_sample(planes: Planes, values: NDArray) -> NDArray:
    """`read_sample`, from a whole plane that is at hand."""
    rows, columns = sample_spans(planes)
    return np.block([[as_floats(values[:, r, c]) for c in columns] for r in rows])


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
