"""Sums along straight segments of 16 pixels, within 45° of the rows.

A segment is centred on every second row and every eighth column. Sums over them are
(planes, slopes, rows, columns) on that grid.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

LENGTH = 16  # pixels
_RISES = range(-8, 8)  # in cells of two pixels, over that length. A quarter turn gives the others
SLOPES = np.array(_RISES) / 8
_WIDTH = 0.6  # cells. With the cells' own blur, it matches a trail of FWHM 3.5


def _offsets(slopes: NDArray, length: int) -> NDArray:
    """(slopes, rows, columns): how far each place lies below each segment."""
    y, x = np.ogrid[-length // 2 : length // 2 + 1, :length]
    return y - slopes[:, None, None] * (x - (length - 1) / 2)


def _folded(kernels: NDArray) -> Tensor:
    """For an image whose 2×8 pixels have become channels, which is five times as fast."""
    side = kernels.shape[2] // 8  # of those two rows, in the kernels' own rows
    out, into, down = np.ogrid[:side, :side, :9]
    rows = np.pad(kernels, ((0, 0), (1, 1), (0, 0)))[:, side * down + into - out + 1]
    weights = rows.reshape(-1, side, 9, 2, 4 * side).transpose(0, 1, 4, 2, 3)
    return torch.tensor(weights.reshape(len(weights), -1, 9, 2), dtype=torch.float32)


MATCHED = np.exp(-0.5 * (_offsets(SLOPES, 8) / np.hypot(1, SLOPES)[:, None, None] / _WIDTH) ** 2)
_MATCHED = _folded(MATCHED)
# One pixel in each column, so that nothing is blurred across. Two slopes share each of these.
_PIXELS = _folded(1.0 * (np.floor(_offsets(SLOPES[::2] + 1 / 16, LENGTH) + 0.5) == 0))


def _summed(planes: Tensor, weights: Tensor, side: int) -> Tensor:
    count, height, width = planes.shape
    cells = planes.reshape(count, height // side, side, width // (4 * side), 4 * side)
    folded = cells.permute(0, 2, 4, 1, 3).flatten(1, 2).contiguous()
    return F.conv2d(folded, weights.to(planes.device), padding=(4, 1))


def matched_sums(cells: Tensor) -> Tensor:
    """Of an image in cells of two pixels, with a trail's profile across each segment."""
    return _summed(cells, _MATCHED, 1)


def along_segments(planes: Tensor, weight: Tensor) -> Tensor:
    """Each segment's mean, times its weight, drawn along it. Weights that add to 1 keep a line."""
    shared = (weight[:, ::2] + weight[:, 1::2]) / (2 * LENGTH)  # two segments cover each pixel
    sums = _summed(planes, _PIXELS, 2) * shared.repeat_interleave(2, 1)
    folded = F.conv_transpose2d(sums, _PIXELS.to(planes.device), padding=(4, 1))
    cells = folded.reshape(len(planes), 2, 8, *folded.shape[2:])
    return cells.permute(0, 3, 1, 4, 2).reshape(planes.shape)


def ahead(sums: Tensor, lengths: int) -> Tensor:
    """For each segment, the one that lies this many lengths further along its line."""
    rows, columns = 8 * abs(lengths), 2 * abs(lengths)
    height, width = sums.shape[2:]
    margined = F.pad(sums, (columns, columns, rows, rows)).narrow(3, columns + 2 * lengths, width)
    slopes = [margined[:, i].narrow(1, rows + r * lengths, height) for i, r in enumerate(_RISES)]
    return torch.stack(slopes, 1)
