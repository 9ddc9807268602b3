"""Computing one tile from what was read for it: by mosaic site, by channel, within memory."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.planes import as_floats, from_samples_first
from napari_gcbd.arrays.spikes.finder import changed
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.sites import go_together
from napari_gcbd.learning.devices import CPU, DeviceFailure, within_memory
from napari_gcbd.learning.fallback import TileDevice
from napari_gcbd.progress import Monitor, Stop
from napari_gcbd.stacks.borrowing import Borrowing
from napari_gcbd.stacks.noise import noise_in
from napari_gcbd.stacks.stretch import Sites, Stretch

_SMALLEST_TILE = 64  # below this the halo is nearly all, so halving saves no memory
_PLACING = Lock()


@dataclass(frozen=True)
class TilePlane:
    """One plane of a tile, with its halo. Arrays are (samples, height, width), as stored."""

    values: NDArray
    variance: NDArray | None
    despiked: NDArray | None = None  # the values with their spikes filled, if they have any

    @property
    def seen(self) -> NDArray:
        """What is denoised."""
        return self.values if self.despiked is None else self.despiked

    @property
    def spikes(self) -> NDArray:
        return changed(self.values, self.seen)

    def cut(self, index: tuple[slice, ...]) -> "TilePlane":
        variance, despiked = (a if a is None else a[index] for a in (self.variance, self.despiked))
        return TilePlane(self.values[index], variance, despiked)


@dataclass(frozen=True)
class Piece:
    """All that is read for one tile."""

    planes: Sequence[TilePlane]  # consecutive
    axis: int | None  # of the array, along which they lie
    channel: int  # its index along C
    wanted: range  # the tile's own planes
    crop: tuple[slice, slice]  # and its own rows and columns
    first: int  # the index of the first plane along that axis
    corner: tuple[int, int]  # the row and column of the first pixel

    @property
    def own_planes(self) -> list[TilePlane]:
        """Without the halo, and the planes that are only borrowed from."""
        return [self.planes[i].cut((slice(None), *self.crop)) for i in self.wanted]

    def site(self, site: int) -> "Piece":
        """Of a mosaic, whose tiles and halos start on even rows and columns."""
        rows, columns = (
            slice(span.start // 2, (span.stop - first + 1) // 2)
            for span, first in zip(self.crop, divmod(site, 2), strict=True)
        )
        planes = [plane.cut(site_index(site, "SYX")) for plane in self.planes]
        channel, corner = SITES * self.channel + site, (self.corner[0] // 2, self.corner[1] // 2)
        return replace(self, planes=planes, channel=channel, crop=(rows, columns), corner=corner)


class Operation(Protocol):
    """What a plan computes: a result, or one of the report's maps."""

    @property
    def needs_float32(self) -> bool: ...

    @property
    def finds_noise(self) -> bool:
        """Whether `__call__` gives the noise, which spikes are then part of."""

    def start(self, stored: NDArray) -> NDArray:
        """As float64, what a pixel gets if its channel has no denoiser."""

    def update(self, result: NDArray, found: NDArray) -> None:
        """Put part of what `__call__` gave into the same part of what `start` gave."""

    def __call__(self, stretch: Stretch) -> NDArray:
        """(wanted planes, samples, height, width)."""


@dataclass(frozen=True)
class Denoising:
    """The result: the input less `strength` times its noise."""

    strength: float = 1.0
    needs_float32, finds_noise = False, True

    def start(self, stored: NDArray) -> NDArray:
        return np.array(stored, np.float64)

    def update(self, result: NDArray, found: NDArray) -> None:
        result -= self.strength * found

    def __call__(self, stretch: Stretch) -> NDArray:
        noise = noise_in(stretch)
        if stretch.denoiser.device != CPU and not np.isfinite(noise).all():
            raise DeviceFailure("its result is not a number")
        return noise


def cast(values: NDArray, dtype: np.dtype) -> NDArray:
    """Integers are rounded and clipped, never wrapped."""
    if dtype.kind == "f":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    highest = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.rint(values).clip(limits.min, highest).astype(dtype)


@dataclass(eq=False)
class TileWorker:
    """It holds no image, so it can be sent to dask's workers."""

    operation: Operation
    denoisers: dict[Channel, ChannelDenoiser]
    borrowing: Borrowing
    axes: str
    dtype: np.dtype
    device: TileDevice
    large: bool  # enough for bf16 to pay
    mosaic: bool  # if so, the channels above are its sites
    removed: frozenset[tuple[int, int]]  # the indices along C and S whose spikes are not kept
    stop: Stop | None = None  # asked within a tile, since one of a movie takes long
    _side: int | None = field(default=None, init=False)  # set once the GPU has run out of memory
    _placed: dict[torch.device, dict[Channel, ChannelDenoiser]] = field(
        default_factory=dict, init=False
    )
    _last_window: deque = field(default_factory=partial(deque, maxlen=1), init=False)

    def __getstate__(self) -> dict:
        fresh: dict = {"stop": None, "_side": None, "_placed": {}, "_last_window": deque(maxlen=1)}
        return self.__dict__ | fresh

    def __call__(self, piece: Piece) -> NDArray:
        """The tile, in the array's axes."""
        result = self.device.run(partial(self._sites if self.mosaic else self._channels, piece))
        planes = [from_samples_first(plane, self.axes) for plane in result]
        return planes[0] if len(planes) == 1 else np.concatenate(planes, piece.axis)

    def _sites(self, piece: Piece, device: torch.device) -> NDArray:
        sides = (span.stop - span.start for span in piece.crop)
        result = np.empty((len(piece.wanted), 1, *sides), self.dtype)
        for site, stretches in enumerate(self.stretches_of_sites(piece, device)):
            pixels = result[site_index(site, "QSYX")]
            if pixels.size:  # a last tile may be one pixel wide
                pixels[:] = self._computed(piece.site(site), stretches)
        return result

    def _channels(self, piece: Piece, device: torch.device) -> NDArray:
        return self._computed(piece, self.stretches(piece, device))

    def _computed(self, piece: Piece, stretches: Iterable[Stretch]) -> NDArray:
        """(planes, samples, height, width)."""
        stored = [plane.values for plane in piece.own_planes]
        result = np.stack([self.operation.start(plane) for plane in stored])
        for stretch in stretches:
            found = self._within_memory(stretch)[..., *piece.crop]
            found = self._with_spikes(found, piece, stretch.channel)
            self.operation.update(result[:, stretch.channel.span], found)
        made = cast(result, self.dtype)
        if self.dtype.kind != "f" and self.dtype.itemsize == 8:  # which float64 has rounded
            np.copyto(made, given := np.array(stored), where=result == given)
        return made

    def _with_spikes(self, noise: NDArray, piece: Piece, channel: Channel) -> NDArray:
        """A spike that is kept is copied. One that is not is noise, down to its denoised fill."""
        planes = [plane.cut((channel.span,)) for plane in piece.own_planes]
        if not self.operation.finds_noise or all(plane.despiked is None for plane in planes):
            return noise
        noise, index = noise.astype(np.float64), channel.index // (SITES if self.mosaic else 1)
        goes = np.array([(index, s) in self.removed for s in channel.samples])[:, None, None]
        for own, plane in zip(noise, planes, strict=True):
            at = plane.spikes
            height = as_floats(plane.values[at]) - as_floats(plane.seen[at])
            own[at] += height
            own[at & ~goes] = 0
        return noise

    def stretches_of_sites(self, piece: Piece, device: torch.device) -> list[list[Stretch]]:
        """Those of each site of a mosaic. Unless they borrow along a stack, they go together."""
        each = [list(self.stretches(piece.site(site), device)) for site in range(SITES)]
        apart = [stretch for own in each for stretch in own if stretch.pattern is None]
        denoisers = [stretch.denoiser for stretch in apart]
        if not go_together(denoisers) or any(own.rolling for own in denoisers):
            return each
        sites = Sites(apart)
        return [[replace(stretch, sites=sites)] for stretch in apart]

    def stretches(self, piece: Piece, device: torch.device) -> Iterator[Stretch]:
        """One for each denoiser of the piece's channel."""
        for channel, denoiser in self._denoisers_on(device).items():
            if channel.index != piece.channel:
                continue
            planes = [plane.cut((channel.span,)) for plane in piece.planes]
            yield Stretch(
                channel,
                [plane.seen for plane in planes],
                [plane.variance for plane in planes],
                denoiser,
                piece.wanted,
                self.borrowing.patterns.get(channel),
                self.borrowing.movies.get(channel),
                piece.first,
                piece.corner,
                Monitor("apply", stop=self.stop).check,
                self._last_window,
            )

    def _denoisers_on(self, device: torch.device) -> dict[Channel, ChannelDenoiser]:
        """Placed at the first tile, so that each worker takes its own device."""
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        with _PLACING:
            if device not in self._placed:
                placed = {c: denoiser.on(device) for c, denoiser in self.denoisers.items()}
                if self.large and not self.operation.needs_float32:
                    placed = {c: denoiser.fastest for c, denoiser in placed.items()}
                self._placed[device] = placed
        return self._placed[device]

    def _within_memory(self, stretch: Stretch) -> NDArray:
        """The operation, on smaller tiles where the whole would not fit."""
        samples, *shape = stretch.planes[0].shape
        whole = max(_SMALLEST_TILE, 2 ** math.ceil(math.log2(max(shape))))

        def in_tiles(side: int) -> NDArray:
            if side >= whole:
                return self.operation(stretch)
            found = np.empty((len(stretch.wanted), samples, *shape))
            for rows, columns in tiles.boxes(shape, (side, side)):
                outer, crop = tiles.with_halo((rows, columns), (tiles.HALO, tiles.HALO), shape)
                found[..., rows, columns] = self.operation(stretch.cut(*outer))[:, :, *crop]
            return found

        found, side = within_memory(in_tiles, self._side or whole, _SMALLEST_TILE)
        if side < whole:
            self._side = side
        return found
