"""Images that lie on the training device, and random crops of them."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import digest


class CropPool:
    """Images of (planes, height, width), of any sizes, laid end to end and uploaded once."""

    def __init__(self, images: Sequence[NDArray], device: torch.device) -> None:
        pixels = np.concatenate([image.reshape(len(image), -1) for image in images], 1, dtype="f4")
        heights, widths = np.array([image.shape[1:] for image in images], np.int64).T
        layout = np.stack([np.cumsum(heights * widths) - heights * widths, heights, widths], 1)
        self._pixels, self._layout = (torch.from_numpy(x).to(device) for x in (pixels, layout))
        self.digest = digest((pixels, layout))

    def crops(self, count: int, side: int, random: RandomSource) -> Tensor:
        """(count, planes, side, side), turned and mirrored. Small images are reflected to fit."""
        layout = self._layout.index_select(0, random.below(len(self._layout), count))[..., None]
        start, lengths = layout[:, :1], layout[:, 1:]
        along = torch.arange(side, device=random.device)
        along = along.where(random.uniform(count, 2, 1) < 0.5, side - 1 - along)
        places = along + random.below((lengths - side).clamp(min=0) + 1, count, 2, 1)
        period = (2 * lengths - 2).clamp(min=1)
        rows, columns = torch.minimum(places % period, period - places % period).unbind(1)
        steps = torch.stack([rows * lengths[:, 1], columns], 1)
        down, across = steps.where(random.uniform(count, 1, 1) < 0.5, steps.flip(1)).unbind(1)
        index = (start + down[..., None] + across[:, None]).view(1, -1)
        crops = self._pixels.gather(1, index.expand(len(self._pixels), -1))
        return crops.view(-1, count, side, side).transpose(0, 1).contiguous()
