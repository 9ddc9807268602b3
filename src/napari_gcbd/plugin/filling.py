"""A result that is computed tile by tile, starting from where the user is looking."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.pyramid import block_means
from napari_gcbd.plugin import storage
from napari_gcbd.plugin.channels import channel_of, without
from napari_gcbd.plugin.sources import Source
from napari_gcbd.progress import Monitor

if TYPE_CHECKING:
    from napari_gcbd.model.plan import Plan

_MOST_LEVELS = 9  # a tile can be halved eight times
_COARSEST_SIDE = 1024
_PREVIEW_TILES = 4


Marks = list[tuple[NDArray, tuple[int, ...]]]  # which tiles hold something, and their shape


class Unfinished:
    """An array under way, for display: NaN where no tile has come yet, and never read whole."""

    def __init__(self, store: NDArray, ready: Callable[[], Marks]) -> None:
        self._store, self._ready = store, ready
        self.shape, self.ndim, self.size = store.shape, store.ndim, store.size
        self.dtype = np.result_type(store.dtype, np.float32)

    def __getitem__(self, key: Any) -> NDArray:
        key = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, slice | int | np.integer) for part in key):
            self._refuse()
        key, done = (*key, *[slice(None)] * (self.ndim - len(key))), np.False_
        for marks, chunks in self._ready():  # before the values, which the worker writes first
            for axis, part in reversed(list(enumerate(key))):
                marks = marks.take(np.arange(self.shape[axis])[part] // chunks[axis], axis)
            done = done | marks
        return np.where(done, self._store[key], self.dtype.type(np.nan))

    def channel(self, axis: int, index: int) -> "Unfinished":
        def ready() -> Marks:
            return [
                (marks.take(index // chunks[axis], axis), without(chunks, axis))
                for marks, chunks in self._ready()
            ]

        return Unfinished(channel_of(self._store, axis, index), ready)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise GCBDError("This result is unfinished. Wait until its name no longer says so.")

    __array__ = __deepcopy__ = __iter__ = _refuse


def result_bytes(planes: Planes, dtype: np.dtype, multiscale: bool) -> int:
    return math.prod(planes.shape) * dtype.itemsize * (4 if multiscale else 3) // 3


class Filling:
    """The arrays of one result, finest first, and which of their tiles are done."""

    def __init__(
        self, plan: "Plan", source: Source, focus: tuple[int, ...], out: Any = None
    ) -> None:
        self.planes, self._across, levels = plan.planes, source.channel_axis, source.levels
        # One attribute, so that the viewer's thread never sees a plan with another's tiles.
        self._current = plan, np.zeros(plan.grid.counts, bool)
        self.focus = focus  # an index into the array; the viewer's thread moves it
        given = [] if out is None else [plan.checked_output(out)]
        folder = (
            None if given else storage.folder_for(result_bytes(self.planes, plan.dtype, levels > 1))
        )
        self.on_disk = folder is not None
        self.levels = given + [
            storage.allocate(self._shrunk(plan.shape, level), plan.dtype, folder)
            for level in range(len(given), self._count_levels(levels))
        ]
        self._earlier: Marks = []  # of the preview, once another plan has taken over
        self._glanced: Marks = []  # of single planes, where a tile holds many
        self.is_preview = False

    def follow(self, plan: "Plan") -> None:
        """Go on with another plan, whose tiles may be others. What is shown stays."""
        self._earlier = self._marks(0)
        self._current = plan, np.zeros(plan.grid.counts, bool)

    @property
    def plan(self) -> "Plan":
        return self._current[0]

    @property
    def done(self) -> NDArray:
        return self._current[1]

    def _marks(self, level: int) -> Marks:
        plan, done = self._current
        every = [*self._earlier, *self._glanced, (done, plan.grid.chunks)]
        return [(marks, self._shrunk(chunks, level)) for marks, chunks in every]

    def _count_levels(self, of_source: int) -> int:
        if of_source == 1:
            return 1
        needed = math.log2(max(self.planes.height, self.planes.width) / _COARSEST_SIDE)
        levels = min(_MOST_LEVELS, max(of_source, 1 + math.ceil(needed)))
        sides = zip(self.planes.axes, self.plan.grid.chunks, self.plan.shape, strict=True)
        for letter, side, length in sides:
            while letter in "YX" and side < length and side % 2 ** (levels - 1):
                levels -= 1  # each level is made tile by tile, so a tile must halve evenly
        return levels

    def _shrunk(self, sizes: tuple[int, ...], level: int) -> tuple[int, ...]:
        pairs = zip(self.planes.axes, sizes, strict=True)
        return tuple(-(-n // 2**level) if letter in "YX" else n for letter, n in pairs)

    def views(self) -> list[Unfinished]:
        return [Unfinished(store, partial(self._marks, i)) for i, store in enumerate(self.levels)]

    def ready_in_view(self, shown_axes: list[int]) -> tuple:
        """It changes whenever there is more to draw."""
        counts = []
        for marks, chunks in self._marks(0):
            at = [i // chunk for i, chunk in zip(self.focus, chunks, strict=True)]
            index = tuple(slice(None) if a in shown_axes else i for a, i in enumerate(at))
            counts.append((*at, int(marks[index].sum())))
        return tuple(counts)

    def tile_at(self, index: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(i // chunk for i, chunk in zip(index, self.plan.grid.chunks, strict=True))

    def preview(self, monitor: Monitor) -> Iterator[None]:
        """Show a few tiles of the plane in view, one a step. `run` replaces them."""
        planes, self.is_preview = set(), True
        together = 1 if self._across is None else self.done.shape[self._across]
        for box in islice(self._nearest_first(), max(1, _PREVIEW_TILES // together) * together):
            monitor.check()
            planes.add(self.planes.plane_of(box))
            if len(planes) > together:
                return
            self._fill(box)
            yield

    def run(self, monitor: Monitor) -> None:
        for box in self._nearest_first():
            monitor.check()
            self._glance(monitor)
            self._fill(box)
            self.is_preview = False
            monitor.advance()
        self.plan.finish(monitor)

    def _fill(self, box: Box) -> None:
        self._store(box, self.plan.compute(box))
        self.done[self.tile_at(tuple(part.start for part in box))] = True

    def _glance(self, monitor: Monitor) -> None:
        """A tile of a movie takes long, so the frame in view is first made alone."""
        grid, focus = self.plan.grid, self.focus
        if grid.axis is None or grid.chunks[grid.axis] == 1 or self.done[self.tile_at(focus)]:
            return
        chunks = tuple(1 if axis == grid.axis else n for axis, n in enumerate(grid.chunks))
        single = replace(grid, chunks=chunks)
        if not self._glanced:
            self._glanced = [(np.zeros(single.counts, bool), chunks)]
        index = tuple(at // chunk for at, chunk in zip(focus, chunks, strict=True))
        if not (marks := self._glanced[0][0])[index]:
            self._store(single.box(index), self.plan.compute(single.box(index)))
            marks[index], self.is_preview = True, False
            monitor.check()

    def _nearest_first(self) -> Iterator[Box]:
        """The plane in view from its middle outwards, then the planes nearest to it."""
        weights = [1 if letter in "YX" else 2**20 for letter in self.planes.axes]
        if self._across is not None:
            weights[self._across] = 0  # all those layers are in view at once
        taken = np.zeros(self.done.shape, bool)
        while not taken.all():
            focus = self.tile_at(self.focus)
            offsets = [np.arange(n) - at for n, at in zip(self.done.shape, focus, strict=True)]
            distance = sum(w * abs(o) for w, o in zip(weights, np.ix_(*offsets), strict=True))
            order = np.argsort(distance, axis=None, kind="stable")
            for flat in order[~taken.flat[order]]:
                if self.tile_at(self.focus) != focus:
                    break
                taken.flat[flat] = True
                yield self.plan.grid.box(np.unravel_index(flat, taken.shape))

    def _store(self, box: Box, values: NDArray) -> None:
        corner = tuple(part.start for part in box)
        for level, store in enumerate(self.levels):
            if level:
                values = _halved(values, self.planes.axes)
            starts = zip(self._shrunk(corner, level), values.shape, strict=True)
            rounded = np.rint(values) if level and store.dtype.kind != "f" else values
            store[tuple(slice(start, start + n) for start, n in starts)] = rounded


def _halved(values: NDArray, axes: str) -> NDArray:
    """Means of 2×2 pixels."""
    factors = [2 if letter in "YX" else 1 for letter in axes]
    shape = [-(-length // factor) for length, factor in zip(values.shape, factors, strict=True)]
    return block_means(values, shape, factors)
