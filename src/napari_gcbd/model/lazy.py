"""A result as a dask array."""

from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.containers import rewrap
from napari_gcbd.arrays.mosaic import SITES, site_index, site_plane
from napari_gcbd.arrays.neighbours import OFFSETS
from napari_gcbd.arrays.pixel_maps import PixelMap, known_values
from napari_gcbd.arrays.planes import Planes, as_floats, flagged, to_samples_first
from napari_gcbd.matching.following import PlaneAdapter
from napari_gcbd.matching.sampling import spans
from napari_gcbd.model.tile import Piece, TileDenoiser


def _lengths(length: int, side: int, halo: int) -> tuple[int, ...]:
    """dask takes a halo from the next chunk alone, so a thin last one joins the one before it."""
    sizes = tiles.lengths(length, max(side, halo))
    if len(sizes) > 1 and sizes[-1] < halo:
        return (*sizes[:-2], sizes[-2] + sizes[-1])
    return sizes


def _channel_at(location: tuple[int, ...], axes: str) -> int:
    return location[axes.index("C")] if "C" in axes else 0


def _chunked(array: Any, chunks: tuple) -> da.Array:
    if isinstance(array, da.Array):
        return array.rechunk(chunks)
    return da.from_array(array, chunks, name=False)


def _broadcast(own: PixelMap, like: da.Array) -> da.Array:
    pairs = zip(own.along, own.data.shape, strict=True)
    data = _chunked(own.data, tuple(like.chunks[axis] if n > 1 else 1 for axis, n in pairs))
    data = data.map_blocks(known_values, meta=np.empty((0,) * data.ndim, data.dtype))
    data = data[tuple(slice(None) if axis in own.along else None for axis in range(like.ndim))]
    return da.broadcast_to(data, like.shape, like.chunks)


def _follow_plane(
    sample: NDArray, follower: PlaneAdapter, axes: str, site: int | None, block_id: tuple
) -> NDArray:
    plane = tuple(at for at, letter in zip(block_id, axes, strict=True) if letter not in "YXS")
    index = _channel_at(block_id, axes)
    if site is not None:
        plane, index = site_plane(plane, site, axes), SITES * index + site
    adaptations = follower.follow_lazily(plane, index, as_floats(to_samples_first(sample, axes)))
    return np.full((1,) * len(axes), adaptations, object)


def _adaptations(
    data: da.Array, axes: str, follower: PlaneAdapter, site: int | None = None
) -> da.Array:
    """One object for each plane, which all its tiles wait for. No other plane is read for it."""
    if site is not None:
        even = (slice(n - n % 2 if a in "YX" else n) for a, n in zip(axes, data.shape, strict=True))
        data = data[tuple(even)][site_index(site, axes)]
    for axis in (axes.index("Y"), axes.index("X")):
        windows = [data[(slice(None),) * axis + (span,)] for span in spans(data.shape[axis])]
        data = da.concatenate(windows, axis).rechunk({axis: -1})
    return data.map_blocks(
        _follow_plane,
        dask.delayed(follower, traverse=False),
        axes,
        site,
        chunks=(1,) * data.ndim,
        meta=np.empty((0,) * data.ndim, object),
        dtype=object,
    )


def _joined(*sites: NDArray) -> NDArray:
    every = {channel: own for site in sites for channel, own in site.item().items()}
    return np.full(sites[0].shape, every, object)


def _followed(data: da.Array, planes: Planes, follower: PlaneAdapter) -> da.Array:
    if not planes.is_mosaic:
        return _adaptations(data, planes.axes, follower)
    sites = [_adaptations(data, planes.axes, follower, site) for site in range(SITES)]
    return da.map_blocks(_joined, *sites, meta=np.empty((0,) * data.ndim, object), dtype=object)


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
    variance: NDArray | None,
    halo: int,
    along: int | None,
    *shifted: NDArray,
    block_info: dict,
) -> NDArray:
    axes, info = denoise_tile.axes, block_info[None]
    crop = []
    for axis in (axes.index("Y"), axes.index("X")):
        start = halo if info["chunk-location"][axis] else 0
        crop.append(slice(start, start + info["chunk-shape"][axis]))
    own = {} if adaptations is None else adaptations.item()
    neighbours = tuple(
        other if 0 <= info["chunk-location"][along] + offset < info["shape"][along] else None
        for offset, other in zip(OFFSETS, shifted, strict=False)
    )
    channel = _channel_at(info["chunk-location"], axes)
    return denoise_tile(Piece(part, channel, (crop[0], crop[1]), own, neighbours, variance))


def lazy_result(
    planes: Planes,
    denoise_tile: TileDenoiser,
    side: int,
    halo: int,
    follower: PlaneAdapter | None,
    along: int | None,
) -> da.Array:
    sizes = {"Y": _lengths(planes.height, side, halo), "X": _lengths(planes.width, side, halo)}
    chunks = tuple(sizes.get(letter, -1 if letter == "S" else 1) for letter in planes.axes)
    data = source = _chunked(planes.data, chunks)
    if planes.bad is not None:
        masked = np.ma.empty((0,) * data.ndim, data.dtype)
        data = da.map_blocks(flagged, data, _broadcast(planes.bad, data), meta=masked)
    depth = {
        axis: halo if letter in "YX" and data.numblocks[axis] > 1 else 0
        for axis, letter in enumerate(planes.axes)
    }
    with_halo = partial(da.overlap.overlap, depth=depth, boundary="none", allow_rechunk=False)
    parts, meta = with_halo(data), np.empty((0,) * data.ndim, denoise_tile.dtype)
    result = parts.map_blocks(
        _denoise_chunk,
        dask.delayed(denoise_tile, traverse=False),  # in the graph once, not in every task
        follower and _followed(data, planes, follower),
        planes.variance and with_halo(_broadcast(planes.variance, data)),
        halo,
        along,
        *(_shifted(parts, along, offset) for offset in OFFSETS if along is not None),
        chunks=data.chunks,
        meta=meta,
        dtype=meta.dtype,
    )
    return da.map_blocks(rewrap, result, source, meta=meta)
