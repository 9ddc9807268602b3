"""The exposures to combine: checked against each other, and read a window at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import is_layer
from napari_gcbd.arrays.planes import (
    Planes,
    as_floats,
    as_list,
    as_planes,
    paired_with_axes,
    to_samples_first,
)
from napari_gcbd.arrays.regions import region_of
from napari_gcbd.arrays.tiles import TILE, spans
from napari_gcbd.errors import GCBDError


class Band(NamedTuple):
    """A frame's pixels of one colour that lie on a square grid: a sample, or a mosaic's site."""

    sample: int
    corner: complex = 0j
    pitch: int = 1

    def of(self, window: NDArray) -> NDArray:
        """From (samples, height, width) that start on an even row and column."""
        row, column = int(self.corner.imag), int(self.corner.real)
        return window[self.sample, row :: self.pitch, column :: self.pitch]

    def own(self, places: Any) -> Any:
        """A frame's places on this band's grid."""
        return (places - self.corner) / self.pitch


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    planes: Planes
    axis: int | None = None  # of the stack that it is part of
    index: int = 0

    def without_axis(self, values: Any) -> tuple[Any, ...]:
        return tuple(value for axis, value in enumerate(values) if axis != self.axis)

    @property
    def axes(self) -> str:
        return "".join(self.without_axis(self.planes.axes))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.without_axis(self.planes.shape)

    @property
    def plane_indices(self) -> list[tuple[int, ...]]:
        lengths = zip(self.axes, self.shape, strict=True)
        return list(np.ndindex(*(n for letter, n in lengths if letter not in "YXS")))

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(self.planes.dtype, np.float32)

    def _in_stack(self, plane: tuple[int, ...]) -> tuple[int, ...]:
        if self.axis is None:
            return plane
        at = self.planes.plane_axes.index(self.axis)
        return (*plane[:at], self.index, *plane[at:])

    def channel_of(self, plane: tuple[int, ...]) -> int:
        return self.planes.channel_of(self._in_stack(plane))

    def read(self, plane: tuple[int, ...], rows: slice, columns: slice) -> NDArray:
        """(samples, height, width), with NaN for each bad pixel."""
        # Not `Planes.read`, which fills spikes: here the other frames say what is one.
        part = self.planes.fetch(
            self.planes.slices(region_of(self._in_stack(plane), rows, columns))
        )
        return as_floats(to_samples_first(part, self.planes.axes)).astype(self.dtype)

    def whole(self, plane: tuple[int, ...]) -> NDArray:
        columns = slice(0, self.planes.width)
        strips = [self.read(plane, rows, columns) for rows in spans(self.planes.height, TILE)]
        return np.concatenate(strips, axis=1)


def frames_of(images: Any, axes: Any) -> list[Frame]:
    """A list's images, or a stack's frames."""
    frames = []
    for number, (image, its_axes) in enumerate(paired_with_axes(images, axes, "frames")):
        planes = as_planes(image, its_axes).stored
        named = image if is_layer(image) else planes.source
        frames.append(Frame(f"frame {number}" if named is None else named.name, planes))
    first = frames[0]
    if len(as_list(images)) == 1:
        return _of_stack(first)
    for frame in frames:
        if frame.shape != first.shape or _roles(frame.axes) != _roles(first.axes):
            raise GCBDError(
                f"{frame.name} has shape {frame.shape} and axes {frame.axes}, and {first.name} "
                f"{first.shape} and {first.axes}. Crop them alike, or leave one of them out."
            )
    return frames


def _roles(axes: str) -> str:
    return axes.replace("T", "Q").replace("Z", "Q")


def _of_stack(stack: Frame) -> list[Frame]:
    """Slices and channels are no repeats of each other."""
    lengths = list(enumerate(zip(stack.axes, stack.shape, strict=True)))
    repeats = [axis for letter in "TQ" for axis, (a, n) in lengths if a == letter and n > 1]
    if not repeats:
        raise GCBDError(
            f"One image with axes {stack.axes} and shape {stack.shape} has no frames to combine. "
            "Give two exposures or more; or, if an axis counts them, name it T."
        )
    count = stack.shape[repeats[0]]
    return [Frame(f"frame {i}", stack.planes, repeats[0], i) for i in range(count)]


def colours_of(frame: Frame) -> list[list[Band]]:
    """The bands that make each of the result's samples. A mosaic has two of green."""
    planes = frame.planes
    if not planes.is_mosaic:
        return [[Band(sample)] for sample in range(planes.samples)]
    sites = [Band(0, complex(column, row), 2) for row, column in np.ndindex(2, 2)]
    pattern = planes.declared_mosaic
    if not isinstance(pattern, str):
        pattern = _likely_pattern(frame, sites)
    if sorted(pattern := pattern.upper()) != sorted("RGGB"):
        raise GCBDError(
            f"A mosaic of {pattern[:16]!a} filters cannot be turned into red, green and blue. "
            "Demosaic the frames first."
        )
    return [[site for site, own in zip(sites, pattern, strict=True) if own == c] for c in "RGB"]


def _likely_pattern(frame: Frame, sites: list[Band]) -> str:
    """The greens are the diagonal whose levels agree. Nothing tells red from blue."""
    corner = (slice(0, min(n, TILE)) for n in (frame.planes.height, frame.planes.width))
    window = frame.read(frame.plane_indices[0], *corner)
    a, b, c, d = (np.ma.masked_invalid(site.of(window)).mean() for site in sites)
    return "GRBG" if abs(a - d) < abs(b - c) else "RGGB"
