"""Stills set in motion, to train on: they drift, deform, blink and pass through focus."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.denoiser.draws import Draws, bell, blurred

MARGIN = 16  # pixels round a crop, which drift brings into view


def _moving(draws: Draws, scenes: Tensor, lively: Tensor) -> Tensor:
    speed = lively * draws.sometimes(0.6) * draws.scale(0.04, 2.5)
    flow = speed * draws.normal((1, 2, 1, 1)).lerp(draws.field(2), draws.uniform(0, 1))
    jitter = lively * draws.sometimes(0.25) * draws.scale(0.04, 1)
    shift = draws.time * flow + jitter * draws.normal((draws.planes, 2, 1, 1))
    grid = torch.stack(torch.meshgrid(draws.pixels, draws.pixels, indexing="xy")) + MARGIN
    grid = ((2 * (grid + shift) + 1) / scenes.shape[-1] - 1).permute(0, 1, 3, 4, 2).flatten(1, 2)
    finer = F.interpolate(scenes, scale_factor=2, mode="bicubic")  # so that shifts blur little
    moved = F.grid_sample(finer, grid, "bilinear", "reflection", align_corners=False)
    return moved.unflatten(2, (draws.planes, -1)).transpose(1, 2)


def _through_focus(draws: Draws, images: Tensor, deep: Tensor) -> Tensor:
    depth = draws.normal() + draws.scale(0.5, 5) * draws.field()
    sharp = bell((draws.time - depth) / draws.scale(0.8, 3))
    haze = draws.uniform(0, 1) * blurred(images, draws.scale(1.5, 5))
    return images.lerp(haze, deep * (1 - sharp))


def _stripes(draws: Draws) -> Tensor:
    """Structured illumination: their phase steps from plane to plane, and then they turn."""
    phases = 3 + 2 * draws.sometimes(0.3)
    angle = draws.uniform(0, torch.pi) + (draws.time / phases).floor() * torch.pi / 3
    across = draws.pixels * angle.cos() + draws.pixels[:, None] * angle.sin()
    turns = across / draws.scale(2.5, 12) + draws.time / phases + draws.uniform(0, 1)
    return draws.scale(0.1, 0.8) * torch.cos(2 * torch.pi * turns)


def in_motion(draws: Draws, scenes: Tensor, others: Tensor) -> Tensor:
    """Stacks from two sets of stills of (stacks, samples, side + 32, side + 32), in about 0..1."""
    lively, deep = draws.sometimes(0.8), draws.sometimes(0.2)
    layers = []
    for still in (scenes, others):
        layer = _through_focus(draws, _moving(draws, still, lively), lively * deep)
        blinking = lively * draws.sometimes(0.3) * draws.scale(0.1, 1)
        region = torch.sigmoid(draws.scale(2, 20) * (draws.field() + draws.uniform(-1, 2)))
        layers.append(layer * (1 - blinking * region * (1 - draws.course())))
    images = layers[0].lerp(layers[1], draws.sometimes(0.5) * draws.uniform(0.1, 0.6))
    images = images.lerp(layers[1], draws.sometimes(0.06) * (draws.course() > 0.5))
    flicker = draws.sometimes(0.3) * draws.scale(0.005, 0.2) * draws.normal((draws.planes, 1, 1, 1))
    step = draws.sometimes(0.08) * draws.uniform(-0.5, 0.5) * draws.course()
    bleaching = draws.sometimes(0.2) * draws.uniform(-4.5, 4.5) * draws.time / (draws.planes - 1)
    light = flicker + step + bleaching - bleaching.amax(1, keepdim=True)
    return images * light.exp() * (1 + draws.sometimes(0.07) * _stripes(draws))


def guide(draws: Draws, ground: Tensor, objects: Tensor, sigma: Tensor) -> Tensor:
    """What a movie's model takes from its frames, before the network sees them.

    It has their local level; most of what stands still, with some noise; some of what changes; and
    a trace of the objects, which last for a part of the movie.
    """
    still, trace = (part.mean(1, keepdim=True) for part in (ground, objects))
    model = still.lerp(ground, draws.uniform(-1, 1.2).clamp(0, 1))
    noise = draws.normal(still.shape[1:]) * draws.scale(0.03, 0.25) * sigma.mean(1, keepdim=True)
    model = model + noise + trace * draws.uniform(-0.2, 0.4).clamp(min=0)
    share = (draws.uniform(-1.2, 3.8) + draws.field()).clamp(0, 1)
    return blurred(ground, 16.0) + share * (model - blurred(model, 16.0))


def rays(draws: Draws) -> Tensor:
    """In sigmas. They lie in one plane and a pixel or two, and must not reach the next."""
    struck = draws.uniform(0, 1, (draws.planes, 1, draws.side, draws.side))
    hits = (struck < draws.uniform(-0.003, 0.0006)) * draws.scale(10, 500)
    return hits + draws.uniform(-0.3, 0.5).clamp(min=0) * (hits.roll(1, 3) + hits.roll(-1, 4))


def fixed_noise(draws: Draws, pattern: Tensor) -> Tensor:
    """In sigmas, for the shares of a `FixedPattern` in each row. Some have warm pixels too."""
    side, shares = draws.side, pattern[:, None, None, None, None].unbind(-1)
    shapes = (1, 1, side, side), (1, 1, side, 1), (1, 1, 1, side)
    offsets = (share.sqrt() * draws.normal(s) for share, s in zip(shares, shapes, strict=True))
    warm = draws.uniform(0, 1, shapes[0]) < draws.uniform(-0.016, 0.004)
    return sum(offsets, warm * draws.uniform(2, 9, shapes[0]))
