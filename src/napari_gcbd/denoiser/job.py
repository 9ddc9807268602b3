"""Applying a model to one image, a tile at a time: in order, in any order, or through dask."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.planes import (
    Planes,
    Region,
    as_floats,
    from_samples_first,
    result_type,
    to_samples_first,
)
from napari_gcbd.blocks.channels import Channel
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.devices import choose_device, within_memory
from napari_gcbd.errors import GCBDError
from napari_gcbd.matching import sampling
from napari_gcbd.matching.adaptation import adapted_profile
from napari_gcbd.matching.following import Adaptations, Follower
from napari_gcbd.network.unet import STRIDE
from napari_gcbd.progress import Monitor

_SMALLEST_TILE = 64


def cast(values: NDArray, dtype: np.dtype) -> NDArray:
    """Integers are rounded and clipped, never wrapped."""
    if dtype.kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    highest = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.rint(values).clip(limits.min, highest).astype(dtype)


def followed(
    denoiser: ChannelDenoiser, channel: Channel, adaptations: Adaptations
) -> ChannelDenoiser:
    """The denoiser for one plane of a stack that bleaches or drifts."""
    own = adaptations.get(channel)
    return replace(denoiser, profile=adapted_profile(denoiser.profile, own)) if own else denoiser


class TileDenoiser:
    """Denoises one tile with its halo. It holds no image, so it can be sent to dask's workers."""

    def __init__(
        self, denoisers: dict[Channel, ChannelDenoiser], axes: str, dtype: np.dtype, device: str
    ) -> None:
        self.denoisers, self.axes, self.dtype, self.device = denoisers, axes, dtype, device
        self.side: int | None = None  # set once the GPU has run out of memory

    def __reduce__(self) -> tuple[type, tuple]:
        return TileDenoiser, (self.denoisers, self.axes, self.dtype, self.device)

    @cached_property
    def _placed(self) -> dict[Channel, ChannelDenoiser]:
        """Chosen at the first tile, so that each worker takes its own device."""
        device = choose_device(self.device)
        return {channel: denoiser.on(device) for channel, denoiser in self.denoisers.items()}

    def __call__(
        self, part: NDArray, index: int, crop: tuple[slice, slice], adaptations: Adaptations
    ) -> NDArray:
        stored = to_samples_first(part, self.axes)
        values = as_floats(stored)
        result = np.array(stored, dtype=np.float64)[:, *crop]
        for channel, denoiser in self._placed.items():
            if channel.index == index:
                samples, own = list(channel.samples), followed(denoiser, channel, adaptations)
                result[samples] -= self._noise_in(own, values[samples])[:, *crop]
        return from_samples_first(cast(result, self.dtype), self.axes)

    def _noise_in(self, denoiser: ChannelDenoiser, values: NDArray) -> NDArray:
        def in_tiles(side: int) -> NDArray:
            noise = np.empty(values.shape)
            for tile in tiles.tiles(values.shape[1], values.shape[2], side):
                noise[:, *tile.inner] = denoiser.noise_in(values[:, *tile.outer])[:, *tile.crop]
            return noise

        whole = max(_SMALLEST_TILE, 2 ** math.ceil(math.log2(max(values.shape[1:]))))
        noise, side = within_memory(in_tiles, self.side or whole, _SMALLEST_TILE)
        self.side = side if side < whole else self.side
        return noise


class Job:
    """The tiles of one result. Each is a `Region`, and can be computed alone."""

    def __init__(
        self,
        denoisers: dict[Channel, ChannelDenoiser],
        planes: Planes,
        keep_dtype: bool,
        device: str,
        tile: int,
        follower: Follower | None = None,
    ) -> None:
        if not isinstance(tile, int) or tile < STRIDE:
            raise GCBDError(
                f"tile must be a whole number of pixels from {STRIDE} up, not {tile!r}."
            )
        self.planes, self.shape, self.tile = planes, planes.shape, tile // STRIDE * STRIDE
        self.dtype = result_type(planes.dtype, keep_dtype)
        self.denoise_tile = TileDenoiser(denoisers, planes.axes, self.dtype, device)
        self.follower, self.saw_valid_pixel = follower, False

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of a tile in the array's axes: what a Zarr output's chunks should be."""
        planes = self.planes
        sides = {"Y": self.tile, "X": self.tile, "S": planes.samples}
        return tuple(min(sides.get(a, 1), n) for a, n in zip(planes.axes, self.shape, strict=True))

    def __len__(self) -> int:
        return math.prod(-(-n // chunk) for n, chunk in zip(self.shape, self.chunks, strict=True))

    def __iter__(self) -> Iterator[Region]:
        for plane in np.ndindex(self.planes.plane_shape):
            yield from self.regions_of(plane)

    def regions_of(self, plane: tuple[int, ...]) -> Iterator[Region]:
        for (rows, columns), _, _ in tiles.tiles(self.planes.height, self.planes.width, self.tile):
            yield _region(plane, rows, columns)

    def compute(self, region: Region) -> NDArray:
        """The result at `planes.slices(region)`."""
        return self.denoise_tile(*self.read(region))

    def read(self, region: Region) -> tuple[NDArray, int, tuple[slice, slice], Adaptations]:
        """All that `denoise_tile` needs for a region."""
        rows = slice(region.top, region.top + region.height)
        columns = slice(region.left, region.left + region.width)
        tile = tiles.with_halo((rows, columns), self.planes.height, self.planes.width)
        part = self.planes.fetch(self.planes.slices(_region(region.plane, *tile.outer)))
        self.saw_valid_pixel = self.saw_valid_pixel or not np.isnan(as_floats(part)).all()
        index = self.planes.channel_of(region.plane)
        if self.follower is None:
            return part, index, tile.crop, {}
        sample = partial(self._sample, region.plane, to_samples_first(part, self.planes.axes))
        return part, index, tile.crop, self.follower.follow(region.plane, index, sample)

    def _sample(self, plane: tuple[int, ...], at_hand: NDArray) -> NDArray:
        planes = self.planes
        if sampling.is_read_whole(planes) and at_hand.shape[1:] == (planes.height, planes.width):
            return as_floats(at_hand)
        return sampling.read_sample(planes, plane)

    def allocate(self) -> NDArray:
        try:
            return np.empty(self.shape, self.dtype)
        except MemoryError as error:
            raise GCBDError(
                f"A result of shape {self.shape} does not fit in memory. Pass a Zarr array as "
                "`out`, or the image as a dask array."
            ) from error

    def check_output(self, out: Any) -> None:
        source = self.planes.data
        both_numpy = isinstance(out, np.ndarray) and isinstance(source, np.ndarray)
        if out is source or (both_numpy and np.may_share_memory(out, source)):
            raise GCBDError("`out` is the input itself, whose tiles overlap. Pass another array.")
        if tuple(out.shape) != self.shape or not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise GCBDError(
                f"`out` must have shape {self.shape} and a type that holds {self.dtype}. "
                "For the input's integer type, pass keep_dtype=True."
            )

    def run(self, out: Any, monitor: Monitor) -> Any:
        for region in self:
            monitor.check()
            out[self.planes.slices(region)] = self.compute(region)
            monitor.advance()
        self.finish(monitor)
        return out

    def finish(self, monitor: Monitor, resumed: bool = False) -> None:
        """After the last tile: refuse an image without a valid pixel, and say what was followed."""
        if not (self.saw_valid_pixel or resumed):
            raise GCBDError(NO_VALID_PIXEL)
        if self.follower and (summary := self.follower.summary(math.prod(self.planes.plane_shape))):
            monitor.note(summary)

    def lazy(self) -> Any:
        """The result as a dask array, with one task for each tile."""
        from napari_gcbd.denoiser.lazy import lazy_result

        return lazy_result(self.planes, self.denoise_tile, self.tile, self.follower)


def _region(plane: tuple[int, ...], rows: slice, columns: slice) -> Region:
    return Region(
        0, plane, rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start
    )
