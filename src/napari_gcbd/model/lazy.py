"""A plan as a dask array: its tiles are the chunks, and dask does the reading."""

from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.containers import rewrap
from napari_gcbd.arrays.fill_values import FillValues
from napari_gcbd.arrays.pixel_maps import PixelMap, known_values
from napari_gcbd.arrays.planes import Planes, flagged, to_samples_first
from napari_gcbd.arrays.spikes.finder import SpikeFinder
from napari_gcbd.arrays.spikes.masks import finder_for
from napari_gcbd.model.grid import Grid
from napari_gcbd.model.tile import TilePlane, TileWorker


def lazy_result(planes: Planes, grid: Grid, worker: TileWorker) -> da.Array:
    chunks = tuple(1 if axis == grid.axis else n for axis, n in enumerate(grid.chunks))
    data = source = _chunked(planes.data, chunks)
    if planes.bad is not None:
        masked = np.ma.empty((0,) * data.ndim, data.dtype)
        data = da.map_blocks(flagged, data, _broadcast(planes.bad, data), meta=masked)
    tile_planes = da.map_blocks(
        _tile_plane,
        _without_fills(_with_halo(data, grid), planes),
        planes.variance and _with_halo(_broadcast(planes.variance, data), grid),
        planes.axes,
        dask.delayed(finder_for(planes).set_aside, traverse=False),
        chunks=(1,) * data.ndim,
        meta=np.empty((0,) * data.ndim, object),
        dtype=object,
    )
    result = _tiles(tile_planes, grid, worker)
    return da.map_blocks(rewrap, result, source.rechunk(result.chunks), meta=result._meta)


def _tiles(tile_planes: da.Array, grid: Grid, worker: TileWorker) -> da.Array:
    """A task for each tile, which takes the planes that it shares with others from theirs."""
    name, shared = f"gcbd-{uuid4().hex}", dask.delayed((worker, grid), traverse=False)
    tasks: dict[Any, tuple] = {}
    for index in grid.indices():
        needed = [index]
        if (axis := grid.axis) is not None:
            span = grid.outer(grid.box(index))[axis]
            needed = [(*index[:axis], i, *index[axis + 1 :]) for i in range(span.start, span.stop)]
        tasks[name, *index] = _tile, shared.key, index, [(tile_planes.name, *i) for i in needed]
    graph = HighLevelGraph.from_collections(name, tasks, [tile_planes, shared])  # type: ignore[list-item]
    chunks = da.core.normalize_chunks(grid.chunks, grid.shape)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), worker.dtype))


def _tile(shared: tuple[TileWorker, Grid], index: tuple, planes: list[NDArray]) -> NDArray:
    worker, grid = shared
    return worker(grid.piece(grid.box(index), [plane.item() for plane in planes]))


def _tile_plane(
    values: NDArray,
    variance: NDArray | None,
    axes: str,
    spikes: SpikeFinder,
    block_id: tuple,
) -> NDArray:
    """A block that holds one object."""
    filled = spikes.filled(values, axes, block_id[axes.index("C")] if "C" in axes else 0)
    plane = TilePlane(
        to_samples_first(values, axes),
        None if variance is None else to_samples_first(variance, axes),
        None if filled is values else to_samples_first(filled, axes),
    )
    return np.full((1,) * len(axes), plane)


def _without_fills(data: da.Array, planes: Planes) -> da.Array:
    """Of blocks that hold one channel and all its samples."""
    fills = dask.delayed(planes.fill_values, traverse=False)
    return data.map_blocks(_fills_masked, fills, meta=np.ma.empty((0,) * data.ndim, data.dtype))


def _fills_masked(block: NDArray, fills: FillValues, block_id: tuple) -> NDArray:
    index = (slice(at, at + length) for at, length in zip(block_id, block.shape, strict=True))
    return fills.masked(block, tuple(index))


def _with_halo(data: da.Array, grid: Grid) -> da.Array:
    """In Y and X. dask's own `overlap` cannot take a halo wider than the last chunk."""
    for axis in map(grid.axes.index, "YX"):
        length = grid.shape[axis]
        inner = tiles.spans(length, grid.chunks[axis])
        outer = [tiles.widened(span, grid.halo[axis], length) for span in inner]
        lengths = tuple(span.stop - span.start for span in outer)
        parts = [data[(slice(None),) * axis + (span,)] for span in outer]
        data = da.concatenate(parts, axis).rechunk({axis: lengths})
    return data


def _chunked(array: Any, chunks: tuple) -> da.Array:
    if isinstance(array, da.Array):
        return array.rechunk(chunks)
    return da.from_array(array, chunks, name=False)


def _broadcast(pixel_map: PixelMap, like: da.Array) -> da.Array:
    pairs = zip(pixel_map.along, pixel_map.data.shape, strict=True)
    data = _chunked(pixel_map.data, tuple(like.chunks[axis] if n > 1 else 1 for axis, n in pairs))
    data = data.map_blocks(known_values, meta=np.empty((0,) * data.ndim, data.dtype))
    return da.broadcast_to(pixel_map.aligned(data, like.ndim), like.shape, like.chunks)
