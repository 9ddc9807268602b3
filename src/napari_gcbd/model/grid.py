"""How one image is cut into tiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.containers import is_dask
from napari_gcbd.arrays.neighbours import stack_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.learning.network.trunk import STRIDE
from napari_gcbd.model.tile import Piece, TilePlane
from napari_gcbd.stacks.borrowing import Borrowing

_FEWEST = 8  # planes in a pile. Fewer gain little from sharing a tile


def _pile(planes: Planes, side: int) -> tuple[int, int] | None:
    """The axis along which small planes share a tile, and how many do."""
    fitting = min(tiles.PILE, side**2) // (planes.height * planes.width)
    # A lazy plane must not have more read for it than its own chunk.
    most = planes.data.chunksize if is_dask(planes.data) else planes.shape
    piles = ((min(fitting, most[axis]), axis) for axis in stack_axes(planes))
    count, axis = max(piles, default=(0, 0))
    return (axis, count) if count >= _FEWEST else None


@dataclass(frozen=True)
class Grid:
    """Tiles are boxes of the array as it is stored. Each tuple has an entry for each axis."""

    axes: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]  # the shape of a tile
    halo: tuple[int, ...]
    axis: int | None  # along which a tile has several planes: to borrow from, or small ones

    @staticmethod
    def of(planes: Planes, side: int, borrowing: Borrowing, piles: bool = True) -> "Grid":
        """With `piles`, small planes that borrow nothing share a tile."""
        step = 2 if planes.is_mosaic else 1  # from one pixel of a site to the next
        if borrowing.patterns:
            side = min(side, step * borrowing.slabs.side)
        side = max(1, side // (step * STRIDE)) * step * STRIDE
        chunks = list(tiles.tile_shape(planes.axes, planes.shape, side))
        halo = [step * tiles.HALO if letter in "YX" else 0 for letter in planes.axes]
        if (axis := borrowing.axis) is not None:
            chunks[axis], halo[axis] = min(borrowing.length, planes.shape[axis]), borrowing.reach
        elif piles and (pile := _pile(planes, side)):
            axis, count = pile
            chunks[axis] = count
        return Grid(planes.axes, planes.shape, tuple(chunks), tuple(halo), axis)

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-n // chunk) for n, chunk in zip(self.shape, self.chunks, strict=True))

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __iter__(self) -> Iterator[Box]:
        """The axis of borrowing runs fastest, so that what tiles share is still at hand."""
        return map(self.box, self.indices())

    def indices(self) -> Iterator[tuple[int, ...]]:
        axes = range(len(self.shape))
        order = sorted(axes, key=lambda axis: axis == self.axis)
        for index in product(*(range(self.counts[axis]) for axis in order)):
            yield tuple(index[order.index(axis)] for axis in axes)

    def box(self, index: Sequence[int]) -> Box:
        return tuple(
            slice(int(i) * chunk, min((int(i) + 1) * chunk, length))
            for i, chunk, length in zip(index, self.chunks, self.shape, strict=True)
        )

    def parts(self, box: Box) -> Iterator[Box]:
        """The box's rows and columns, in the planes of each tile that it touches."""
        spans = []
        for letter, span, chunk, length in zip(
            self.axes, box, self.chunks, self.shape, strict=True
        ):
            starts = range(span.start // chunk * chunk, span.stop, chunk)
            whole = [slice(start, min(start + chunk, length)) for start in starts]
            spans.append([span] if letter in "YX" else whole)
        return product(*spans)

    def outer(self, box: Box) -> Box:
        """What is read for a box. Some planes of a stack need all that their whole tile does."""
        if (axis := self.axis) is not None and self.halo[axis]:
            start = box[axis].start - box[axis].start % self.chunks[axis]
            box = tiles.replaced(box, axis, slice(start, start + self.chunks[axis]))
        return tiles.with_halo(box, self.halo, self.shape)[0]

    def piece(self, box: Box, planes: Sequence[TilePlane]) -> Piece:
        """From the planes of `outer(box)`."""
        outer = self.outer(box)
        crop = tiles.within(box, outer)
        wanted = slice(0, 1) if self.axis is None else crop[self.axis]
        channel = box[self.axes.index("C")].start if "C" in self.axes else 0
        rows, columns = (crop[self.axes.index(letter)] for letter in "YX")
        top, left = (outer[self.axes.index(letter)].start for letter in "YX")
        first = 0 if self.axis is None else outer[self.axis].start
        planes_wanted = range(wanted.start, wanted.stop)
        return Piece(planes, self.axis, channel, planes_wanted, (rows, columns), first, (top, left))
