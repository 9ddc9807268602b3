"""How far spots of four sizes stand out of the noise, in (frames, samples, height, width)."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.keeping.filters import (
    LEVELS,
    blurred,
    halved,
)

_JUMP = 3.0  # sigmas over the pixels around it, which a spot of S/N 7 hardly reaches


def each(spatial: Callable[[Tensor], Tensor], frames: Tensor) -> Tensor:
    return spatial(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])


def levels(frames: Tensor) -> Iterator[Tensor]:
    yield frames
    for _ in range(LEVELS - 1):
        yield (frames := each(halved, frames))


def without_jumps(changes: Tensor) -> Tensor:
    """Pixels of sCMOS cameras jump either way, each alone, and mostly too little to be spikes."""
    around = each(blurred, changes).mul_(4 / 3).sub_(changes, alpha=1 / 3)
    return changes.sub_(around).clamp_(-_JUMP, _JUMP).add_(around)


def _bands(frames: Tensor) -> Iterator[Tensor]:
    """Matched to spots whose sigma is 1, 1.7, 3.4 and 7 pixels; each half the size of the last."""
    for level, cells in enumerate(levels(frames)):
        yield each(blurred, cells if level else each(blurred, cells))


def unit_rows(matrix: NDArray) -> NDArray:
    """Rows that leave noise as strong as it was."""
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


class Scores:
    """`chance` is a sample of the noise, which shows how far each band strays by itself."""

    def __init__(self, chance: Tensor) -> None:
        self._errors = [band.std((0, 2, 3), keepdim=True) for band in _bands(chance)]

    def __call__(self, frames: Tensor) -> list[Tensor]:
        return [band.div_(error) for band, error in zip(_bands(frames), self._errors, strict=True)]
