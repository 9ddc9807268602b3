"""A result as a dask array."""

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.neighbours import OFFSETS
from napari_gcbd.arrays.planes import Planes, as_floats, to_samples_first
from napari_gcbd.denoiser.tile import Piece, TileDenoiser
from napari_gcbd.matching.following import Follower
from napari_gcbd.matching.sampling import spans


def _lengths(length: int, side: int) -> tuple[int, ...]:
    """dask takes a halo from the next chunk alone, so a thin last one joins the one before it."""
    sizes = tiles.lengths(length, max(side, tiles.HALO))
    if len(sizes) > 1 and sizes[-1] < tiles.HALO:
        return (*sizes[:-2], sizes[-2] + sizes[-1])
    return sizes


def _channel_at(location: tuple[int, ...], axes: str) -> int:
    return location[axes.index("C")] if "C" in axes else 0


def _follow_plane(sample: NDArray, follower: Follower, axes: str, block_id: tuple) -> NDArray:
    plane = tuple(at for at, letter in zip(block_id, axes, strict=True) if letter not in "YXS")
    values = as_floats(to_samples_first(sample, axes))
    adaptations = follower.follow_lazily(plane, _channel_at(block_id, axes), values)
    return np.full((1,) * len(axes), adaptations, object)


def _adaptations(data: da.Array, axes: str, follower: Follower) -> da.Array:
    """One object for each plane, which all its tiles wait for. No other plane is read for it."""
    for axis in (axes.index("Y"), axes.index("X")):
        windows = [data[(slice(None),) * axis + (span,)] for span in spans(data.shape[axis])]
        data = da.concatenate(windows, axis).rechunk({axis: -1})
    return data.map_blocks(
        _follow_plane,
        dask.delayed(follower, traverse=False),
        axes,
        chunks=(1,) * data.ndim,
        meta=np.empty((0,) * data.ndim, object),
        dtype=object,
    )


def _shifted(data: da.Array, axis: int, offset: int) -> da.Array:
    """Each plane's neighbour in its place. Where there is none, the plane itself stands in."""
    if abs(offset) >= data.shape[axis]:
        return data
    first, second = (
        data[(slice(None),) * axis + (span,)]
        for span in (
            (slice(offset, None), slice(-offset, None))
            if offset > 0
            else (slice(-offset), slice(offset))
        )
    )
    return da.concatenate([first, second], axis)


def _denoise_chunk(
    part: NDArray,
    denoise_tile: TileDenoiser,
    adaptations: NDArray | None,
    along: int | None,
    *shifted: NDArray,
    block_info: dict,
) -> NDArray:
    axes, info = denoise_tile.axes, block_info[None]
    crop = []
    for axis in (axes.index("Y"), axes.index("X")):
        start = tiles.HALO if info["chunk-location"][axis] else 0
        crop.append(slice(start, start + info["chunk-shape"][axis]))
    own = {} if adaptations is None else adaptations.item()
    neighbours = tuple(
        other if 0 <= info["chunk-location"][along] + offset < info["shape"][along] else None
        for offset, other in zip(OFFSETS, shifted, strict=False)
    )
    channel = _channel_at(info["chunk-location"], axes)
    result = denoise_tile(Piece(part, channel, (crop[0], crop[1]), own, neighbours))
    if not np.ma.isMaskedArray(part):
        return result
    window = tuple({"Y": crop[0], "X": crop[1]}.get(letter, slice(None)) for letter in axes)
    return np.ma.masked_array(result, np.ma.getmaskarray(part)[window])


def lazy_result(
    planes: Planes,
    denoise_tile: TileDenoiser,
    side: int,
    follower: Follower | None,
    along: int | None,
) -> da.Array:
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
    dtype = denoise_tile.dtype
    parts = da.overlap.overlap(data, depth, boundary="none", allow_rechunk=False)
    return parts.map_blocks(
        _denoise_chunk,
        dask.delayed(denoise_tile, traverse=False),  # in the graph once, not in every task
        follower and _adaptations(data, planes.axes, follower),
        along,
        *(_shifted(parts, along, offset) for offset in OFFSETS if along is not None),
        chunks=data.chunks,
        meta=np.empty((0,) * data.ndim, dtype),
        dtype=dtype,
    )
