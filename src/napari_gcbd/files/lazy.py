"""Arrays that read only what is indexed, and hold no file open in between."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.limits import check_holds, reserve, size_in_bytes
from napari_gcbd.files.paths import stamp
from napari_gcbd.files.watch import Unreadable, Watch

_SKIP_FROM_BYTES = 2**14  # a shorter gap in a file is quicker to read than to seek past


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


class LazyArray:
    """An array in a file. `fetch` reads a box of it; any other index is cut from such a box.

    Once the file has changed, reading is an error: its pixels would be another image's.
    """

    def __init__(
        self, path: Path, shape: tuple[int, ...], dtype: DTypeLike, fetch: Callable[[Box], NDArray]
    ) -> None:
        self.path, self.fetch = path, fetch
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype).newbyteorder("=")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._watch = Watch([path], quick=True)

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
            try:
                return np.asarray(self.fetch(box), self.dtype).reshape(extent(box))[within]
            finally:
                self._watch.check()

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


def decoded_whole(path: Path, decode: Callable[[Path], NDArray]) -> Callable[[Box], NDArray]:
    """Fetches boxes from a format that has no tiles. Only the last file's pixels are kept."""
    version = stamp([path])
    return lambda box: _decoded(decode, path, version)[box].copy()


@lru_cache(maxsize=1)
def _decoded(decode: Callable[[Path], NDArray], path: Path, version: str) -> NDArray:
    return decode(path)


class RawArray:
    """Uncompressed pixels at an offset in a file.

    The file is not mapped: a full disk, or a file that is cut short, would kill the process.
    """

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.path, self.offset, self.dtype = path, int(offset), np.dtype(dtype)
        self.shape, self._reserved = tuple(map(int, shape)), False

    def checked(self) -> "RawArray":
        """Refuses a file that ends before the pixels do."""
        check_holds(self.path, self.offset + size_in_bytes(self), self.path.stat().st_size)
        return self

    def lazy(self) -> LazyArray:
        return LazyArray(self.path, self.shape, self.dtype, self.checked().__getitem__)

    def __getitem__(self, box: Box) -> NDArray:
        values = np.empty(extent(box), self.dtype)
        with self.path.open("rb") as file:
            for index, start, shape, part in self._stretches(box):
                values[index] = self._read(file, start, shape)[part]
        return values

    def __setitem__(self, box: Box, values: NDArray) -> None:
        with self.path.open("r+b") as file:
            if not self._reserved:
                reserve(file, self.offset, size_in_bytes(self))
                self._reserved = True
            for index, start, shape, part in self._stretches(box):
                if values[index].shape == shape:
                    stretch = np.ascontiguousarray(values[index], self.dtype)
                else:
                    stretch = self._read(file, start, shape)
                    stretch[part] = values[index]
                file.seek(start)
                file.write(stretch.data)

    def _stretches(self, box: Box) -> Iterator[tuple[tuple[int, ...], int, tuple[int, ...], Box]]:
        """The unbroken stretches of the file that cover a box.

        Each comes as its index in the box, its first byte, its shape, and the part that is wanted.
        """
        sides, axes = extent(box), range(len(box))
        strides = [math.prod(self.shape[axis + 1 :]) * self.dtype.itemsize for axis in axes]
        wanted = [math.prod(sides[axis + 1 :]) * self.dtype.itemsize for axis in axes]
        along = next(axis for axis in axes if strides[axis] - wanted[axis] < _SKIP_FROM_BYTES)
        first = self.offset + sum(int(box[a].start) * strides[a] for a in range(along + 1))
        shape, part = (sides[along], *self.shape[along + 1 :]), (slice(None), *box[along + 1 :])
        for index in np.ndindex(sides[:along]):
            yield index, first + sum(map(operator.mul, index, strides)), shape, part

    def _read(self, file: BinaryIO, start: int, shape: tuple[int, ...]) -> NDArray:
        stretch = np.empty(shape, self.dtype)
        file.seek(start)
        if file.readinto(stretch.data) < stretch.nbytes:  # type: ignore[attr-defined]
            raise OSError("the file ends before its pixels do")
        return stretch
