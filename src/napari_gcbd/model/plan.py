"""One image's tiles, read, computed and written in one order: wherever the result is to go."""

import math
from collections.abc import Generator, Iterable
from contextlib import closing
from copy import copy
from dataclasses import replace
from itertools import product, tee
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import NO_VALID_PIXEL
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.containers import is_dask, rewrap
from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.arrays.planes import Planes, result_type
from napari_gcbd.arrays.spikes.masks import finder_for
from napari_gcbd.arrays.storage import may_share_pixels
from napari_gcbd.arrays.tiles import HALO, TILE, Box, extent, overlap, within
from napari_gcbd.checks.trial import Trial
from napari_gcbd.checks.verdict import Making, Verdict, verdict_on
from napari_gcbd.denoiser.precision import is_worth_checking
from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.devices import CPU
from napari_gcbd.learning.fallback import TileDevice
from napari_gcbd.model.fitted import Fitted, Match
from napari_gcbd.model.grid import Grid
from napari_gcbd.model.patterns import with_patterns
from napari_gcbd.model.tile import Denoising, Operation, Piece, TileWorker
from napari_gcbd.model.tile_reader import TileReader
from napari_gcbd.model.workers import overlapped
from napari_gcbd.options import RunOptions
from napari_gcbd.progress import Monitor, Stop
from napari_gcbd.stacks.borrowing import Borrowing
from napari_gcbd.stacks.stretch import Stretch

_LAZY = (
    "Not checked yet: the result is lazy. gcbd.judge(image, result) gives its verdict, and "
    "computes only a few tiles."
)
_LIGHT_VALUES = (TILE + 2 * HALO) ** 2  # two such tiles, and the base network, stay under 2 GB
_SMALL_FRAME = 128**2  # pixels. Its movie is quick to read, and a second thread only slows torch
_KEPT_BYTES = 2**27  # two tiles of a movie, or more


def _corner(box: Box) -> tuple[int, ...]:
    return tuple(span.start for span in box)


class Plan:
    """What was decided for one image, and its tiles. Each can be computed alone."""

    def __init__(
        self, match: Match[Fitted], planes: Planes, borrowing: Borrowing, options: RunOptions
    ) -> None:
        self.match, self.planes, self.borrowing = match, planes.stored, borrowing
        self.options, self.shape = options, self.planes.shape
        self.dtype = result_type(self.planes.dtype, options.keep_dtype)
        self.grid = Grid.of(self.planes, int(options.tile), borrowing)
        self.reader = TileReader(self.planes, self.grid.axis)
        self.spikes = finder_for(planes).sure
        whole = max(self.planes.height, self.planes.width) <= options.tile
        alone = options.neighbours == "off"
        apart = borrowing.axis is None and (whole or alone)
        self.worker = TileWorker(
            Denoising(options.strength),
            with_patterns(
                match.model.denoisers, planes.sites, apart, alone, options.monitor("apply")
            ),
            borrowing,
            self.planes.axes,
            self.dtype,
            TileDevice(options.device),
            large=is_worth_checking(planes.sites),
            mosaic=self.planes.is_mosaic,
            removed=frozenset(self.spikes.findings if options.spikes == "remove" else ()),
            stop=options.stop,
        )
        self.worker.device.relayed = True
        self._judged: dict[tuple[int, ...], NDArray] = {}  # tiles by their corners, until written
        self._counts: dict[tuple[int, ...], int] = {}  # of each tile's spiked pixels, likewise
        self._say = options.monitor("apply").note

    def computing(self, operation: Operation, tile: int, stop: Stop | None) -> "Plan":
        """The same decisions, for a map of floats in place of the result.

        Planes that borrow nothing have a tile each, since the report takes a tile's to be alike.
        """
        plan = copy(self)
        plan._judged, plan._counts = {}, {}
        plan.dtype = result_type(self.planes.dtype, keep_dtype=False)
        plan.grid = Grid.of(self.planes, tile, self.borrowing, piles=False)
        plan.reader = TileReader(self.planes, plan.grid.axis)
        plan.worker = replace(self.worker, operation=operation, dtype=plan.dtype, stop=stop)
        return plan

    def read(self, box: Box) -> Piece:
        """All that `worker` needs for a box."""
        self.worker.device.relay(self._say)
        piece = self.grid.piece(box, self.reader.read(self.grid.outer(box)))
        spiked = (plane for plane in piece.own_planes if plane.despiked is not None)
        sure = [sample for channel, sample in self.spikes.findings if channel == piece.channel]
        count = sum(int(plane.spikes[sure].sum()) for plane in spiked)
        index = [start // n for start, n in zip(_corner(box), self.grid.chunks, strict=True)]
        if count and box == self.grid.box(index):
            self._counts[_corner(box)] = count
        return piece

    def stretch_at(self, box: Box, channel: Channel, device: torch.device) -> Stretch:
        """A box, with the planes that it borrows from but no halo round it."""
        halo = tuple(n if axis == self.grid.axis else 0 for axis, n in enumerate(self.grid.halo))
        grid = replace(self.grid, halo=halo)
        piece = grid.piece(box, self.reader.read(grid.outer(box)))
        if self.planes.is_mosaic:
            return self.worker.stretches_of_sites(piece, device)[channel.index % SITES][0]
        return next(s for s in self.worker.stretches(piece, device) if s.channel == channel)

    def compute(self, box: Box) -> NDArray:
        return self.worker(self.read(box))

    def results(self, boxes: Iterable[Box]) -> Generator[NDArray, None, None]:
        """`compute` for each, overlapped with reading and the caller's writing. Close it after."""
        ready, (boxes, ahead) = set(self._judged), tee(boxes)
        with closing(self._results(box for box in ahead if _corner(box) not in ready)) as fresh:
            for box in boxes:
                yield self._judged.pop(_corner(box)) if _corner(box) in ready else next(fresh)

    def _results(self, boxes: Iterable[Box]) -> Generator[NDArray, None, None]:
        small = self.planes.height * self.planes.width <= _SMALL_FRAME
        if len(self.grid) == 1 or (small and self.borrowing.windows and self._device == CPU):
            yield from map(self.compute, boxes)
        else:
            yield from overlapped(self.worker, map(self.read, boxes), self._device, self._is_heavy)

    @property
    def _device(self) -> torch.device:
        return self.worker.device.chosen()

    @property
    def _is_heavy(self) -> bool:
        grid = self.grid
        if self.borrowing.patterns:
            return True
        sides = zip(grid.axes, grid.chunks, grid.halo, grid.shape, strict=True)
        values = math.prod(min(n + 2 * halo, most) for a, n, halo, most in sides if a in "YXS")
        if any(d.is_wide for d in self.worker.denoisers.values()):
            values *= 2
        return values > _LIGHT_VALUES

    def finish(self, monitor: Monitor, resumed: bool = False) -> None:
        """After the last tile: refuse an image without a valid pixel, and count the spikes."""
        self.worker.device.relay(self._say)
        if not (self.reader.saw_valid_pixel or resumed):
            raise GCBDError(NO_VALID_PIXEL)
        if count := sum(self._counts.values()):
            amount = f"{'at least ' * resumed}{count:,} pixel{'s' * (count > 1)}"
            monitor.note(self._of_spikes(f" ({amount})"))

    def _of_spikes(self, amount: str = "") -> str:
        fate = "filled from their surroundings" if self.worker.removed else "kept, as asked"
        return f"Hot pixels and cosmic rays{amount} are {fate}."

    def result(self, out: Any = None, name: str = "") -> Any:
        """In `out`; or else in the input's kind of array, which for dask is lazy."""
        array = self.array(out, self.options.monitor("apply"))
        if self.options.verdict:
            verdict = _LAZY if is_dask(array) else self.verdict(array)
            self.options.monitor("report").note(f"{name}: {verdict}" if name else str(verdict))
        return array if out is not None else rewrap(array, self.planes.template)

    def verdict(self, result: Any = None) -> Verdict:
        """Without the result, the few boxes that are tested are computed here."""
        read = self._computed if result is None else Planes(result, self.planes.axes).given
        options, profiles = self.options, self.match.model.profiles
        grains = {channel: own.chosen_grain for channel, own in profiles.items()}
        borrows = self.borrowing.axis is not None
        making = Making(options.strength, options.fwhm, borrows, grains, self.trial)
        verdict = verdict_on(self.planes, read, making, options.monitor("report"))
        self.worker.device.relay(self._say)
        return verdict

    def trial(self, channel: Channel, box: Box) -> Trial | None:
        """For denoising a box again. A channel that is copied has none."""
        if channel not in self.worker.denoisers:
            return None
        plan = self.computing(self.worker.operation, self.options.tile, self.options.stop)
        parts = (overlap(box, part) for part in plan.grid.parts(box))
        stretches = [plan.stretch_at(part, channel, self._device) for part in parts]
        return Trial(stretches, self.options.strength)

    def _computed(self, box: Box) -> NDArray:
        """Any box of the result. A movie's pixels depend on their tile, so that is made whole."""
        values, grid = np.empty(extent(box), self.dtype), self.grid
        compute, parts = self.compute, grid.parts(box)
        if self.borrowing.windows:
            spans = zip(box, grid.chunks, strict=True)
            indices = product(*(range(s.start // n, -(-s.stop // n)) for s, n in spans))
            compute, parts = self._kept, map(grid.box, indices)
        for part in parts:
            shared = overlap(box, part)
            values[within(shared, box)] = compute(part)[within(shared, part)]
        return values

    def _kept(self, box: Box) -> NDArray:
        """`compute` for a whole tile, which `results` need not then repeat."""
        if (values := self._judged.get(_corner(box))) is None:
            values = self.compute(box)
            if sum(kept.nbytes for kept in self._judged.values()) < _KEPT_BYTES:
                self._judged[_corner(box)] = values
        return values

    def array(self, out: Any, monitor: Monitor) -> Any:
        if out is None and is_dask(self.planes.data):
            return self.lazy()
        out = self._allocate() if out is None else self.checked_output(out)
        monitor.total = len(self.grid)
        monitor.check()
        with closing(self.results(self.grid)) as results:
            for box, result in zip(self.grid, results, strict=True):
                out[box] = result
                monitor.advance()
        self.finish(monitor)
        return out

    def lazy(self) -> Any:
        """The result as a dask array, with one task for each tile."""
        from napari_gcbd.model.lazy import lazy_result

        self.worker.device.relayed = False
        if self.spikes.for_reading:
            self._say(self._of_spikes())
        return lazy_result(self.planes, self.grid, self.worker)

    def _allocate(self) -> NDArray:
        try:
            return np.empty(self.shape, self.dtype)
        except MemoryError as error:
            raise GCBDError(
                f"A result of shape {self.shape} does not fit in memory. Pass a Zarr array as "
                "`out`, or the image as a dask array."
            ) from error

    def checked_output(self, out: Any) -> Any:
        planes = self.planes
        for name, read in ("input", planes), ("variance", planes.variance), ("mask", planes.bad):
            if read is not None and may_share_pixels(out, read.data):
                raise GCBDError(
                    f"`out` is the {name} itself, whose tiles overlap. Pass another array."
                )
        if tuple(out.shape) != self.shape or not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise GCBDError(
                f"`out` must have shape {self.shape} and a type that holds {self.dtype}. "
                "For the input's integer type, pass keep_dtype=True."
            )
        return out
