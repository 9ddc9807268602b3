"""Stage positions and tiles, which are separate images and not the planes of one."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from numpy.typing import DTypeLike, NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.files.lazy import LazyArray

Fetch = Callable[[Box], NDArray]


def by_position(
    path: Path, sizes: Mapping[str, int], dtype: DTypeLike, fetch: Fetch, position: str
) -> Iterator[LazyArray]:
    """An array for each index along the dimension `position`, if there is one."""
    shape = tuple(length for name, length in sizes.items() if name != position)
    if position not in sizes:
        yield LazyArray(path, shape, dtype, fetch)
        return
    for index in range(sizes[position]):
        yield LazyArray(path, shape, dtype, partial(_at, fetch, list(sizes).index(position), index))


def _at(fetch: Fetch, axis: int, index: int, box: Box) -> NDArray:
    return fetch((*box[:axis], slice(index, index + 1), *box[axis:])).squeeze(axis)
