"""Telling whether two arrays are handles of the same stored pixels.

As in `containers`, the kinds are known by their attributes.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from napari_gcbd.arrays.containers import is_dask, is_xarray


class _Place(NamedTuple):
    path: Path  # of a file or store, and on into it
    start: float = 0  # bytes
    stop: float = math.inf

    def meets(self, other: "_Place") -> bool:
        nested = self.path.is_relative_to(other.path) or other.path.is_relative_to(self.path)
        return nested and self.start < other.stop and other.start < self.stop


def may_share_pixels(written: Any, read: Any) -> bool:
    """Whether writing to one could change what is read from the other."""
    written = next(_holders(written))
    place = _place(written)
    for held in _holders(read):
        both_numpy = isinstance(written, np.ndarray) and isinstance(held, np.ndarray)
        if held is written or (both_numpy and np.may_share_memory(written, held)):
            return True
        if place and (other := _place(held)) and place.meets(other):
            return True
    return False


def _holders(array: Any) -> Iterator[Any]:
    """The arrays that this one reads from."""
    if is_xarray(array):
        array = array.data
    yield array
    if is_dask(array):
        for layer in array.dask.layers.values():
            if layer.is_materialized():  # the others only describe work
                yield from (getattr(node, "value", node) for node in layer.values())


def _place(array: Any) -> _Place | None:
    if isinstance(array, np.ndarray):
        return _mapped(array)
    if hasattr(array, "store_path"):  # Zarr
        return _Place(_real(getattr(array.store, "root", str(array.store))) / array.path)
    if hasattr(array, "read_direct"):  # HDF5, whose hash is the same under every name
        return _Place(_real(array.file.filename) / str(hash(array)))
    if isinstance(getattr(array, "path", None), Path):  # from `gcbd.read`
        return _Place(_real(array.path))
    return None


def _mapped(array: np.ndarray) -> _Place | None:
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if not isinstance(whole, np.memmap) or whole.filename is None:
        return None
    shift = whole.offset - byte_bounds(whole)[0]
    return _Place(_real(whole.filename), *(bound + shift for bound in byte_bounds(array)))


def _real(path: Any) -> Path:
    return Path(os.path.realpath(path))
