"""Stage positions and tiles, which are separate images and not the planes of one."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from numpy.typing import DTypeLike, NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.files.lazy import LazyArray

Fetch = Callable[[Box], NDArray]


def by_position(
    path: Path, sizes: Mapping[str, int], dtype: DTypeLike, fetch: Fetch, position: str
) -> Iterator[tuple[LazyArray, str]]:
    """An array and its axes for each index along the dimension `position`, if there is one."""
    names = [name for name in sizes if name != position]
    shape = tuple(sizes[name] for name in names)
    axes = axes_from_names(names, shape, rgb=False)
    if position not in sizes:
        yield LazyArray(path, shape, dtype, fetch), axes
        return
    for index in range(sizes[position]):
        fetch_one = partial(_at, fetch, list(sizes).index(position), index)
        yield LazyArray(path, shape, dtype, fetch_one), axes


def _at(fetch: Fetch, axis: int, index: int, box: Box) -> NDArray:
    return fetch((*box[:axis], slice(index, index + 1), *box[axis:])).squeeze(axis)
