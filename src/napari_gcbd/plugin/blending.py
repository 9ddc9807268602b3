"""Arrays made from an input and its result with no further denoising: blends and residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import computed
from napari_gcbd.arrays.tiles import Box, tile_shape, whole_box

AT_ONCE_VALUES = 2**23  # these take about 50 ms, which a slider can wait for


def prepare(values: int) -> None:
    """From a worker: importing dask would hold the viewer at the slider's first move."""
    if values > AT_ONCE_VALUES:
        import_module("dask.array")


def blends(noisy: Sequence[Any], clean: Sequence[Any], axes: str, strength: float) -> list[Any]:
    """For each level of a pyramid, finest first: the input less `strength` times its noise."""
    if strength == 1:
        return list(clean)
    return _mixed(noisy, clean, axes, clean[0].dtype, partial(_blend, strength))


def residuals(noisy: Sequence[Any], clean: Sequence[Any], axes: str) -> list[Any]:
    return _mixed(noisy, clean, axes, np.result_type(clean[0].dtype, np.float32), np.subtract)


def _blend(strength: float, noisy: NDArray, clean: NDArray) -> NDArray:
    # An infinite pixel is the same in both, and stays so.
    return np.where(noisy == clean, clean, noisy - strength * (noisy - clean))


def _mixed(
    noisy: Sequence[Any], clean: Sequence[Any], axes: str, dtype: np.dtype, mix: Callable
) -> list[Any]:
    """A small array is made now. A large one is a dask array, made as it is shown or measured."""
    levels = []
    for level in clean:
        nearest = min(noisy, key=lambda other: abs(np.log(np.prod(other.shape) / level.size)))
        lazy = _Mixed(nearest, level, mix, level.shape, level.ndim, dtype)
        if clean[0].size <= AT_ONCE_VALUES:
            levels.append(lazy[whole_box(level.shape)])
        else:
            import dask.array as da

            chunks, empty = tile_shape(axes, level.shape), np.empty(0, dtype)
            levels.append(da.from_array(lazy, chunks, name=False, fancy=False, meta=empty))
    return levels


@dataclass(frozen=True, eq=False)
class _Mixed:
    noisy: Any
    clean: Any
    mix: Callable[[NDArray, NDArray], NDArray]
    shape: tuple[int, ...]
    ndim: int
    dtype: np.dtype

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray:
        floats, noisy = np.result_type(self.dtype, np.float32), self._input(key)
        with np.errstate(invalid="ignore"):
            mixed = self.mix(noisy.astype(floats), np.asarray(self.clean[key], floats))
            if self.dtype.kind == "f":
                return mixed.astype(self.dtype, copy=False)
            # No float holds every 64-bit integer.
            return np.where(mixed == noisy, noisy, np.rint(mixed).astype(self.dtype))

    def _input(self, key: tuple[Any, ...]) -> NDArray:
        if self.noisy.shape == self.shape:
            return np.asarray(computed(self.noisy[key]))
        # A coarse level that the input's pyramid lacks, and that is only for display.
        sides = zip(key, self.shape, self.noisy.shape, strict=True)
        nearest = [np.arange(n)[part] * theirs // n for part, n, theirs in sides]
        box: Box = tuple(slice(int(np.min(i)), int(np.max(i)) + 1) for i in nearest)
        rows = np.ix_(*(np.ravel(i) - span.start for i, span in zip(nearest, box, strict=True)))
        shape = [len(i) for i in nearest if np.ndim(i)]
        return np.asarray(computed(self.noisy[box]))[rows].reshape(shape)
