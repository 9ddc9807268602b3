"""The coarser levels of a pyramid, as block means of the level above."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import TILE, boxes, extent, tile_shape


def plan_level(fine: Sequence[int], wanted: Sequence[int]) -> tuple[tuple[int, ...], list[int]]:
    """The shape nearest to `wanted` that whole factors give, and those factors."""
    factors = [_factor(have, want) for have, want in zip(fine, wanted, strict=True)]
    shape = tuple(
        want if want == have // factor else -(-have // factor)
        for have, want, factor in zip(fine, wanted, factors, strict=True)
    )
    return shape, factors


def _factor(have: int, want: int) -> int:
    """Halving is the custom, and on a short axis the ratio does not show it: 3 gives 1 or 2."""
    halved = have > want and want in (have // 2, -(-have // 2))
    return 2 if halved else max(1, round(have / want))


def shrink(fine: Any, coarse: Any, axes: str, factors: Sequence[int]) -> None:
    side = min(TILE, max(1, 2 * TILE // max(factors)))
    for box in boxes(coarse.shape, tile_shape(axes, coarse.shape, side)):
        source = tuple(slice(s.start * f, s.stop * f) for s, f in zip(box, factors, strict=True))
        means = block_means(fine[source], extent(box), factors)
        coarse[box] = (means if coarse.dtype.kind == "f" else np.rint(means)).astype(coarse.dtype)


def block_means(values: NDArray, shape: Sequence[int], factors: Sequence[int]) -> NDArray:
    """Bad pixels, and what a last block lacks, do not count."""
    good = np.isfinite(values)
    total, count = np.where(good, values, 0).astype(np.float64), good.astype(np.int32)
    for axis, (length, factor) in enumerate(zip(shape, factors, strict=True)):
        starts = np.arange(length) * factor
        total, count = (np.add.reduceat(a, starts, axis) for a in (total, count))
    return np.divide(total, count, out=np.full(total.shape, np.nan), where=count > 0)
