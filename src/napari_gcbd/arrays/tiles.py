"""Cutting planes into tiles, each read with a halo."""

from itertools import accumulate, pairwise, product
from typing import NamedTuple

TILE = 1024
HALO = 96  # what the denoiser, the filling of bad pixels and the flux step can see between them


class Tile(NamedTuple):
    inner: tuple[slice, slice]  # what the tile gives, in the plane
    outer: tuple[slice, slice]  # what it reads, in the plane
    crop: tuple[slice, slice]  # `inner` within `outer`


def lengths(length: int, side: int) -> tuple[int, ...]:
    return (side,) * (length // side) + (length % side,) * bool(length % side)


def with_halo(inner: tuple[slice, slice], height: int, width: int, halo: int = HALO) -> Tile:
    outer, crop = [], []
    for span, length in zip(inner, (height, width), strict=True):
        start = max(0, span.start - halo)
        outer.append(slice(start, min(length, span.stop + halo)))
        crop.append(slice(span.start - start, span.stop - start))
    return Tile(inner, (outer[0], outer[1]), (crop[0], crop[1]))


def tiles(height: int, width: int, side: int) -> list[Tile]:
    rows, columns = (
        [slice(*ends) for ends in pairwise(accumulate(lengths(length, side), initial=0))]
        for length in (height, width)
    )
    return [with_halo(inner, height, width) for inner in product(rows, columns)]
