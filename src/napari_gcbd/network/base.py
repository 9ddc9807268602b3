"""The shipped base weights, and what a network is given."""

from pathlib import Path

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.devices import seeded
from napari_gcbd.network.merger import Merger
from napari_gcbd.network.unet import NoiseMaps, UNet, local_mean


def base_network(samples: int) -> UNet:
    with seeded(0):
        network = UNet(samples)
    name = "base_colour" if samples == 3 else "base_grey"
    network.load_state_dict(load_file(Path(__file__).with_name(f"{name}.safetensors")))
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def base_merger() -> Merger:
    with seeded(0):
        merger = Merger()
    merger.load_state_dict(load_file(Path(__file__).with_name("base_merger.safetensors")))
    return merger.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def network_inputs(
    noisy: NDArray, profile: Profile, device: torch.device
) -> tuple[Tensor, Tensor, NoiseMaps]:
    """A batch in working units, with its local mean and the noise read from the curve there."""
    image = torch.from_numpy(noisy)
    mean = local_mean(image)
    sigma = profile.sigma(mean.numpy())
    maps = sigma, profile.slope(mean.numpy()) / sigma, bands.signature(profile.spectrum)[None]
    return (
        image.to(device),
        mean.to(device),
        NoiseMaps(*(torch.from_numpy(m).to(device) for m in maps)),
    )
