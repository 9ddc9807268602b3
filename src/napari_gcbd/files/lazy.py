"""Arrays that read only what is indexed, and hold no file open in between."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_gcbd.errors import GCBDError

Box = tuple[slice, ...]  # a start and a stop on every axis


class Unreadable(GCBDError):
    """A file that its library cannot read. It may show only when the damaged pixels are reached."""

    path: Path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises into a sentence."""
    try:
        yield
    except GCBDError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        failure = Unreadable(
            f"Cannot read {path} ({cause}). Check that the file is whole, readable, and of the "
            "format that its name says."
        )
        failure.path = path
        raise failure from error


def extent(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


class LazyArray:
    """An array in a file. `fetch` reads a box of it; any other index is cut from such a box."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], dtype: DTypeLike, fetch: Callable[[Box], NDArray]
    ) -> None:
        self.path, self.fetch = path, fetch
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype).newbyteorder("=")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} in {self.path.name}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> NDArray:
        box, within = zip(*map(_bounds, self._one_per_axis(key), self.shape), strict=True)
        if 0 in extent(box):
            return np.empty(extent(box), self.dtype)[within]
        with reading(self.path):
            return np.asarray(self.fetch(box), self.dtype).reshape(extent(box))[within]

    def _one_per_axis(self, key: Any) -> list[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((place for place, one in enumerate(keys) if one is Ellipsis), len(keys))
        given = keys[:gap] + keys[gap + 1 :]
        if len(given) > self.ndim:
            raise IndexError(f"too many indices for shape {self.shape}")
        return given[:gap] + [slice(None)] * (self.ndim - len(given)) + given[gap:]


def _bounds(key: Any, length: int) -> tuple[slice, Any]:
    """The span that an index touches, and the index within that span."""
    if not isinstance(key, slice):
        index = range(length)[operator.index(key)]
        return slice(index, index + 1), 0
    if not (chosen := range(length)[key]):
        return slice(0, 0), slice(None)
    first, last = sorted((chosen[0], chosen[-1]))
    return slice(first, last + 1), slice(None, None, chosen.step)


def by_plane(read_plane: Callable[[tuple[int, ...], Box], NDArray], rank: int, box: Box) -> NDArray:
    """Read a box through `read_plane(leading indices, box in the last `rank` axes)`."""
    leading, window = box[:-rank], box[-rank:]
    planes = [
        read_plane(tuple(span.start + i for span, i in zip(leading, plane, strict=True)), window)
        for plane in np.ndindex(extent(leading))
    ]
    return np.stack(planes).reshape(extent(box))


class RawArray:
    """Uncompressed pixels at an offset in a file.

    The file is mapped afresh for each access: pages of a lasting map count as the process's memory.
    """

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.path, self.offset, self.shape, self.dtype = path, offset, shape, np.dtype(dtype)

    def __getitem__(self, box: Box) -> NDArray:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[box])

    def __setitem__(self, box: Box, values: NDArray) -> None:
        np.memmap(self.path, self.dtype, "r+", self.offset, self.shape)[box] = values
