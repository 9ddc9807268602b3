"""Train the shipped base weights from procedural scenes and the open clean images.

    python training/train_base.py CLEAN_OPEN grey.safetensors
    python training/train_base.py CLEAN_OPEN colour.safetensors --channels 3 --start GREY
    python training/train_base.py CLEAN_OPEN wide.safetensors --size wide --start GREY

A narrow network learns from the shipped base weights' answers, which are less noisy than the truth.
A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import torch
import typer
from examples import Examples
from resizing import resized
from resumable import Training
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.arrays import bands
from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.devices import mixed_precision
from napari_gcbd.network.base import base_network
from napari_gcbd.network.trunk import widths_of
from napari_gcbd.network.unet import WIDTHS, NoiseMaps, UNet, local_mean


def started_from(weights: dict[str, Tensor], channels: int, widths: tuple[int, ...]) -> UNet:
    """Grey weights start a colour network off as a denoiser of brightness."""
    network = UNet(channels, widths_of(weights))
    if weights["head.bias"].shape != network.head.bias.shape:
        stem, head = weights["stem.weight"].unflatten(1, (4, 1, 4)), weights["head.weight"]
        weights["stem.weight"] = stem.repeat(1, 1, 3, 1, 1, 1).flatten(1, 3) / 3**0.5
        weights["head.weight"] = head.unflatten(0, (2, 1, 4)).repeat(1, 3, 1, 1, 1, 1).flatten(0, 2)
        weights["head.bias"] = weights["head.bias"].view(2, 1, 4).repeat(1, 3, 1).flatten()
        embed = weights["embed.0.weight"]
        weights["embed.0.weight"] = torch.cat([embed, 0 * embed, 0 * embed], dim=1)
    network.load_state_dict(weights)
    return network if network.widths == widths else resized(network, widths)


def taught_loss(predicted: Tensor, taught: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
    """The error of `crop_loss` in its two parts: the teacher's own, and the way to the teacher."""
    error = ((predicted - taught).square() + (taught - noise).square()) / sigma.square()
    return torch.log(error.mean((1, 2, 3)) + 0.01).mean()


def main(
    clean_open: Path,
    output: Path,
    steps: int = 50_000,
    channels: int = 1,
    size: str = "base",
    start: Path | None = None,
    rate: float = 0.006,
    seed: int = 0,
    device: str = "cpu",
) -> None:
    torch.manual_seed(seed)
    widths, teacher = WIDTHS[size], base_network(channels).requires_grad_(False).to(device)
    network = started_from(load_file(start), channels, widths) if start else UNet(channels, widths)
    network.to(device, memory_format=torch.channels_last)
    training = Training(network, output, seed)
    examples = Examples(clean_open, channels, training.rng, reading=False)

    def loss_at(step: int) -> Tensor:
        if step % 5 == 0:
            examples.renew_one()
        # Larger crops at the end teach the coarse levels what lies away from an edge.
        batch = examples.batch(*((16, 64) if step < 0.85 * steps else (10, 96)))
        detector = batch.detector
        maps = NoiseMaps(
            (batch.sigma * detector.error).to(device),
            (batch.slope * detector.slope_error).to(device),
            torch.from_numpy(bands.signature(detector.measured_spectrum(batch.spectrum))).to(
                device
            ),
        )
        clean, noisy, sources = (tensor.to(device) for tensor in batch[:3])
        with mixed_precision(noisy.device):
            predicted = network(noisy, local_mean(noisy), maps)
            taught = teacher(noisy, local_mean(noisy), maps) if size == "narrow" else None
        if taught is not None:
            return taught_loss(predicted, taught, noisy - clean, maps.sigma)
        return crop_loss(predicted, noisy - clean, maps.sigma, sources)

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
