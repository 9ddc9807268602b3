"""Arrays that say something of each pixel of an image: its variance, or that it is bad."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import computed, unwrap
from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.errors import GCBDError


@dataclass(frozen=True, eq=False)
class PixelMap:
    """An array of any kind, broadcast to an image's shape as it is read."""

    data: Any
    along: tuple[int, ...]  # the image's axis for each of the map's

    def __getitem__(self, box: Box) -> NDArray:
        lengths = dict(zip(self.along, self.data.shape, strict=True))
        within = tuple(box[axis] if lengths[axis] > 1 else slice(0, 1) for axis in self.along)
        missing = [axis for axis in range(len(box)) if axis not in lengths]
        part = known_values(computed(self.data[within]))
        return np.broadcast_to(np.expand_dims(part, missing), extent(box))


def known_values(part: NDArray) -> NDArray:
    """NaN where a map is masked: that is no variance, and counts as a flag."""
    if np.ma.is_masked(part):
        return np.ma.filled(part.astype(np.float64), np.nan)
    return np.asarray(part)


def placement(of_map: tuple[int, ...], shape: tuple[int, ...], axes: str) -> tuple[int, ...] | None:
    """One plane's shape lies along Y and X, and any other broadcasts as in numpy, if it can."""
    plane = tuple(axis for axis, letter in enumerate(axes) if letter in "YX")
    if of_map == tuple(shape[axis] for axis in plane):
        return plane
    along = tuple(range(len(shape) - len(of_map), len(shape)))
    fits = len(of_map) <= len(shape) and all(
        length in (1, shape[axis]) for length, axis in zip(of_map, along, strict=True)
    )
    return along if fits else None


def pixel_map(given: Any, noun: str, kinds: str, shape: tuple[int, ...], axes: str) -> PixelMap:
    """Checks the shape and the type, which must be of one of numpy's `kinds`."""
    data = unwrap(given)
    if not isinstance(data.dtype, np.dtype) or data.dtype.kind not in kinds:
        raise GCBDError(f"The {noun} is of type {data.dtype}. Pass an array of real numbers.")
    if (along := placement(tuple(data.shape), shape, axes)) is None:
        raise GCBDError(
            f"The {noun} has shape {tuple(data.shape)}, and the image {shape}. Give it the "
            "image's shape, that of one plane, or one that broadcasts to the image's."
        )
    return PixelMap(data, along)


def check_is_positive(variance: PixelMap) -> None:
    """Odd pixels may lack a variance, but not all. What is not in memory is left unread."""
    if isinstance(variance.data, np.ndarray) and not np.fmax.reduce(variance.data, None) > 0:
        raise GCBDError(
            "The variance has no value above zero. Pass the square of each pixel's error, or "
            "leave it out."
        )
