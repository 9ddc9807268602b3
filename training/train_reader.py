"""Train the shipped reader of noise, on simulated exposures in grey and in colour.

    python training/train_reader.py CLEAN_OPEN reader.safetensors

A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from examples import Batch, Examples, block_power
from resumable import Training
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.arrays import bands
from napari_gcbd.network.reader import CELL, Reader, conditioning

_FAINTEST_BAND = 0.003  # as in a signature


def laplace_loss(error: Tensor, scale: Tensor) -> Tensor:
    """Weighted by the root of the scale, so that hard cases are not given up."""
    return (error.abs() / scale + scale.log()) * (scale.detach() / 0.1).sqrt()


def with_blank_margins(rng: np.random.Generator, noisy: Tensor) -> tuple[Tensor, Tensor]:
    """Some crops with a constant part, as beside a mosaic's edge; and which cells are not in it."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, noisy.shape[-1])] * 2, indexing="ij")
    blank = torch.zeros_like(noisy[:, :1], dtype=torch.bool)
    for i in np.flatnonzero(rng.random(len(noisy)) < 0.06):
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, 2 * np.pi)])
        blank[i] = x * np.cos(angle) + y * np.sin(angle) > rng.uniform(0, 0.8)
    filling = noisy.mean((2, 3), keepdim=True) * (torch.rand(len(noisy), 1, 1, 1) < 0.7)
    return filling.where(blank, noisy), 1 - F.max_pool2d(blank.float(), CELL)


def loss_of(reader: Reader, batch: Batch, rng: np.random.Generator) -> Tensor:
    batch = batch._replace(
        clean=batch.clean[:, 0], noisy=batch.noisy[:, 0], sigma=batch.sigma[:, 0]
    )
    count, samples = batch.noisy.shape[:2]
    unit = batch.sigma.flatten(2).median(2).values[..., None, None]
    unit = unit * torch.exp(0.1 * torch.randn_like(unit))  # working units are only about sigma
    noisy, usable = with_blank_margins(
        rng, (batch.noisy - batch.noisy.mean((2, 3), keepdim=True)) / unit
    )
    blind = rng.random(count) < 0.6
    known = batch.detector.measured_spectrum(batch.spectrum) ** 0.6 * batch.spectrum**0.4
    # A first reading may have taken texture for noise. The second must learn to doubt it.
    for i in np.flatnonzero(batch.busy & (rng.random(count) < 0.4)):
        mistaken = block_power(noisy[i].numpy())
        mistaken = np.minimum(
            mistaken, rng.uniform(1, 3) * mistaken[:, 3:6, 3:6].mean((1, 2), keepdims=True)
        )
        known[i] = mistaken / mistaken.mean()
    conditions = torch.cat(
        [conditioning(None if b else s, samples) for b, s in zip(blind, known, strict=True)]
    )
    cells, votes = reader(noisy, conditions, usable)
    truth = F.avg_pool2d((batch.sigma / unit).square(), CELL).log() / 2
    loss = (laplace_loss(cells.log_sigma - truth, cells.uncertainty) * usable).mean()

    # The spectrum of this very draw, so that the uncertainty is the scene's doing and not chance's.
    noise = ((batch.noisy - batch.clean) / batch.sigma).numpy()
    drawn = bands.pool(np.stack([block_power(crop) for crop in noise]))
    log_power, uncertainty = reader.spectrum(votes)
    error = (log_power.exp() + _FAINTEST_BAND).log() - torch.from_numpy(
        drawn + _FAINTEST_BAND
    ).log()
    by_crop = laplace_loss(error, uncertainty).mean((1, 2, 3))
    return loss + 0.7 * (by_crop * torch.from_numpy(np.where(blind, 1.5, 0.1))).mean().float()


def main(
    clean_open: Path,
    output: Path,
    steps: int = 12_000,
    start: Path | None = None,
    rate: float = 0.01,
    seed: int = 0,
) -> None:
    torch.manual_seed(seed)
    reader = Reader().to(memory_format=torch.channels_last)
    if start:
        reader.load_state_dict(load_file(start))
    training = Training(reader, output, seed)
    grey, colour = (Examples(clean_open, n, training.rng, reading=True) for n in (1, 3))

    def loss_at(step: int) -> Tensor:
        if step % 8 == 0:
            (colour if step % 40 == 0 else grey).content.renew_one()
        # Many small crops learn fastest. Large ones teach what lies away from an edge.
        early = step < 0.25 * steps
        side, count = (64, 16) if early else (96, 10) if step % 3 else (160, 4)
        batches = grey.batch(count, side), colour.batch(round(0.4 * count), side)
        first, second = (loss_of(reader, batch, training.rng) for batch in batches)
        return first + 0.5 * second

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
