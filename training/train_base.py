"""Train the denoiser's shipped weights from procedural scenes and the open clean images.

    python training/train_base.py CLEAN_OPEN grey.safetensors --start GREY
    python training/train_base.py CLEAN_OPEN grey.safetensors --start GREY --stacks-only
    python training/train_base.py CLEAN_OPEN colour.safetensors --channels 3 --start COLOUR
    python training/train_base.py CLEAN_OPEN narrow.safetensors --size narrow --start GREY

A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import numpy as np
import torch
import typer
from content import FOR_DENOISER, FOR_WIDE
from examples import Batch, Examples
from resizing import resized
from resumable import Training
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.denoiser.draws import Draws, blurred
from napari_gcbd.denoiser.loss import stack_loss
from napari_gcbd.denoiser.objects import followed_by_zeros
from napari_gcbd.denoiser.sequences import guide
from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.network.far import FarNoise
from napari_gcbd.learning.network.inputs import Exposure, NoiseMaps, Stack, local_mean
from napari_gcbd.learning.network.unet import WIDTHS, UNet, widths_of
from napari_gcbd.signal import bands

# Crops, their side, and planes. Large crops teach the coarse levels what lies away from an edge,
# and long stacks what lies away from an end.
_PLANES = ((9, 64, 1), (9, 64, 1), (4, 96, 1))
_STACKS = ((2, 48, 6), (1, 48, 13), (4, 40, 4), (1, 64, 7), (3, 32, 10), (2, 40, 9), (3, 40, 6))
_STACKS += ((6, 48, 2),)
_BORROWING = ("pooling.", "_mix.", "_beside.", "_pattern.", "blending.")  # in names of such layers
_STACKS_SHARE = 0.45  # of the loss
_TOLD_FAR, _GUIDED, _DAMAGED = 0.35, 0.5, 0.15  # shares of the batches


def started_from(weights: dict[str, Tensor], channels: int, widths: tuple[int, ...]) -> UNet:
    """Layers that the weights lack begin by doing nothing."""
    network = UNet(channels, widths_of(weights))
    network.load_state_dict(network.state_dict() | weights)
    return network if network.widths == widths else resized(network, widths)


def _far_noise(batch: Batch, rng: np.random.Generator) -> FarNoise | None:
    """A little wrong, as a measurement is. Ordinary noise is sometimes told it too."""
    detector = batch.detector
    told = rng.random(len(batch.clean)) < np.where(detector.reaches_far, 0.5, 0.2)
    if not detector.reaches_far.any() and rng.random() > _TOLD_FAR:
        return None
    errors = rng.lognormal(0, rng.uniform(0, 0.3), detector.power[:, 0].shape)
    rows = {i: FarNoise.of(detector.power[i, 0] * errors[i]) for i in np.flatnonzero(told)}
    if not rows:
        return None
    unknown = [torch.zeros_like(part) for part in next(iter(rows.values()))]
    return FarNoise(
        *map(torch.cat, zip(*(rows.get(i, unknown) for i in range(len(told))), strict=True))
    )


def _damaged(draws: Draws, noisy: Tensor) -> tuple[Tensor, Tensor]:
    """With bad pixels filled, and which are good: scattered ones, areas, and whole planes."""
    each, side = (draws.planes, 1, 1, 1), draws.side
    pixels = draws.uniform(0, 1, (draws.planes, 1, side, side)) < draws.uniform(-0.03, 0.03)
    areas = (draws.field() > draws.uniform(0, 2)) & (draws.sometimes(0.4, each) > 0)
    good = 1 - (pixels | areas).float().maximum(draws.sometimes(0.08, each))
    fills = [blurred(noisy * good, width) / (blurred(good, width) + 1e-9) for width in (1.0, 12.0)]
    return noisy.where(good > 0, fills[0].where(blurred(good, 1.0) > 0.1, fills[1])), good


def loss_of(network: UNet, examples: Examples, count: int, side: int, planes: int) -> Tensor:
    rng = examples.rng
    guided = planes > 3 and rng.random() < _GUIDED
    batch = examples.batch(count, side, planes, guided)
    draws, device = Draws(count, planes, side, examples.random), network.head.weight.device
    noisy, clean, detector, good = batch.noisy, batch.clean, batch.detector, None
    if guided:
        model = guide(draws, batch.ground, clean - batch.ground, batch.sigma)
        noisy, clean = noisy - model, clean - model
    if planes > 1 and rng.random() < _DAMAGED:
        noisy, good = _damaged(draws, noisy)
        clean = clean.where(good > 0, noisy)
    far = _far_noise(batch, rng)
    far = far and far.to(device)
    signature = torch.from_numpy(bands.signature(detector.measured_spectrum(batch.spectrum)))
    told = batch.sigma * detector.error[:, None], batch.slope * detector.slope_error[:, None]
    pattern = batch.pattern * draws.uniform(0.8, 1.2, (1,))
    noisy, clean, sigma, slope, signature, pattern = (
        part.to(device) for part in (noisy, clean, *told, signature, pattern)
    )
    good = None if good is None else good.to(device)
    exposures = [
        Exposure(
            noisy[:, t],
            local_mean(noisy[:, t]),
            NoiseMaps(sigma[:, t], slope[:, t], signature, far),
            None if good is None else good[:, t],
        )
        for t in range(planes)
    ]
    with mixed_precision(device):
        stack = Stack(exposures.__getitem__, planes, pattern, guided)
        predicted = torch.stack(list(network.along(stack, range(planes), planes)), 1)
    _, *objects = (followed_by_zeros(part, count - len(part)) for part in batch.objects)
    predicted = predicted if good is None else predicted * good
    return stack_loss(predicted, noisy, clean, sigma, *(part.to(device) for part in objects))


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
    stacks_only: bool = False,
) -> None:
    """--stacks-only trains just the layers that borrow, so single planes stay as they are."""
    torch.manual_seed(seed)
    widths = WIDTHS[size]
    network = started_from(load_file(start), channels, widths) if start else UNet(channels, widths)
    network.to(device, memory_format=torch.channels_last)
    for name, weight in network.named_parameters():
        weight.requires_grad_(not stacks_only or any(part in name for part in _BORROWING))
    training = Training(network, output, seed)
    odds = FOR_WIDE if size == "wide" else FOR_DENOISER
    examples = Examples(clean_open, channels, training.rng, odds)

    def loss_at(step: int) -> Tensor:
        if step % 4 == 0:
            examples.content.renew_one()
        along = loss_of(network, examples, *_STACKS[step % len(_STACKS)])
        if stacks_only:
            return along
        return loss_of(network, examples, *_PLANES[step % len(_PLANES)]).lerp(along, _STACKS_SHARE)

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
