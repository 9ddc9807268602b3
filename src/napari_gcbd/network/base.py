"""The shipped base weights."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file

from napari_gcbd.devices import seeded
from napari_gcbd.network.merger import Merger
from napari_gcbd.network.reader import Reader
from napari_gcbd.network.unet import WIDTHS, UNet

Network = TypeVar("Network", bound=torch.nn.Module)

# `_digest` of every set of weights that was ever shipped, the newest last. Saved models hold them.
_EVER_SHIPPED = {
    "base_grey": ("d6019d1d3739", "98bb17d2c81c", "6b4a83968f15"),
    "narrow_grey": ("df5b35a69bd8",),
    "wide_grey": ("964f853ede09",),
    "base_colour": ("4e13db225c91", "9982b40389a7", "6cbee4926bc0", "e0ff4a49cfd1"),
    "base_merger": ("6f6a844c4ed7", "749213d24a53", "9458bcff6be0", "41aef86505ef"),
}


def _digest(network: torch.nn.Module) -> str:
    weights = (weight.cpu().numpy().tobytes() for _, weight in sorted(network.state_dict().items()))
    return hashlib.sha256(b"".join(weights)).hexdigest()[:12]


def shipped_name(network: torch.nn.Module) -> str:
    """Empty unless these are base weights as this version or an earlier one shipped them."""
    digest = _digest(network)
    return next((f"{name} {digest}" for name, ever in _EVER_SHIPPED.items() if digest in ever), "")


def _shipped(build: Callable[[], Network], name: str) -> Network:
    with seeded(0):
        network = build()
    network.load_state_dict(load_file(Path(__file__).with_name(f"{name}.safetensors")))
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def base_network(samples: int, size: str = "base") -> UNet:
    """Colour has one size."""
    if samples == 3:
        return _shipped(partial(UNet, samples), "base_colour")
    return _shipped(partial(UNet, samples, WIDTHS[size]), f"{size}_grey")


def base_reader() -> Reader:
    return _shipped(Reader, "reader")


def base_merger() -> Merger:
    return _shipped(Merger, "base_merger")
