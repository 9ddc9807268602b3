"""Applying a model to one image, a tile at a time: in order, in any order, or through dask."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import OFFSETS, beside, moved
from napari_gcbd.arrays.planes import (
    Planes,
    Region,
    as_floats,
    region_of,
    result_type,
    to_samples_first,
)
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.precision import SMALLEST_PLANE
from napari_gcbd.errors import GCBDError
from napari_gcbd.fallback import TileDevice
from napari_gcbd.matching import sampling
from napari_gcbd.matching.following import Adaptations, PlaneAdapter
from napari_gcbd.model.tile import Piece, TileDenoiser
from napari_gcbd.model.workers import overlapped
from napari_gcbd.network.trunk import STRIDE
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.borrowing import Borrowing

_KEPT_BYTES = 2**27  # of tiles already read, which the next planes borrow from
_HEAVY_VALUES = 1_500_000  # in a tile: more than the largest grey one


class Plan:
    """The tiles of one result. Each is a `Region`, and can be computed alone.

    Tiles are cut from the image as it is stored. Only the denoisers see a mosaic's `sites`.
    """

    def __init__(
        self,
        denoisers: dict[Channel, ChannelDenoiser],
        planes: Planes,
        keep_dtype: bool,
        device: str,
        tile: int,
        follower: PlaneAdapter | None,
        borrowing: Borrowing,
        say: Callable[[str], None] | None = None,
    ) -> None:
        if not isinstance(tile, int) or tile < STRIDE:
            raise GCBDError(
                f"tile must be a whole number of pixels from {STRIDE} up, not {tile!r}."
            )
        self.sites, planes = planes.sites, planes.stored
        step = 2 if planes.is_mosaic else 1  # from one pixel of a site to the next
        self.planes, self.shape, self.halo = planes, planes.shape, step * tiles.HALO
        self.tile = max(1, tile // (step * STRIDE)) * step * STRIDE
        self.dtype = result_type(planes.dtype, keep_dtype)
        large = self.sites.height * self.sites.width >= SMALLEST_PLANE
        self.device, self._say = TileDevice(device), say
        self.device.relayed = say is not None
        self.denoise_tile = TileDenoiser(
            denoisers,
            borrowing.patterns,
            planes.axes,
            self.dtype,
            self.device,
            large,
            planes.is_mosaic,
        )
        self.follower, self.borrowing, self.saw_valid_pixel = follower, borrowing, False
        sides = (min(self.tile + 2 * self.halo, n) for n in (planes.height, planes.width))
        values = math.prod(sides) * planes.samples
        self._heavy = values / step**2 * (2 if borrowing.patterns else 1) > _HEAVY_VALUES
        kept = _KEPT_BYTES // (values * planes.dtype.itemsize)
        self._fetch = lru_cache(kept if borrowing.patterns else 0)(partial(_fetch, planes))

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

    def _through_the_stack(self) -> Iterator[Region]:
        """Each tile in turn along the axis of its neighbours, so that nothing is read twice."""
        planes, axis = self.planes, self.borrowing.axis
        if axis is None:
            yield from self
            return
        place = planes.plane_axes.index(axis)
        for plane in np.ndindex(
            *(1 if i == place else n for i, n in enumerate(planes.plane_shape))
        ):
            for first in self.regions_of(plane):
                yield from filter(
                    None, (moved(planes, first, axis, i) for i in range(planes.shape[axis]))
                )

    def regions_of(self, plane: tuple[int, ...]) -> Iterator[Region]:
        for (rows, columns), _, _ in tiles.tiles(self.planes.height, self.planes.width, self.tile):
            yield region_of(plane, rows, columns)

    def compute(self, region: Region) -> NDArray:
        """The result at `planes.slices(region)`."""
        return self.denoise_tile(self.read(region))

    def results(self, regions: Iterable[Region]) -> Generator[NDArray, None, None]:
        """`compute` for each, overlapped with reading and the caller's writing. Close it after."""
        if len(self) == 1:
            yield from map(self.compute, regions)
        else:
            device = self.device.chosen()
            yield from overlapped(self.denoise_tile, map(self.read, regions), device, self._heavy)

    def read(self, region: Region) -> Piece:
        """All that `denoise_tile` needs for a region."""
        self._relay_notes()
        rows = slice(region.top, region.top + region.height)
        columns = slice(region.left, region.left + region.width)
        planes, axis = self.planes, self.borrowing.axis
        tile = tiles.with_halo((rows, columns), planes.height, planes.width, self.halo)
        outer = region_of(region.plane, *tile.outer)
        part = self._fetch(outer)
        self.saw_valid_pixel = self.saw_valid_pixel or not np.isnan(as_floats(part)).all()
        indices = {r.plane: self.sites.channel_of(r.plane) for r in self.sites.site_regions(region)}
        neighbours = []
        if axis is not None and any(c.index in indices.values() for c in self.borrowing.patterns):
            neighbours = [own and self._fetch(own) for own in beside(planes, outer, axis)]
        adaptations: Adaptations = {}
        if self.follower:
            for plane, index in indices.items():
                sample = partial(self._sample, plane, to_samples_first(part, planes.axes))
                adaptations |= self.follower.follow(plane, index, sample)
        variance = None if planes.variance is None else planes.variance[planes.slices(outer)]
        channel = planes.channel_of(region.plane)
        return Piece(part, channel, tile.crop, adaptations, tuple(neighbours), variance)

    def _relay_notes(self) -> None:
        if self._say is not None:
            self.device.relay(self._say)

    def _sample(self, plane: tuple[int, ...], at_hand: NDArray) -> NDArray:
        planes = self.sites
        whole = planes is self.planes and at_hand.shape[1:] == (planes.height, planes.width)
        if whole and sampling.is_read_whole(planes):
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
        monitor.check()
        if self.borrowing.axis is not None:  # in this order, far fewer need keeping
            self._fetch = lru_cache(2 * len(OFFSETS))(partial(_fetch, self.planes))
        with closing(self.results(self._through_the_stack())) as results:
            for region, result in zip(self._through_the_stack(), results, strict=True):
                out[self.planes.slices(region)] = result
                monitor.advance()
        self.finish(monitor)
        return out

    def finish(self, monitor: Monitor, resumed: bool = False) -> None:
        """After the last tile: refuse an image without a valid pixel, and say what was followed."""
        self._relay_notes()
        if not (self.saw_valid_pixel or resumed):
            raise GCBDError(NO_VALID_PIXEL)
        if self.follower and (summary := self.follower.summary(math.prod(self.sites.plane_shape))):
            monitor.note(summary)

    def lazy(self) -> Any:
        """The result as a dask array, with one task for each tile."""
        from napari_gcbd.model.lazy import lazy_result

        self.device.relayed = False
        return lazy_result(
            self.planes, self.denoise_tile, self.tile, self.halo, self.follower, self.borrowing.axis
        )


def _fetch(planes: Planes, region: Region) -> NDArray:
    return planes.fetch(planes.slices(region))
