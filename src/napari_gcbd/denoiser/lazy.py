"""A result as a dask array."""

from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.planes import Planes


def _lengths(length: int, side: int) -> tuple[int, ...]:
    """dask takes a halo from the next chunk alone, so a thin last one joins the one before it."""
    sizes = tiles.lengths(length, max(side, tiles.HALO))
    if len(sizes) > 1 and sizes[-1] < tiles.HALO:
        return (*sizes[:-2], sizes[-2] + sizes[-1])
    return sizes


def _denoise_chunk(part: NDArray, denoise_tile: Any, block_info: dict) -> NDArray:
    axes, info = denoise_tile.axes, block_info[None]
    crop = []
    for axis in (axes.index("Y"), axes.index("X")):
        start = tiles.HALO if info["chunk-location"][axis] else 0
        crop.append(slice(start, start + info["chunk-shape"][axis]))
    channel = info["chunk-location"][axes.index("C")] if "C" in axes else 0
    result = denoise_tile(part, channel, tuple(crop))
    if not np.ma.isMaskedArray(part):
        return result
    window = tuple({"Y": crop[0], "X": crop[1]}.get(letter, slice(None)) for letter in axes)
    return np.ma.masked_array(result, np.ma.getmaskarray(part)[window])


def lazy_result(planes: Planes, denoise_tile: Callable[..., NDArray], side: int) -> da.Array:
    sizes = {"Y": _lengths(planes.height, side), "X": _lengths(planes.width, side), "S": -1}
    chunks = tuple(sizes.get(letter, 1) for letter in planes.axes)
    data = planes.data
    data = (
        data.rechunk(chunks)
        if isinstance(data, da.Array)
        else da.from_array(data, chunks, name=False)
    )
    depth = {
        axis: tiles.HALO if letter in "YX" and data.numblocks[axis] > 1 else 0
        for axis, letter in enumerate(planes.axes)
    }
    dtype = denoise_tile.dtype  # type: ignore[attr-defined]
    return da.overlap.overlap(data, depth, boundary="none", allow_rechunk=False).map_blocks(
        _denoise_chunk,
        dask.delayed(denoise_tile, traverse=False),  # in the graph once, not in every task
        chunks=data.chunks,
        meta=np.empty((0,) * data.ndim, dtype),
        dtype=dtype,
    )
