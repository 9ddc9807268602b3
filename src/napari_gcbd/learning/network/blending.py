"""The denoiser's last layer in a stack: it draws each result towards its neighbours'.

With the change d from a plane's result to the next one's on either side, and two gates for each:

    blended = result + Σ (g·d + h·local mean of d)

The pooling has only noisy planes to judge by, so it must hold back wherever an object might lie in
one of them alone. Between results, a faint change is plain to see.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.learning.network.inputs import (
    Stack,
    asinh,
    local_mean,
    shared_pixels,
    unless_plain,
)
from napari_gcbd.learning.network.layer import Layer, joined
from napari_gcbd.learning.network.trunk import Block

_EVIDENCE, _WIDTH = 14, 32
_GATED = 4  # pixels along the side of a square that has one gate
_LEFT = 0.25  # sigmas: about the noise that is left in a result's changes
_PLAIN_CHANGE = 4  # sigmas, at which a single pixel's gates are half shut


def _averaged(parts: Tensor) -> Tensor:
    """Over each square and its samples, of (n, parts, samples, height, width)."""
    return F.avg_pool2d(parts.mean(2), _GATED)


def _evidence(changes: Tensor, detail: Tensor, noise: Tensor, usable: Tensor) -> Tensor:
    """Of images in sigmas. Noise bends from plane to plane, and a specimen goes straight on."""
    changes = torch.cat([changes, changes.sum(1, keepdim=True)], 1) / _LEFT
    means, powers = _averaged(changes), _averaged(changes.square())
    own = _averaged(torch.stack([detail / _LEFT, noise], 1).square())
    logs = torch.cat([powers, (powers - means.square()).relu(), own], 1).mul(20).add(1).log() / 2
    removed = _GATED * _averaged(noise[:, None])
    return torch.cat([asinh(means), logs - 1, asinh(removed), _averaged(usable)], 1)


class Blending(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(_EVIDENCE, _WIDTH, 3, padding=1)
        self.block = Block(_WIDTH, 2)
        self.head = nn.Conv2d(_WIDTH, 4, 1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(
        self, stack: Stack, noises: Layer, context: Tensor, planes: Sequence[int]
    ) -> Tensor:
        """The noise of consecutive planes, from what the layers before have found."""
        around = stack.around(planes)
        window, exposures = noises.take(around, but=2), [stack.exposure(t) for t in around]
        results, crops = joined([e.noisy for e in exposures]) - window, len(exposures[0].noisy)
        result, noise = results[crops:-crops], window[crops:-crops]
        sigma = joined([e.maps.sigma for e in exposures[1:-1]])
        ones = torch.ones_like(noise[:crops])
        sides = (joined([ones * shared_pixels(stack, t, t + o) for t in planes]) for o in (-1, 1))
        usable = torch.stack(list(sides), 1)
        changes = torch.stack([results[: -2 * crops], results[2 * crops :]], 1) - result[:, None]
        changes = changes * usable / sigma[:, None]
        seen = _evidence(changes, (result - local_mean(result)) / sigma, noise / sigma, usable)
        x = self.block(self.stem(seen.contiguous(memory_format=torch.channels_last)), context)
        cells = self.head(x).float().tanh().contiguous() / 2
        gates = F.interpolate(cells, scale_factor=float(_GATED), mode="bilinear")[:, :, None]
        changes = unless_plain(changes, _PLAIN_CHANGE)
        broad = local_mean(changes.flatten(1, 2)).view_as(changes) * usable
        return noise - sigma * (gates * torch.cat([changes, broad], 1)).sum(1)
