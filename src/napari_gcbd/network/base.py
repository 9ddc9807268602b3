"""The shipped base weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file

from napari_gcbd.devices import seeded
from napari_gcbd.network.merger import Merger
from napari_gcbd.network.reader import Reader
from napari_gcbd.network.unet import UNet

Network = TypeVar("Network", bound=torch.nn.Module)


def _shipped(build: Callable[[], Network], name: str) -> Network:
    with seeded(0):
        network = build()
    network.load_state_dict(load_file(Path(__file__).with_name(f"{name}.safetensors")))
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def base_network(samples: int) -> UNet:
    return _shipped(partial(UNet, samples), "base_colour" if samples == 3 else "base_grey")


def base_reader() -> Reader:
    return _shipped(Reader, "reader")


def base_merger() -> Merger:
    return _shipped(Merger, "base_merger")
