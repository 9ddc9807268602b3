"""What the denoiser sees: differences over the local sigma, so gain and offset pass through."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.learning.network.far import FarNoise
from napari_gcbd.signal.filters import mean_around

_LINEAR_RANGE = 6.0


class NoiseMaps(NamedTuple):
    """What the network is conditioned on."""

    sigma: Tensor  # standard deviation at each pixel
    slope: Tensor  # d(variance)/d(level) / sigma: 1/sqrt(photons) for shot noise
    signature: Tensor  # log power in each frequency band
    far: FarNoise | None = None


class Exposure(NamedTuple):
    """One plane of each of n stacks: (n, samples, height, width), with sides of whole strides."""

    noisy: Tensor
    mean: Tensor  # its `local_mean`
    maps: NoiseMaps
    good: Tensor | None = None  # ones and zeros. Nothing is borrowed from or for a bad pixel


class Stack(NamedTuple):
    """Consecutive planes. The signature and far noise of one stand for all."""

    exposure: Callable[[int], Exposure]
    length: int
    pattern: Tensor | None = None  # (n, 3): a `FixedPattern`
    guided: Tensor | bool = False  # whether each is a movie less its guide, and so mostly zero

    def around(self, planes: Sequence[int]) -> list[int]:
        """Consecutive planes, and one more on each side. An end stands for the plane beyond."""
        return [max(planes[0] - 1, 0), *planes, min(planes[-1] + 1, self.length - 1)]


def local_mean(image: Tensor) -> Tensor:
    """5×5 mean, at which the curve of noise against level is read."""
    return mean_around(image, 5)


def asinh(x: Tensor) -> Tensor:
    """Ten times as fast on the CPU as torch's own, which is not vectorised."""
    return torch.log(x.abs() + torch.sqrt(x * x + 1)).copysign(x)


def in_sigmas(difference: Tensor, sigma: Tensor) -> Tensor:
    """Linear for noise, logarithmic for stars, so that five decades fit in 16-bit arithmetic."""
    return _LINEAR_RANGE * asinh(difference / (_LINEAR_RANGE * sigma))


def unless_plain(change: Tensor, limit: float) -> Tensor:
    """The change, but half of it at the limit and next to none beyond."""
    return change / ((change / limit).square().square() + 1)


def features(noisy: Tensor, mean: Tensor, maps: NoiseMaps) -> list[Tensor]:
    """Each pixel less its local mean; that mean's slopes; the curve's slope; and any far noise."""
    edged = F.pad(mean, (0, 1, 0, 1), mode="replicate")
    differences = noisy - mean, 3 * (edged[..., :-1, 1:] - mean), 3 * (edged[..., 1:, :-1] - mean)
    parts = [*(in_sigmas(d, maps.sigma) for d in differences), asinh(2 * maps.slope)]
    if maps.far:  # clipped, so that a star sends no streak through the filter
        parts.append(maps.far.part_of(parts[0].clamp(-_LINEAR_RANGE / 2, _LINEAR_RANGE / 2)))
    return parts


def shared_pixels(stack: Stack, plane: int, other: int) -> Tensor | float:
    """One where both are good. Past the stack's ends, none is."""
    if other not in range(stack.length):
        return 0.0
    first, second = (1.0 if (g := stack.exposure(t).good) is None else g for t in (plane, other))
    return first * second
