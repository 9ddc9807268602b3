"""The convolutions that the denoiser and the merger are both made of."""

from collections.abc import Mapping, Sized
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE = 8
CONTEXT = 32


class Block(nn.Module):
    """Two convolutions round a skip; the context scales and shifts what lies between."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation, bias=False)
        self.modulate = nn.Linear(CONTEXT, 2 * width)
        for parameter in (self.second.weight, *self.modulate.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulate(context)[..., None, None].chunk(2, dim=1)
        if len(context) == 1:  # one context for the batch folds into the convolution
            weight = self.first.weight * (1 + scale[0, :, None])
            hidden = F.conv2d(x, weight, shift.flatten(), padding=1)
        else:
            hidden = torch.addcmul(shift, self.first(x), 1 + scale)
        return self.second(F.relu_(hidden)).add_(x)


def padded(image: Tensor, top: int = 0, left: int = 0) -> Tensor:
    """Reflected out to whole strides. Unlike torch's padding, this takes the thinnest image."""
    for axis, before in ((-2, top), (-1, left)):
        length = image.shape[axis]
        if (margins := (before, -(before + length) % STRIDE)) != (0, 0):
            ends = (-before, 0), (length, length + margins[1])
            places = (torch.arange(*end, device=image.device) for end in ends)
            first, last = (image.index_select(axis, _reflected(at, length)) for at in places)
            image = torch.cat([first, image, last], axis)
    return image


def _reflected(places: Tensor, length: int) -> Tensor:
    """In torch, so that an exported graph pads an image of any size."""
    period = max(2 * (length - 1), 1)
    places = places % period
    return torch.minimum(places, period - places)


def _channels_last(x: Tensor) -> Tensor:
    """A product with the identity transposes five times as fast on the CPU as a copy does."""
    turned = x.flatten(2).mT @ torch.eye(x.shape[1], device=x.device)
    return turned.mT.unflatten(2, x.shape[2:])


def widths_of(weights: Mapping[str, Sized]) -> tuple[int, ...]:
    """Those of the `Trunk` that the weights are for."""
    return tuple(len(weights[f"encode.{level}.first.weight"]) for level in range(3))


class Trunk(nn.Module):
    """A U-Net at a half, a quarter and an eighth of the size, so sides are multiples of 8."""

    def __init__(self, inputs: int, widths: tuple[int, ...], outputs: int, conditions: int) -> None:
        super().__init__()
        self.widths = widths
        self.embed = nn.Sequential(nn.Linear(conditions, CONTEXT), nn.SiLU())
        self.stem = nn.Conv2d(4 * inputs, widths[0], 3, padding=1)
        self.encode = nn.ModuleList(Block(width) for width in widths)
        self.decode = nn.ModuleList(Block(width) for width in widths)
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2, bias=False) for a, b in steps)
        self.head = nn.Conv2d(widths[0], 4 * outputs, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def convolve(self, features: Tensor, conditioning: Tensor) -> Tensor:
        """(n, inputs, height, width) to (n, outputs, height, width)."""
        context = self.embed(conditioning)
        # The stem's kernels are over 2×2 cells of pixels. Unpacking them spares packing the image.
        kernels = F.pixel_shuffle(self.stem.weight, 2)
        x = F.conv2d(_channels_last(features), kernels, self.stem.bias, stride=2, padding=2)
        del features  # a large tile needs the room
        skips = []
        for block, down in zip(self.encode, self.down, strict=False):
            skips.append(block(x, context))
            x = down(skips[-1])
        x = self.decode[2](self.encode[2](x, context), context)
        for level in (1, 0):
            x = self.decode[level](self.up[level](x).add_(skips.pop()), context)
        return F.pixel_shuffle(self.head(x).contiguous(), 2).float()
