"""Rectangles in an image's planes, and the little that is needed to draw a sample of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from napari_gcbd.arrays.beam import Beam
from napari_gcbd.arrays.tiles import Box


class Region(NamedTuple):
    """A rectangle in one plane of one of several images.

    `plane` holds an index for every axis other than Y, X and S, in the array's order.
    """

    image: int
    plane: tuple[int, ...]
    top: int
    left: int
    height: int
    width: int


def region_of(plane: tuple[int, ...], rows: slice, columns: slice) -> Region:
    return Region(
        0, plane, rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
    )


class Readable(ABC):
    """An image's layout. `Planes` adds all that is known of its pixels, some of it from samples."""

    def __init__(self, shape: tuple[int, ...], axes: str, beam: Beam | None) -> None:
        self.shape, self.axes, self.beam = shape, axes, beam
        self.height, self.width = self.length("Y"), self.length("X")
        self.channels, self.samples = self.length("C"), self.length("S")
        self.plane_axes = [axis for axis, letter in enumerate(axes) if letter not in "YXS"]
        self.plane_shape = tuple(shape[axis] for axis in self.plane_axes)

    @abstractmethod
    def read(self, region: Region) -> NDArray:
        """A region as float64 (samples, height, width), with NaN where bad."""

    def length(self, letter: str) -> int:
        return self.shape[self.axes.index(letter)] if letter in self.axes else 1

    def channel_of(self, plane: Sequence[int]) -> int:
        return plane[self.plane_axes.index(self.axes.index("C"))] if "C" in self.axes else 0

    def slices(self, region: Region) -> tuple[slice, ...]:
        """The index of a region in the array, keeping every axis."""
        window = {
            "Y": slice(region.top, region.top + region.height),
            "X": slice(region.left, region.left + region.width),
            "S": slice(0, self.samples),
        }
        plane = (slice(index, index + 1) for index in region.plane)
        return tuple(window.get(letter) or next(plane) for letter in self.axes)

    def plane_of(self, box: Box) -> tuple[int, ...]:
        """The index of a box's first plane."""
        return tuple(box[axis].start for axis in self.plane_axes)
