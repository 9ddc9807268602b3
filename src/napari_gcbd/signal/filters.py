"""Small filters over the last two axes of (planes, height, width), and a pyramid of them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.signal.sliding import sliding, sliding_mean

LEVELS = 4  # cells of 1, 2, 4 and 8 pixels. Tiles start on multiples of 8, so they share them
CELL = 2 ** (LEVELS - 1)


def _edged(values: Tensor, margin: int) -> Tensor:
    return F.pad(values, (margin,) * 4, mode="replicate")


def blurred(values: Tensor) -> Tensor:
    """By [1, 2, 1] / 4, with zeros beyond the edges, so that noise is no stronger there."""
    values = F.pad(values, (1,) * 4)
    for _ in range(2):
        values = sliding(torch.add, values, (2, 2))
    return values / 16


def box(values: Tensor, side: int) -> Tensor:
    """The mean over the part of a square that lies in the plane."""
    half, ones = side // 2, values.new_ones(1, 1, 1)
    height, width = values.shape[-2:]
    rows = sliding(torch.add, F.pad(ones.expand(1, height, 1), (0, 0, half, half)), (side, 1))
    columns = sliding(torch.add, F.pad(ones.expand(1, 1, width), (half, half)), (1, side))
    return sliding(torch.add, F.pad(values, (half,) * 4), (side, side)) / (rows * columns)


def mean_around(values: Tensor, side: int) -> Tensor:
    """The mean over a square, with the edges repeated."""
    return sliding_mean(_edged(values, side // 2), side)


def highest(values: Tensor, side: int) -> Tensor:
    return sliding(torch.maximum, _edged(values, side // 2), (side, side))


def halved(values: Tensor) -> Tensor:
    """By [1, 3, 3, 1] / 8. It is a quarter of the transpose of `doubled`, and keeps the mean."""
    v = _edged(values, 1)
    v = torch.add(v[:, :-3:2] + v[:, 3::2], v[:, 1:-2:2] + v[:, 2:-1:2], alpha=3)
    v = torch.add(v[..., :-3:2] + v[..., 3::2], v[..., 1:-2:2] + v[..., 2:-1:2], alpha=3)
    return v / 64


def doubled(values: Tensor, times: int = 1) -> Tensor:
    for _ in range(times):
        values = F.interpolate(values[None], scale_factor=2.0, mode="bilinear")[0]
    return values


def highest_in_cells(values: Tensor, side: int) -> Tensor:
    """As `max_pool2d`, which is several times slower on the CPU."""
    planes, _, width = values.shape
    rows = values.reshape(planes, -1, side, width).amax(2)
    return rows.reshape(planes, -1, width // side, side).amax(3)


def pyramid(values: Tensor) -> list[Tensor]:
    levels = [values]
    while len(levels) < LEVELS:
        levels.append(halved(levels[-1]))
    return levels


def ramp(values: Tensor, limits: tuple[float, float]) -> Tensor:
    """From 0 to 1, as the values go from the first limit to the second."""
    return (values - limits[0]).mul_(1 / (limits[1] - limits[0])).clamp_(0, 1)
