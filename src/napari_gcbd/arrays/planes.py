"""The one door to an image: any kind of array, in any axis order, read a window at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import checked_axes, guess_axes
from napari_gcbd.arrays.containers import is_dask, unwrap
from napari_gcbd.errors import GCBDError

MAX_PIXELS = 2**42
MAX_CHANNELS = 64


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


class Planes:
    """An image seen as planes of (samples, height, width). Nothing is read until asked for."""

    def __init__(self, image: Any, axes: str | None = None) -> None:
        self.data, own_axes = unwrap(image)
        self.shape: tuple[int, ...] = tuple(self.data.shape)
        self.dtype = _checked_dtype(self.data)
        if len(self.shape) < 2 or 0 in self.shape:
            raise GCBDError(f"Shape {self.shape} is not an image: it needs two axes, none empty.")
        if not math.prod(self.shape) <= MAX_PIXELS:
            raise GCBDError(f"Shape {self.shape} is past the limit of 2^42 pixels. Split it up.")
        self.guessed = axes is None and own_axes is None
        self.axes = checked_axes(
            (own_axes or guess_axes(self.shape)) if axes is None else axes, self.shape
        )
        self.height, self.width = self.length("Y"), self.length("X")
        self.channels, self.samples = self.length("C"), self.length("S")
        self.plane_axes = [axis for axis, letter in enumerate(self.axes) if letter not in "YXS"]
        self.plane_shape = tuple(self.shape[axis] for axis in self.plane_axes)
        if self.channels * self.samples > MAX_CHANNELS:
            raise GCBDError(
                f"Axes {self.axes!r} give {self.channels * self.samples} channels; the limit is "
                f"{MAX_CHANNELS}. If they share one kind of noise, name that axis Z instead."
            )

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

    def fetch(self, index: tuple[slice, ...]) -> NDArray:
        """Part of the array, as it is stored; masked if the array is."""
        part = self.data[index]
        if is_dask(part):
            part = part.compute()
        return part if np.ma.isMaskedArray(part) else np.asarray(part)

    def read(self, region: Region) -> NDArray:
        """A region as float64 (samples, height, width), with NaN for each bad pixel."""
        return as_floats(to_samples_first(self.fetch(self.slices(region)), self.axes))


def _checked_dtype(data: Any) -> np.dtype:
    if not isinstance(data.dtype, np.dtype):
        raise GCBDError(f"Cannot read a {type(data).__name__}. Convert it to a numpy array.")
    if data.dtype.kind not in "uif":
        raise GCBDError(
            f"Pixels of type {data.dtype} cannot be denoised. Pass real numbers: integer or float."
        )
    return data.dtype.newbyteorder("=")


def result_type(dtype: np.dtype, keep_dtype: bool) -> np.dtype:
    """float32, or float64 where float32 cannot hold the input's values."""
    return dtype if keep_dtype else np.result_type(dtype, np.float32)


def _order(axes: str) -> list[int]:
    return sorted(range(len(axes)), key=lambda axis: "SYX".find(axes[axis]))


def to_samples_first(part: NDArray, axes: str) -> NDArray:
    """One plane that still has all the array's axes, as (samples, height, width)."""
    ordered = part.transpose(_order(axes))
    return ordered.reshape(-1, *ordered.shape[-2:])


def from_samples_first(plane: NDArray, axes: str) -> NDArray:
    """Undo `to_samples_first`."""
    shape = (1,) * len(axes) + plane.shape
    return plane.reshape(shape[-len(axes) :]).transpose(np.argsort(_order(axes)))


def as_floats(part: NDArray) -> NDArray:
    values = np.array(part, dtype=np.float64, order="C")
    if np.ma.is_masked(part):
        values[np.ma.getmaskarray(part)] = np.nan
    if part.dtype.kind == "f":
        values[np.isinf(values)] = np.nan
    return values


def as_list(images: Any) -> list[Any]:
    """One image or several, as a list. Nested lists of numbers are one image."""
    several = isinstance(images, list | tuple) and not any(
        isinstance(item, list | tuple | int | float) for item in images
    )
    if several and not images:
        raise GCBDError("The list of images is empty. Pass at least one.")
    return list(images) if several else [images]


def paired_with_axes(
    images: Any, axes: str | Sequence[str | None] | None, noun: str = "images"
) -> list[tuple[Any, str | None]]:
    """`axes` is one string for all the images, or one for each."""
    images = as_list(images)
    each: list[Any] = list(axes) if isinstance(axes, list | tuple) else [axes] * len(images)
    if len(each) != len(images):
        raise GCBDError(f"There are {len(images)} {noun} but {len(each)} axes strings.")
    return list(zip(images, each, strict=True))


def open_all(images: Any, axes: str | Sequence[str | None] | None) -> list[Planes]:
    return [Planes(image, own) for image, own in paired_with_axes(images, axes)]
