"""Starting a narrower or a wider U-Net from a trained one."""

import math
from collections import defaultdict

import torch
from torch import Tensor

from napari_gcbd.learning.network.unet import UNet


def _channels(name: str) -> tuple[str | None, str | None]:
    """Which channels a tensor writes and reads. Each name ends in its level of the U-Net."""
    part, level, layer, *_ = [*name.split("."), "", ""]
    if part in ("encode", "decode"):
        skip, hidden = f"skip{level}", f"{part}{level}"
        return {"first": (hidden, skip), "second": (skip, hidden)}.get(layer, (hidden, None))
    if part.endswith("_mix"):
        return f"skip{level}", f"skip{level}"
    if part in ("down", "up"):
        fine, coarse = f"skip{level}", f"skip{int(level) + 1}"
        return (coarse, fine) if part == "down" else (fine, coarse)
    if part.startswith("head") and level == "weight":
        return None, "skip0"
    return "skip0" if part.startswith("stem") else None, None


def _writes_first(name: str, weight: Tensor) -> Tensor:
    """A view whose first axis is the channels written, and whose second is those read."""
    if ".modulate." in name:  # scales, then shifts
        return weight.unflatten(0, (2, -1)).transpose(0, 1)
    if "_mix." in name:  # from the plane before, then to the one after
        return weight.unflatten(1, (2, -1)).transpose(1, 2)[..., 0]
    return weight.transpose(0, 1) if name.startswith("up") else weight


def _ranked(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each set of channels, with those first that are written and read most strongly."""
    written, read = defaultdict(int), defaultdict(int)
    for name, weight in weights.items():
        if weight.ndim == 4:
            power, (writes, reads) = _writes_first(name, weight).square(), _channels(name)
            written[writes] += power.sum((1, 2, 3)) if writes else 0
            read[reads] += power.sum((0, 2, 3)) if reads else 0
    return {name: (written[name] * read[name]).argsort(descending=True) for name in read if name}


def resized(trained: UNet, widths: tuple[int, ...]) -> UNet:
    """Narrower, it keeps the strongest channels. Wider, it gives the same result as before.

    New channels are written at random, and nothing reads them yet.
    """
    network, weights = UNet(trained.channels, widths), trained.state_dict()
    ranks = _ranked(weights)
    for name, target in network.state_dict().items():
        if name.startswith(("pooling", "blending")):  # they have one size
            target.copy_(weights[name])
            continue
        source, target = _writes_first(name, weights[name]), _writes_first(name, target).zero_()
        for axis, channels in enumerate(_channels(name)):
            if channels:
                source = source.index_select(axis, ranks[channels][: target.shape[axis]])
        old = [slice(length) for length in source.shape]
        if target.ndim == 4:
            target[:, old[1]] = torch.randn_like(target[:, old[1]]) * source.std() / math.sqrt(2)
        target[tuple(old)] = source
    return network
