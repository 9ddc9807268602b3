"""Moving an image into a file a tile at a time, in the order of axes that the format wants."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import is_dask
from napari_gcbd.arrays.tiles import Box, boxes, tile_shape
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image
from napari_gcbd.files.units import is_time
from napari_gcbd.files.watch import Watch


@runtime_checkable
class Computed(Protocol):
    """Pixels that are made while they are written, in tiles of a fixed order."""

    def ticket(self) -> str:
        """Equal for two runs only if they give the same tiles."""

    def tiles(self, start: int) -> Iterator[tuple[Box, NDArray]]:
        """The tiles from number `start` on."""


@dataclass(frozen=True)
class _Sink:
    """Takes tiles in an image's axes, for an array that has those listed in `order`."""

    array: Any
    order: Sequence[int]  # axes that it leaves out have length one
    encode: Callable[[NDArray], NDArray]

    def __setitem__(self, box: Box, values: NDArray) -> None:
        place, ordered = reordered(box, values, self.order)
        self.array[place] = self.encode(ordered)


def reordered(box: Box, values: NDArray, order: Sequence[int]) -> tuple[Box, NDArray]:
    """A tile's place and values in an array that has the axes listed in `order`."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values, np.nan) if values.dtype.kind == "f" else values.data  # type: ignore[assignment]
    dropped = [axis for axis in range(len(box)) if axis not in order]
    ordered = np.asarray(values).transpose(*dropped, *order)[(0,) * len(dropped)]
    return tuple(box[axis] for axis in order), ordered


def fill(
    array: Any,
    image: Image,
    order: Sequence[int] = (),
    encode: Callable[[NDArray], NDArray] = np.asarray,
) -> None:
    """`encode` turns a tile's values into those that are stored."""
    sink, data = _Sink(array, order or range(len(image.axes)), encode), image.data
    if isinstance(data, Computed):
        for box, values in data.tiles(0):
            sink[box] = values
        return
    watch = Watch(image.origin.files if image.origin and not isinstance(data, np.ndarray) else ())
    if is_dask(data):  # slicing it tile by tile would compute a large chunk many times
        data.store(sink, lock=True, scheduler="threads")
    else:
        for box in boxes(image.shape, tile_shape(image.axes, image.shape)):
            sink[box] = data[box]
    watch.check()


def without_unnamed(image: Image, format_name: str) -> Image:
    """With each long Q called Z or T, for formats that have no unnamed axis."""
    letters, free = list(image.axes), [letter for letter in "TZ" if letter not in image.axes]
    for axis in reversed(range(len(letters))):
        if letters[axis] == "Q" and image.shape[axis] > 1:
            if not free:
                raise GCBDError(
                    f"{format_name} cannot hold axes {image.axes} of shape {image.shape}. Name the "
                    "Q axes with letters of TZC, or write a plain .tif or a .fits file."
                )
            in_time = image.units and is_time(image.units[axis])
            letters[axis] = free.pop(0 if in_time else -1)
    return replace(image, axes="".join(letters))
