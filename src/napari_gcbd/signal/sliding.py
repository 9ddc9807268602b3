"""Sums and extremes over a sliding window, in a few whole-array steps of numpy or torch."""

from collections.abc import Callable
from operator import add
from typing import Any


def sliding(combine: Callable[[Any, Any], Any], values: Any, shape: tuple[int, int]) -> Any:
    """Over each window that lies whole in the last two axes. Runs double, so 31 takes 8 steps."""
    for axis, length in zip((-2, -1), shape, strict=True):
        result, covered, run = None, 0, 1
        while True:
            if length & run:
                part = _cut(values, axis, covered, covered + run - length or None)
                result, covered = part if result is None else combine(result, part), covered + run
            if covered == length:
                break
            values = combine(_cut(values, axis, 0, -run), _cut(values, axis, run, None))
            run *= 2
        values = result
    return values


def sliding_mean(values: Any, side: int) -> Any:
    return sliding(add, values, (side, side)) / side**2


def _cut(values: Any, axis: int, start: int, stop: int | None) -> Any:
    return values[..., start:stop] if axis == -1 else values[..., start:stop, :]
