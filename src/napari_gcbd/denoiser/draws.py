"""Random numbers for a batch of simulated stacks, which are (stacks, planes, ..., side, side)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.learning.randomness import RandomSource

ONE = (1, 1, 1, 1)  # the shape, after the first axis, of one number for each stack


def bell(x: Tensor) -> Tensor:
    return torch.exp(-0.5 * x.square().clamp(max=40))  # denormal numbers are slow


def blurred(images: Tensor, width: Tensor | float) -> Tensor:
    """Of square images, by a Gaussian that ends at their edges."""
    pixels = torch.arange(images.shape[-1], device=images.device)
    window = bell((pixels[:, None] - pixels) / width)
    window = window / window.sum(-1, keepdim=True)
    return window @ images @ window.mT


class Draws:
    """Everything is drawn on the device of `random`, and no shape depends on chance."""

    def __init__(self, count: int, planes: int, side: int, random: RandomSource) -> None:
        self.count, self.planes, self.side, self.random = count, planes, side, random
        self.time = (torch.arange(planes, device=random.device) - (planes - 1) / 2).view(
            -1, 1, 1, 1
        )
        self.pixels = torch.arange(float(side), device=random.device)

    def uniform(self, low: float, high: float, shape: tuple[int, ...] = ONE) -> Tensor:
        return self.random.uniform(self.count, *shape, low=low, high=high)

    def normal(self, shape: tuple[int, ...] = ONE) -> Tensor:
        return self.random.normal(self.count, *shape)

    def scale(self, low: float, high: float, shape: tuple[int, ...] = ONE) -> Tensor:
        return self.random.log_uniform(self.count, *shape, low=low, high=high)

    def sometimes(self, share: float, shape: tuple[int, ...] = ONE) -> Tensor:
        return (self.uniform(0, 1, shape) < share).float()

    def field(self, fields: int = 1) -> Tensor:
        """Smooth, with features from a few pixels wide to the whole crop."""
        broad, fine = (
            F.interpolate(self.normal((fields, n, n)), self.side, mode="bicubic")[:, None]
            for n in (3, 9)
        )
        return broad.lerp(fine, self.uniform(0, 1) ** 2)

    def course(self, shape: tuple[int, ...] = ONE, only_flashes: float = 0) -> Tensor:
        """From 0 to 1 in each plane: one flash, one that fades, a step, a line, or flicker.

        A share of the stacks has `only_flashes`.
        """
        when = self.uniform(0, self.planes, shape).floor() - (self.planes - 1) / 2
        since = self.time - when
        kind = self.uniform(0, 1, shape) * (1 - self.sometimes(only_flashes))
        fading = torch.exp(-since.clamp(min=0) / self.scale(0.7, 12, shape))
        step = torch.where(kind < 0.48, since >= 0, since <= 0) * fading.where(kind < 0.4, 1)
        line = bell((since + self.uniform(-0.5, 0.5, shape)) / self.scale(0.6, 4, shape))
        flicker = self.uniform(0, 1, (self.planes, *shape[1:]))
        return (since == 0).where(
            kind < 0.2, step.where(kind < 0.55, line.where(kind < 0.9, flicker))
        )
