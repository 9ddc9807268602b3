"""Cutting an array into tiles, each read with a halo."""

from collections.abc import Iterator, Sequence
from itertools import product

Box = tuple[slice, ...]  # a start and a stop on each axis

TILE = 1024  # its activations take about 0.3 GB, and its halo adds half to the work
HALO = 112  # what the denoiser, the filling of bad pixels and the keeping can see between them
PILE = 2**17  # pixels of small planes that are computed together, since each call takes time


def tile_shape(axes: str, shape: Sequence[int], side: int = TILE) -> tuple[int, ...]:
    """Of a square in one plane, with all its samples."""
    sides = {"Y": side, "X": side}
    return tuple(
        length if letter == "S" else min(sides.get(letter, 1), length)
        for letter, length in zip(axes, shape, strict=True)
    )


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, length) for length in shape)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def spans(length: int, side: int) -> list[slice]:
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


def boxes(shape: Sequence[int], tile: Sequence[int]) -> Iterator[Box]:
    return product(*map(spans, shape, tile))


def widened(span: slice, halo: int, length: int) -> slice:
    return slice(max(0, span.start - halo), min(length, span.stop + halo))


def with_halo(box: Box, halo: Sequence[int], shape: Sequence[int]) -> tuple[Box, Box]:
    """What to read for a box, and where the box lies within that."""
    outer = tuple(map(widened, box, halo, shape))
    return outer, within(box, outer)


def within(box: Box, outer: Box) -> Box:
    pairs = zip(box, outer, strict=True)
    return tuple(slice(b.start - o.start, b.stop - o.start) for b, o in pairs)


def moved_into(box: Box, outer: Box) -> Box:
    """Undo `within`."""
    pairs = zip(box, outer, strict=True)
    return tuple(slice(b.start + o.start, b.stop + o.start) for b, o in pairs)


def overlap(box: Box, other: Box) -> Box:
    """Where they share nothing, a span is empty."""
    starts = (max(a.start, b.start) for a, b in zip(box, other, strict=True))
    spans = zip(starts, box, other, strict=True)
    return tuple(slice(start, max(start, min(a.stop, b.stop))) for start, a, b in spans)


def middle_of(box: Box, axes: str, side: int, unit: int = 1) -> Box:
    """Its rows and columns cut to `side`, and then begun on a multiple of `unit`."""
    for axis in map(axes.index, "YX"):
        start, stop = box[axis].start, box[axis].stop
        spare = max(0, stop - start - side) // 2
        box = replaced(box, axis, slice((start + spare) // unit * unit, stop - spare))
    return box


def replaced(box: Box, axis: int, span: slice) -> Box:
    return (*box[:axis], span, *box[axis + 1 :])
