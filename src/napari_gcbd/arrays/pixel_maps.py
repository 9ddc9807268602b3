"""Arrays that say something of each pixel of an image: its variance, or that it is bad."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import letters_of
from napari_gcbd.arrays.containers import (
    computed,
    is_file_image,
    is_layer,
    is_xarray,
    known_of,
    unwrap,
)
from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.errors import GCBDError


@dataclass(frozen=True, eq=False)
class PixelMap:
    """An array of any kind, broadcast to an image's shape as it is read."""

    data: Any
    along: tuple[int, ...]  # the image's axis for each of the map's. Any, if that is one long

    def __getitem__(self, box: Box) -> NDArray:
        pairs = zip(self.along, self.data.shape, strict=True)
        within = tuple(box[axis] if length > 1 else slice(0, 1) for axis, length in pairs)
        part = known_values(computed(self.data[within]))
        return np.broadcast_to(self.aligned(part, len(box)), extent(box))

    def aligned(self, part: Any, ndim: int) -> Any:
        """Part of `data`, in numpy or dask, with the image's axes in the image's order."""
        long = [axis for axis, n in zip(self.along, self.data.shape, strict=True) if n > 1]
        part = part[(*(slice(None) if n > 1 else 0 for n in self.data.shape), ...)]
        part = part.transpose(np.argsort(long).tolist())
        return part[tuple(slice(None) if axis in long else None for axis in range(ndim))]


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


def _letters(given: Any) -> str:
    """Of the axes that a map names, with Q for the others."""
    if is_xarray(given):
        return "".join(letters_of(given.dims))
    if is_file_image(given) and given.axes_named:
        return given.axes.upper()
    # A layer's Y and X alone say nothing: every layer has them.
    if is_layer(given) and set(axes := known_of(given).axes or "") & set("TZC"):
        return axes
    return ""


def _by_names(
    found: Sequence[int | None], letters: str, of_map: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[int, ...] | None:
    """`found` holds the image's axis of the same name, for each of the map's that has one.

    Unnamed axes broadcast over the rest as in numpy. A name that the image lacks, such as Z for T,
    must have only one way to go.
    """
    left = [i for i, axis in enumerate(found) if axis is None]
    free = [axis for axis in range(len(shape)) if axis not in found]
    if any(letters[i] != "Q" for i in left):
        left, free = [i for i in left if of_map[i] > 1], [a for a in free if shape[a] > 1]
        if left and len(left) != len(free):
            return None
    taken = dict(zip(left[::-1], free[::-1], strict=False))
    along = [taken.get(i) if axis is None else axis for i, axis in enumerate(found)]
    pairs = zip(of_map, along, strict=True)
    fits = all(n == 1 or (axis is not None and n == shape[axis]) for n, axis in pairs)
    return tuple(axis or 0 for axis in along) if fits else None


def pixel_map(
    given: Any,
    noun: str,
    kinds: str,
    shape: tuple[int, ...],
    axes: str,
    dims: Sequence[object] = (),
) -> PixelMap:
    """Checks the shape and the type, which must be of one of numpy's `kinds`.

    Axes go by their names. `dims` holds an xarray image's, which another xarray may share.
    """
    data = unwrap(given)
    if not isinstance(data.dtype, np.dtype) or data.dtype.kind not in kinds:
        raise GCBDError(f"The {noun} is of type {data.dtype}. Pass an array of real numbers.")
    of_map, letters = tuple(data.shape), _letters(given)
    found = [axes.index(a) if a in axes and a != "Q" else None for a in letters]
    if is_xarray(given):
        found = [dims.index(d) if d in dims else a for d, a in zip(given.dims, found, strict=True)]
    named = any(axis is not None for axis in found)
    along = _by_names(found, letters, of_map, shape) if named else placement(of_map, shape, axes)
    if along is None:
        names = f" Its axes are {letters}, and the image's {axes}." if named else ""
        raise GCBDError(
            f"The {noun} has shape {of_map}, and the image {shape}.{names} Give it the "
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
