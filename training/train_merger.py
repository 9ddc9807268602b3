"""Train the shipped merger, in front of the base weights, on procedural sequences.

    python training/train_merger.py CLEAN_OPEN merger.safetensors

A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import numpy as np
import torch
import typer
from clean_images import micrographs, photographs, random_crop
from numpy.typing import NDArray
from resumable import Training
from safetensors.torch import load_file
from simulated_noise import SimulatedNoise
from textures import textured_scene
from torch import Tensor

from napari_gcbd.arrays.neighbours import REACH
from napari_gcbd.denoiser.scenes import coloured_scene
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.network.base import base_network
from napari_gcbd.network.merger import Merger
from napari_gcbd.network.unet import NoiseMaps
from napari_gcbd.profile.fixed_pattern import FixedPattern, stack_conditioning
from napari_gcbd.stacks.merger_tuning import stack_loss
from napari_gcbd.stacks.sequences import MARGIN, Sequences

BATCH, SIDE = 12, 64


def fixed_patterns(rng: np.random.Generator) -> NDArray:
    """For a third of the crops: the shares of pixel offsets, row stripes and column stripes."""
    shares = rng.dirichlet([0.8, 0.15, 0.4], BATCH) * rng.uniform(0.1, 0.75, (BATCH, 1)) ** 2
    return shares * (rng.random((BATCH, 1)) < 0.33)


def loss_of(merger: Merger, network, stills: Tensor, rng: np.random.Generator, sequences) -> Tensor:
    def each(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).float().view(-1, 1, 1, 1)

    sigma = each(np.exp(rng.uniform(np.log(0.012), np.log(0.6), BATCH)))
    contrast = torch.where(each(rng.random(BATCH)) < 0.2, sigma * each(rng.random(BATCH)), 1)
    particles, marks = sequences.particles()
    flashing = each((rng.random(BATCH) < 0.5) & (np.arange(BATCH) >= BATCH // 3))  # not sections
    flashes, places = (flashing * part for part in sequences.flashes())
    particles, marks = particles + flashes, marks.maximum(places)
    clean = contrast * sequences.of(stills) + each(10 ** rng.uniform(-2.3, -0.5, BATCH))
    level = clean.mean((1, 2, 3), keepdim=True).clamp(min=0.1)
    clean = clean.clamp(min=0) + sigma * particles
    detector = SimulatedNoise(rng, sigma, level, 1, SIDE)
    shares, present = fixed_patterns(rng), sequences.present()
    fixed = FixedPattern(*map(each, shares.T))
    noise = (1 - fixed.share).sqrt() * detector.draw(clean)
    noise += detector.sigma_at(clean) * sequences.fixed(fixed)
    spectra = [
        (1 - own.sum()) * random + FixedPattern(*own).spectrum
        for own, random in zip(shares, detector.measured_spectrum(), strict=True)
    ]
    measured = [FixedPattern(*own * rng.uniform(0.8, 1.2)) for own in shares]
    conditioning = stack_conditioning(np.stack(spectra), measured, present.numpy())

    def maps_at(mean: Tensor) -> NoiseMaps:
        return NoiseMaps(*detector.measured_curve(mean.detach()), conditioning.signature)

    batch = (clean + noise)[:, None], noise[:, REACH, None], marks, present, *conditioning
    return stack_loss(network, merger, maps_at, *batch)


def main(
    clean_open: Path,
    output: Path,
    steps: int = 20_000,
    start: Path | None = None,
    rate: float = 0.008,
    seed: int = 0,
) -> None:
    torch.manual_seed(seed)
    network = base_network(1).requires_grad_(False)
    merger = Merger().to(memory_format=torch.channels_last)
    if start:
        merger.load_state_dict(load_file(start))
    training = Training(merger, output, seed)
    rng = training.rng
    sequences = Sequences(BATCH, SIDE, RandomSource.following(rng))
    scenes = [coloured_scene(rng, 160, 1) for _ in range(300)]
    rest = photographs(clean_open, 1, (1.6, 1)) + micrographs(clean_open, 1)
    rest += [textured_scene(rng, 160, 1) for _ in range(60)]

    def loss_at(step: int) -> Tensor:
        if step % 10 == 0:
            scenes[rng.integers(len(scenes))] = coloured_scene(rng, 160, 1)
        mix = [scenes] * (BATCH - 2) + [rest] * 2
        stills = np.stack([random_crop(rng, images, SIDE + 2 * MARGIN) for images in mix])
        return loss_of(merger, network, torch.from_numpy(stills).float(), rng, sequences)

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
