"""Train the shipped reader of noise, on simulated exposures in grey and in colour.

    python training/train_reader.py CLEAN_OPEN reader.safetensors

A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import typer
from content import FOR_READER
from examples import Batch, Examples, block_power
from resumable import Training
from safetensors.torch import load_file
from torch import Tensor

from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.network.reader import CELL, Cells, Reader, blind, conditioning
from napari_gcbd.signal import bands

_FAINTEST_BAND = 0.003  # as in a signature
_ERASING, _HARMLESS = 4.0, 0.15  # what too much costs beside too little; and from what log ratio
_WEIGHTS = torch.tensor([0.25, 0.7, 0.75, 3.0])  # of `losses_of`
_TOLD_WHITE, _TOLD_TRUE, _LEANING = 0.25, 0.15, 0.5  # shares of the second readings


def laplace_loss(error: Tensor, scale: Tensor, unguarded: Tensor | float = 0) -> Tensor:
    """Weighted by the root of the scale, so that hard cases are not given up.

    Where no belief guards it, far too high a reading erases specimen. Too low a one leaves noise.
    """
    erased = unguarded * (_ERASING - 1) * F.relu(error - _HARMLESS) / scale.detach()
    return (error.abs() / scale + scale.log() + erased) * (scale.detach() / 0.1).sqrt()


def with_blank_margins(rng: np.random.Generator, noisy: Tensor) -> tuple[Tensor, Tensor]:
    """Some crops with a constant part, as beside a mosaic's edge; and which cells are not in it."""
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, noisy.shape[-1])] * 2, indexing="ij")
    blank = torch.zeros_like(noisy[:, :1], dtype=torch.bool)
    for i in np.flatnonzero(rng.random(len(noisy)) < 0.06):
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, 2 * np.pi)])
        blank[i] = x * np.cos(angle) + y * np.sin(angle) > rng.uniform(0, 0.8)
    filling = noisy.mean((2, 3), keepdim=True) * (torch.rand(len(noisy), 1, 1, 1) < 0.7)
    return filling.where(blank, noisy), 1 - F.max_pool2d(blank.float(), CELL)


def _logs(power: np.ndarray) -> np.ndarray:
    """Of each band but the first, over the weakest few in brightness."""
    logs = np.log(power + _FAINTEST_BAND).reshape(*power.shape[:2], -1)[..., 1:]
    return logs - np.quantile(logs[:, 0], 0.1, axis=1)[:, None, None]


def _harm(told: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Of taking a noise to have other bands, for each crop."""
    error = _logs(told) - _logs(true)
    return (np.abs(error) + (_ERASING - 1) * (error - 2 * _HARMLESS).clip(0)).mean((1, 2))


def _claims(rng: np.random.Generator, read: np.ndarray, noisy: Tensor) -> np.ndarray:
    """The reader's own. It errs more on textures that it has not met, so some lean to the grain."""
    whole = bands.pool(np.stack([block_power(crop) for crop in noisy.numpy()]))
    middle = whole[..., 1:4, 1:4].mean((2, 3), keepdims=True)
    whole = np.minimum(whole, middle * rng.uniform(0.3, 1.5, (len(whole), 1, 1, 1)))
    lean = (rng.random(len(read)) * (rng.random(len(read)) < _LEANING))[:, None, None, None]
    return read ** (1 - lean) * whole**lean


def _sigma_loss(cells: Cells, truth: Tensor, usable: Tensor, white: np.ndarray) -> Tensor:
    unguarded = torch.tensor(white).float().view(-1, 1, 1, 1)
    losses = laplace_loss(cells.log_sigma - truth, cells.uncertainty, unguarded)
    return (losses * usable).mean((1, 2, 3))


def losses_of(reader: Reader, batch: Batch, rng: np.random.Generator) -> Tensor:
    """Of the first reading's sigma and spectrum, and of the second's sigma and belief."""
    clean, noisy, sigma = batch.clean[:, 0], batch.noisy[:, 0], batch.sigma[:, 0]
    count, samples = noisy.shape[:2]
    # The spectrum of this very draw, so that the uncertainty is the scene's doing and not chance's.
    drawn = bands.pool(np.stack([block_power(crop) for crop in ((noisy - clean) / sigma).numpy()]))
    true, white = bands.pool(batch.spectrum), np.ones_like(drawn)
    unit = sigma.flatten(2).median(2).values[..., None, None]
    unit = unit * torch.exp(0.1 * torch.randn_like(unit))  # working units are only about sigma
    noisy, usable = with_blank_margins(rng, (noisy - noisy.mean((2, 3), keepdim=True)) / unit)
    truth = F.avg_pool2d((sigma / unit).square(), CELL).log() / 2

    hinted = (_harm(white, true) > 0.5) & (rng.random(count) < 0.3)
    with mixed_precision(noisy.device):
        first, _, votes = reader(noisy, torch.cat([blind(samples, h) for h in hinted]), usable)
    log_power, uncertainty = reader.spectrum(votes)
    error = ((log_power.exp() + _FAINTEST_BAND) / torch.tensor(drawn + _FAINTEST_BAND)).log()

    kind = rng.random(count)
    as_white, claimed = kind < _TOLD_WHITE, kind > _TOLD_WHITE + _TOLD_TRUE
    told = np.where(as_white[:, None, None, None], white, true)
    told[claimed] = _claims(rng, log_power.detach().exp().numpy(), noisy)[claimed]
    conditions = [conditioning(spectrum / spectrum.mean()) for spectrum in bands.unpool(told)]
    with mixed_precision(noisy.device):
        second, belief, _ = reader(noisy, torch.cat(conditions))
    # Told that the noise is white, it reads the white noise that lies under any grain.
    floor = np.quantile(true.reshape(count, samples, -1), 0.1, axis=2).min(1) + _FAINTEST_BAND
    floor = np.where(as_white & (_harm(white, true) > 0.15), np.log(floor) / 2, 0)
    stakes = torch.tensor(_harm(white, true) - _harm(told, true)).float().clamp(-1.5, 1.5)
    weight = belief.weight * F.avg_pool2d(usable, 2)
    log_odds = (weight * belief.log_odds).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + 1e-6)
    under = truth + torch.tensor(floor).float().view(-1, 1, 1, 1)
    given = _sigma_loss(second, under, usable, _harm(white, told) < 0.3)
    parts = (
        _sigma_loss(first, truth, usable, ~hinted),
        laplace_loss(error.float(), uncertainty).mean((1, 2, 3)),
        given * (stakes > -0.5),  # a spectrum that is plainly wrong is the belief's to refuse
        stakes.abs() * F.softplus(-stakes.sign() * log_odds) * torch.tensor(~hinted),
    )
    return torch.stack([part.mean() for part in parts])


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
        reader.load_state_dict(reader.state_dict() | load_file(start))
    training = Training(reader, output, seed)
    grey, colour = (Examples(clean_open, n, training.rng, FOR_READER) for n in (1, 3))

    def loss_at(step: int) -> Tensor:
        if step % 8 == 0:
            (colour if step % 40 == 0 else grey).content.renew_one()
        # Many small crops learn fastest. Large ones teach what lies away from an edge.
        side, count = ((64, 14), (64, 14), (96, 7), (64, 14), (144, 3))[step % 5]
        batches = grey.batch(count, side), colour.batch(max(1, count // 3), side)
        first, second = (losses_of(reader, batch, training.rng) for batch in batches)
        return (first + 0.35 * second) @ _WEIGHTS

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
