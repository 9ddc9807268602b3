"""Running the reader on a plane, which gives the noise of each cell of 4×4 pixels."""

from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.learning.network.base import base_reader
from napari_gcbd.learning.network.reader import CELL, Belief, Reader, Votes, blind, conditioning
from napari_gcbd.learning.network.trunk import padded
from napari_gcbd.signal.filters import box

SMALLEST_SIDE = 9  # of a plane that can be read: more than the reader's stride of 8
_STEEPNESS = 8  # a tenth of bad pixels nearby more than halves a cell's weight. Tuned


class Reading(NamedTuple):
    """Each is (samples, rows of cells, columns of cells), in working units."""

    level: Tensor
    log_sigma: Tensor
    uncertainty: Tensor  # the mean error of `log_sigma`
    usable: Tensor  # from 0 to 1

    @property
    def weight(self) -> Tensor:
        return self.usable / self.uncertainty.square()


@cache
def reader_on(device: torch.device) -> Reader:
    return base_reader().to(device)


def in_cells(pixels: Tensor) -> Tensor:
    return F.avg_pool2d(padded(pixels), CELL)


def _usable(good: Tensor, shape: torch.Size) -> Tensor:
    """Bad pixels are filled smoothly, so the noise reads low at them and beside them."""
    margins = (0, shape[-1] - good.shape[-1], 0, shape[-2] - good.shape[-2])
    inside = F.avg_pool2d(F.pad(torch.ones_like(good[:1, :1]), margins), CELL)
    share = F.avg_pool2d(F.pad(good.amin(1, keepdim=True), margins, value=1.0), CELL)
    return inside * box(share, 3) ** _STEEPNESS


@torch.inference_mode()
def read_with_belief(planes: Tensor, good: Tensor, spectrum: NDArray) -> tuple[Reading, Belief]:
    """Of (planes × samples, height, width) in working units, where `good` holds ones and zeros."""
    images = padded(planes).unflatten(0, (-1, len(spectrum)))
    cells, belief, _ = reader_on(planes.device)(images, conditioning(spectrum).to(planes.device))
    usable = _usable(good.unflatten(0, (images.shape[0], -1)), images.shape)
    reading = Reading(*(part.flatten(0, 1) for part in (*cells, usable.expand_as(cells.level))))
    return reading, belief._replace(weight=belief.weight * F.avg_pool2d(usable, 2))


def read_cells(planes: Tensor, good: Tensor, spectrum: NDArray) -> Reading:
    return read_with_belief(planes, good, spectrum)[0]


@torch.inference_mode()
def read_votes(plane: Tensor, good: Tensor, correlated: bool) -> Votes:
    """What one plane says of its spectrum, which may be known to be `correlated`."""
    image, conditions = padded(plane[None]), blind(len(plane), correlated).to(plane.device)
    return reader_on(plane.device)(image, conditions, _usable(good[None], image.shape))[2]
