"""Filters along the first axis of a tensor, which is time."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor


def filter_matrix(weights: Sequence[float] | NDArray, length: int) -> NDArray:
    """Its rows sum to one: at the ends, the weights that are left count for more."""
    matrix = ndimage.correlate1d(np.eye(length), np.asarray(weights, float), 0, mode="constant")
    return matrix / matrix.sum(1, keepdims=True)


def along_time(matrix: NDArray | Tensor, frames: Tensor) -> Tensor:
    """Each row of the matrix gives one weighted sum of the frames."""
    weights = torch.as_tensor(matrix, dtype=frames.dtype).to(frames.device)
    return torch.tensordot(weights, frames, 1)


def chunks(frames: Tensor) -> list[slice]:
    """Runs of frames that are small enough to have many temporary copies."""
    step = max(8, 2**20 // frames[0].numel())
    return [slice(at, min(at + step, len(frames))) for at in range(0, len(frames), step)]
