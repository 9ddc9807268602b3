"""The shipped base weights."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from napari_gcbd.learning.devices import seeded
from napari_gcbd.learning.network.reader import Reader
from napari_gcbd.learning.network.unet import UNet

Network = TypeVar("Network", bound=torch.nn.Module)

# The digest of every set of weights that was ever shipped, the newest last. Saved models hold them.
_EVER_SHIPPED = {
    "base_grey": (
        "d6019d1d3739",
        "98bb17d2c81c",
        "6b4a83968f15",
        "e61ebb23ef3a",
        "34a3e19fe1c2",
        "1bcbe7af1f5b",
        "1caff8ac305d",
        "e1f4f518dea7",
        "97d3c66e0fe3",
    ),
    "narrow_grey": ("df5b35a69bd8", "c8eef4e649ef", "6579929fc6bf", "ac657c98f18b"),
    "wide_grey": ("964f853ede09", "fceb69831694"),
    "base_colour": (
        "4e13db225c91",
        "9982b40389a7",
        "6cbee4926bc0",
        "e0ff4a49cfd1",
        "8cdc5e724487",
        "34ca696192b4",
        "cc5c2b1035ea",
        "1443f4ca07ff",
        "e598bbd9f4aa",
    ),
}


def name_of(weights: Mapping[str, NDArray]) -> str:
    """Empty unless these are weights as this version or an earlier one shipped them."""
    numbers = b"".join(weight.tobytes() for _, weight in sorted(weights.items()))
    digest = hashlib.sha256(numbers).hexdigest()[:12]
    return next((f"{name} {digest}" for name, ever in _EVER_SHIPPED.items() if digest in ever), "")


def shipped_name(network: torch.nn.Module) -> str:
    return name_of({name: weight.cpu().numpy() for name, weight in network.state_dict().items()})


def _shipped(build: Callable[[dict[str, torch.Tensor]], Network], name: str) -> Network:
    weights = load_file(Path(__file__).with_name(f"{name}.safetensors"))
    with seeded(0):
        network = build(weights)
    network.load_state_dict(weights)
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def base_network(samples: int, size: str = "base") -> UNet:
    """Colour has one size."""
    name = "base_colour" if samples == 3 else f"{size}_grey"
    return _shipped(partial(UNet.for_weights, samples), name)


def base_reader() -> Reader:
    return _shipped(lambda _: Reader(), "reader")
