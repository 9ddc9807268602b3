"""The default denoiser: a small U-Net for single planes and for stacks.

In a stack, it starts from a weighted mean of the nearest planes, and each block first adds a mix of
(plane before − this, plane after − this). Last, neighbouring results are blended. A plane alone is
the same network with no neighbours.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.arrays.tiles import spans
from napari_gcbd.learning.network.blending import Blending
from napari_gcbd.learning.network.far import RINGS
from napari_gcbd.learning.network.inputs import (
    Exposure,
    NoiseMaps,
    Stack,
    features,
    in_sigmas,
    local_mean,
    shared_pixels,
    unless_plain,
)
from napari_gcbd.learning.network.layer import Layer, joined
from napari_gcbd.learning.network.pooling import OFFSETS, Pooling
from napari_gcbd.learning.network.trunk import CONTEXT, Block
from napari_gcbd.signal.bands import SIGNATURE_LENGTH

WIDTHS = {"narrow": (32, 48, 64), "base": (48, 80, 112), "wide": (80, 112, 144)}
REACH = max(OFFSETS) + 7  # planes on each side: the pooling's, then each block's and the blending's
_CHANGES = 3  # of `Pooled`
_PLAIN_CHANGE = 8.0  # sigmas, from where one of those drops out of the head's sum


def _zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Conv2d | nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def widths_of(weights: Mapping[str, Sized]) -> tuple[int, ...]:
    return tuple(len(weights[f"encode.{level}.first.weight"]) for level in range(3))


class UNet(nn.Module):
    """Predicts the noise, at a half, a quarter and an eighth of the size."""

    def __init__(
        self, channels: int = 1, widths: tuple[int, ...] = WIDTHS["base"], blends: bool = True
    ) -> None:
        super().__init__()
        self.channels, self.widths = channels, widths
        cell, finest = 4 * channels, widths[0]  # the ends work on cells of 2×2 pixels
        self.embed = nn.Sequential(nn.Linear(channels * SIGNATURE_LENGTH, CONTEXT))
        self.stem = nn.Conv2d(4 * cell, finest, 3, padding=1)
        self.encode = nn.ModuleList(Block(width) for width in widths)
        self.decode = nn.ModuleList(Block(width) for width in widths)
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2, bias=False) for a, b in steps)
        self.head = _zeroed(nn.Conv2d(finest, 2 * cell, 3, padding=1))

        self.embed_far = _zeroed(nn.Linear(RINGS, CONTEXT, bias=False))
        self.stem_far = _zeroed(nn.Conv2d(cell, finest, 3, bias=False))
        self.head_far = _zeroed(nn.Conv2d(finest, cell, 3))

        self.embed_pattern = _zeroed(nn.Linear(3, CONTEXT, bias=False))
        self.pooling = Pooling()
        self.stem_beside = _zeroed(nn.Conv2d((_CHANGES + 1) * cell, finest, 3, bias=False))
        self.head_beside = _zeroed(nn.Conv2d(finest, _CHANGES * cell, 3))
        self.encode_mix, self.decode_mix = (
            nn.ModuleList(_zeroed(nn.Conv2d(2 * width, width, 1, bias=False)) for width in widths)
            for _ in range(2)
        )
        self.blending = Blending() if blends else None

    @staticmethod
    def for_weights(channels: int, weights: Mapping[str, Sized]) -> "UNet":
        """One that they fit. Those of models before format 8 have no blending."""
        return UNet(channels, widths_of(weights), "blending.head.weight" in weights)

    def forward(self, noisy: Tensor, mean: Tensor, maps: NoiseMaps) -> Tensor:
        """Of planes that have no neighbours."""
        alone = Stack(lambda _: Exposure(noisy, mean, maps), 1)
        return next(self.along(alone, range(1), 1))

    def along(self, stack: Stack, wanted: range, at_once: int) -> Iterator[Tensor]:
        """The noise of each wanted plane in turn. Each layer computes `at_once` planes at most."""
        maps = stack.exposure(wanted[0]).maps
        context, ends = self._context(stack, maps), self._ends(stack, maps)

        def layer(compute: Callable[[Sequence[int]], Tensor]) -> Layer:
            return Layer(compute, at_once)

        def block(source: Layer, block: nn.Module, mix: nn.Module) -> Layer:
            return layer(partial(_mixed_block, stack, context, source, block, mix))

        def down(skip: Layer, level: int) -> Layer:
            return layer(lambda at: self.down[level](skip.peek(at)))

        def up(coarse: Layer, skip: Layer, level: int) -> Layer:
            return layer(lambda at: self.up[level](coarse.take(at)).add_(skip.take(at)))

        seen = layer(partial(self._seen, stack, context))
        x, skips = layer(lambda at: self._stem(seen.peek(at), ends)), []
        for level in range(3):
            skips.append(block(x, self.encode[level], self.encode_mix[level]))
            x = down(skips[level], level) if level < 2 else skips[level]
        for level in (2, 1, 0):
            x = block(x, self.decode[level], self.decode_mix[level])
            x = up(x, skips[level - 1], level - 1) if level else x
        noises = layer(lambda at: self._head(x.take(at), seen.take(at), ends))
        for at in spans(len(wanted), at_once):
            planes = wanted[at]
            if self.blending and stack.length > 1:
                noise = self.blending(stack, noises, _for_each(context, planes), planes)
            else:
                noise = noises.take(planes)
            yield from noise.chunk(len(planes))

    def _seen(self, stack: Stack, context: Tensor, planes: Sequence[int]) -> Tensor:
        """For each sample: the features; then the sigma that they are in, and what pooling took."""
        exposures = [stack.exposure(plane) for plane in planes]
        noisy, mean, maps, _ = exposures[0]
        if stack.length == 1:
            return torch.cat([*features(noisy, mean, maps), maps.sigma, 0 * noisy], 1)
        values, sigma, share, changes = self.pooling(stack, planes, _for_each(context, planes))
        slope = joined([e.maps.slope * e.maps.sigma for e in exposures]) / sigma
        maps = maps._replace(sigma=share * sigma, slope=share * slope)
        beside = [*(in_sigmas(change, sigma) for change in changes), 2 * (1 - share)]
        own = features(values, local_mean(values), maps)
        return torch.cat([*own, *beside, maps.sigma, changes[0]], 1)

    def _context(self, stack: Stack, maps: NoiseMaps) -> Tensor:
        context = self.embed(maps.signature)
        if maps.far:
            context = context + self.embed_far(maps.far.rings)
        if stack.length > 1 and stack.pattern is not None:
            context = context + self.embed_pattern(3 * stack.pattern)
        return F.silu(context)

    def _ends(self, stack: Stack, maps: NoiseMaps) -> list[tuple[nn.Module, nn.Module]]:
        """The stems and heads of the features that there are, in their order."""
        ends: list[tuple[nn.Module, nn.Module]] = [(self.stem, self.head)]
        if maps.far:
            ends.append((self.stem_far, self.head_far))
        if stack.length > 1:
            ends.append((self.stem_beside, self.head_beside))
        return ends

    def _stem(self, seen: Tensor, ends: Sequence[tuple[nn.Module, nn.Module]]) -> Tensor:
        # The kernels are over 2×2 cells of pixels. Unpacking them spares packing the image.
        kernels = F.pixel_shuffle(joined([stem.get_parameter("weight") for stem, _ in ends], 1), 2)
        return F.conv2d(
            _channels_last(seen[:, : kernels.shape[1]]),
            kernels,
            self.stem.bias,
            stride=2,
            padding=2,
        )

    def _head(self, x: Tensor, seen: Tensor, ends: Sequence[tuple[nn.Module, nn.Module]]) -> Tensor:
        weight, bias = (joined([h.get_parameter(p) for _, h in ends]) for p in ("weight", "bias"))
        # Rounded to 16 bits, its outputs would be off by a hundredth of the noise.
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            outputs = F.pixel_shuffle(F.conv2d(x.float(), weight, bias, padding=1).contiguous(), 2)
        outputs, seen = (part.unflatten(1, (-1, self.channels)) for part in (outputs, seen))
        # The gate lets the network leave a bright source alone without having to reproduce it.
        noise = torch.sigmoid(outputs[:, 0]) * seen[:, 0] + outputs[:, 1]
        if len(ends) > 1:
            terms = unless_plain(seen[:, 4 : outputs.shape[1] + 2], _PLAIN_CHANGE)
            noise = noise + (outputs[:, 2:] * terms).sum(1)
        return seen[:, -2] * noise + seen[:, -1]


def _for_each(context: Tensor, planes: Sequence[int]) -> Tensor:
    return context if len(context) == 1 else context.repeat(len(planes), 1)


def _channels_last(x: Tensor) -> Tensor:
    """A product with the identity transposes five times as fast on the CPU as a copy does."""
    turned = x.flatten(2).mT @ torch.eye(x.shape[1], device=x.device)
    return turned.mT.unflatten(2, x.shape[2:])


def _mixed_block(
    stack: Stack,
    context: Tensor,
    source: Layer,
    block: nn.Module,
    mix: nn.Module,
    planes: Sequence[int],
) -> Tensor:
    """Of consecutive planes."""
    if stack.length == 1:
        return block(source.take(planes), context)
    around = stack.around(planes)
    window = source.take(around, but=2)
    crops = len(window) // len(around)
    steps = _where_good(window[crops:] - window[:-crops], stack, around)
    x = window[crops:-crops] + mix(torch.cat([steps[:-crops], steps[crops:]], 1))
    return block(x, _for_each(context, planes))


def _where_good(steps: Tensor, stack: Stack, planes: Sequence[int]) -> Tensor:
    """From each plane to the next, less the share of each cell that is bad in either."""
    if all(stack.exposure(plane).good is None for plane in planes):
        return steps
    ones = torch.ones_like(stack.exposure(planes[0]).noisy)
    shared = joined([ones * shared_pixels(stack, *pair) for pair in pairwise(planes)])
    cells = F.avg_pool2d(shared.amin(1, keepdim=True), int(shared.shape[2] // steps.shape[2]))
    return steps * cells.to(steps.dtype)
