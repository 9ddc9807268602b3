"""The default GAN's critic: the max-sliced Wasserstein distance (Deshpande et al. 2019).

It learns filters of unit norm whose responses to real and to generated blocks differ the most in
distribution. Sorting gives that distance exactly, so it needs no gradient penalty, and its
gradients are of use from the first step.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.signal import bands

# Shape, stride and number. Even strides tell the pixels of a colour mosaic apart.
_BANKS = (
    ((2, 2), (2, 2), 6),
    ((4, 4), (2, 2), 12),
    ((8, 8), (4, 4), 8),
    ((2, bands.SIZE), (1, 1), 4),
    ((bands.SIZE, 2), (1, 1), 4),
)


def _sorted(values: Tensor) -> Tensor:
    """Along the last axis. numpy's sort is several times faster than torch's on a CPU."""
    if values.device.type != "cpu":
        return values.sort().values
    return values.gather(-1, torch.from_numpy(np.argsort(values.detach().numpy())))


class Critic(nn.Module):
    def __init__(self, samples: int) -> None:
        super().__init__()
        self.filters = nn.ParameterList(
            torch.randn(count, samples * height * width) for (height, width), _, count in _BANKS
        )
        with torch.no_grad():
            for filters in self.filters:  # sums show lines and clusters, and chance finds none
                filters[0] = 1

    def _responses(self, blocks: Tensor) -> list[Tensor]:
        """For each bank, (groups, filters, responses) in rising order."""
        responses = []
        for filters, (shape, stride, _) in zip(self.filters, _BANKS, strict=True):
            patches = blocks.unfold(3, shape[0], stride[0]).unfold(4, shape[1], stride[1])
            columns = patches.movedim(2, 4).reshape(len(blocks), -1, filters.shape[1]).mT
            responses.append(_sorted(F.normalize(filters) @ columns))
        return responses

    def forward(self, real: Tensor, fake: Tensor) -> Tensor:
        """The distance between (groups, blocks, samples, 16, 16) of each, group by group."""
        distances = []
        for true, made in zip(self._responses(real), self._responses(fake), strict=True):
            # Relative to each filter's power, so that weak bands count too.
            power = true.square().mean(-1) + made.detach().square().mean(-1) + 0.1
            distances.append(((true - made).square().mean(-1) / power + 1e-5).sqrt().mean())
        return torch.stack(distances).mean()

    def overlap(self) -> Tensor:
        """How alike the filters of a bank are. Unchecked, all would find the same difference."""
        units = [F.normalize(filters) for filters in self.filters]
        return torch.stack([(unit @ unit.T).triu(1).pow(4).mean() for unit in units]).mean()
