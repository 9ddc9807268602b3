"""Denoising one tile of any kind of array, in all its channels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.planes import as_floats, as_variance, from_samples_first, to_samples_first
from napari_gcbd.denoiser.channel import ChannelDenoiser, NeighbourPlanes
from napari_gcbd.devices import CPU, DeviceFailure, within_memory
from napari_gcbd.fallback import TileDevice
from napari_gcbd.matching.adaptation import adapted_profile
from napari_gcbd.matching.following import Adaptations
from napari_gcbd.profile.fixed_pattern import FixedPattern

_SMALLEST_TILE = 64
_COLOUR_STACK_TILE = 640  # seven whole tiles of three samples would take over 2 GB
_PLACING = Lock()


class Piece(NamedTuple):
    """All that is read for one tile. Parts are as stored, with their halo."""

    part: NDArray
    channel: int  # its index along C
    crop: tuple[slice, slice]
    adaptations: Adaptations
    neighbours: tuple[NDArray | None, ...] = ()
    variance: NDArray | None = None

    def site(self, site: int, axes: str) -> "Piece":
        """Of a mosaic, whose tiles and halos start on even rows and columns."""
        index = site_index(site, axes)
        rows, columns = (
            slice(span.start // 2, (span.stop - first + 1) // 2)
            for span, first in zip(self.crop, divmod(site, 2), strict=True)
        )
        return self._replace(
            part=self.part[index],
            channel=SITES * self.channel + site,
            crop=(rows, columns),
            neighbours=tuple(None if part is None else part[index] for part in self.neighbours),
            variance=None if self.variance is None else self.variance[index],
        )


class Work(NamedTuple):
    """One channel's share of a tile. Arrays are (samples, height, width)."""

    channel: Channel
    denoiser: ChannelDenoiser
    values: NDArray
    neighbour_planes: NeighbourPlanes | None
    variance: NDArray | None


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


@dataclass(eq=False)
class TileDenoiser:
    """It holds no image, so it can be sent to dask's workers."""

    denoisers: dict[Channel, ChannelDenoiser]
    patterns: dict[Channel, FixedPattern]  # of the channels that borrow from their neighbours
    axes: str
    dtype: np.dtype
    device: TileDevice
    large: bool  # enough for bf16 to pay
    mosaic: bool  # if so, the channels above are its sites
    _side: int | None = field(default=None, init=False)  # set once the GPU has run out of memory
    _placed: dict[torch.device, dict[Channel, ChannelDenoiser]] = field(
        default_factory=dict, init=False
    )

    def __getstate__(self) -> dict:
        return self.__dict__ | {"_side": None, "_placed": {}}

    def __call__(self, piece: Piece) -> NDArray:
        return self.device.run(lambda device: self._tile(piece, device))

    def _tile(self, piece: Piece, device: torch.device) -> NDArray:
        if not self.mosaic:
            return from_samples_first(self._plane(piece, device), self.axes)
        result = np.empty((1, *(span.stop - span.start for span in piece.crop)), self.dtype)
        for site in range(SITES):
            if (own := result[site_index(site, "SYX")]).size:  # a last tile may be one pixel wide
                own[:] = self._plane(piece.site(site, self.axes), device)
        return from_samples_first(result, self.axes)

    def _plane(self, piece: Piece, device: torch.device) -> NDArray:
        """The result as (samples, height, width)."""
        result = np.array(to_samples_first(piece.part, self.axes)[:, *piece.crop], np.float64)
        for work in self._channels(piece, device):
            result[work.channel.span] -= self._noise_in(work)[:, *piece.crop]
        return cast(result, self.dtype)

    def _channels(self, piece: Piece, device: torch.device) -> Iterator[Work]:
        values = as_floats(to_samples_first(piece.part, self.axes))
        others = [
            None if part is None else to_samples_first(part, self.axes) for part in piece.neighbours
        ]
        for channel, denoiser in self._here(device).items():
            if channel.index != piece.channel:
                continue
            neighbour_planes = variance = None
            if (pattern := self.patterns.get(channel)) is not None:
                neighbour_planes = NeighbourPlanes(others, pattern).cut(channel.span)
            if piece.variance is not None:
                variance = as_variance(to_samples_first(piece.variance, self.axes)[channel.span])
            own = followed(denoiser, channel, piece.adaptations)
            yield Work(channel, own, values[channel.span], neighbour_planes, variance)

    def _here(self, device: torch.device) -> dict[Channel, ChannelDenoiser]:
        """Placed at the first tile, so that each worker takes its own device."""
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        with _PLACING:
            if device not in self._placed:
                placed = {channel: own.on(device) for channel, own in self.denoisers.items()}
                self._placed[device] = {
                    c: d.fastest if self.large else d for c, d in placed.items()
                }
        return self._placed[device]

    def _noise_in(self, work: Work) -> NDArray:
        _, denoiser, values, neighbour_planes, variance = work
        whole = max(_SMALLEST_TILE, 2 ** math.ceil(math.log2(max(values.shape[1:]))))

        def in_tiles(side: int) -> NDArray:
            if side >= whole:
                return denoiser.noise_in(values, neighbour_planes, variance)
            noise = np.empty(values.shape)
            for inner, outer, crop in tiles.tiles(values.shape[1], values.shape[2], side):
                own = neighbour_planes and neighbour_planes.cut(slice(None), *outer)
                known = None if variance is None else variance[:, *outer]
                noise[:, *inner] = denoiser.noise_in(values[:, *outer], own, known)[:, *crop]
            return noise

        largest = min(whole, _COLOUR_STACK_TILE) if neighbour_planes and len(values) > 1 else whole
        noise, side = within_memory(in_tiles, self._side or largest, _SMALLEST_TILE)
        self._side = side if side < largest else self._side
        if denoiser.device != CPU and not np.isfinite(noise).all():
            raise DeviceFailure("its result is not a number")
        return noise
