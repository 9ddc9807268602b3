"""Train the shipped base weights from procedural scenes and the open clean images.

    python training/train_base.py CLEAN_OPEN grey.safetensors
    python training/train_base.py CLEAN_OPEN colour.safetensors --channels 3 --start GREY

A run that is stopped resumes from the checkpoint beside its output.
"""

from pathlib import Path

import numpy as np
import torch
import typer
from clean_images import micrographs, photographs, random_crop
from resumable import Training
from safetensors.torch import load_file
from simulated_noise import SimulatedNoise
from textures import textured_scene
from torch import Tensor

from napari_gcbd.denoiser.loss import crop_loss
from napari_gcbd.denoiser.scenes import coloured_scene
from napari_gcbd.denoiser.sources import point_sources
from napari_gcbd.learning.chance import Chance
from napari_gcbd.network.maps import NoiseMaps
from napari_gcbd.network.unet import UNet, local_mean

STAR_CROPS = 2


class Crops:
    """Batches of sixteen: star fields, scenes, textures, photographs and micrographs."""

    def __init__(self, folder: Path, channels: int, rng: np.random.Generator):
        self.rng, self.channels = rng, channels
        self.scenes = [coloured_scene(rng, 160, channels) for _ in range(300)]
        # Enlarged ones stand for the soft pixels of a camera at full size, or of a microscope.
        scales = (1.6, 1, 0.7, 0.5) if channels == 1 else (2.2, 1.5, 1, 0.6)
        photos, cells = photographs(folder, channels, scales), micrographs(folder, channels)
        self.mix = [self.scenes] * (STAR_CROPS + (8 if channels == 1 else 3)) + [cells]
        if channels == 1:
            self.mix.append([textured_scene(rng, 160, channels) for _ in range(400)])
        self.mix += [photos] * (16 - len(self.mix))

    def renew_one(self) -> None:
        self.scenes[self.rng.integers(len(self.scenes))] = coloured_scene(
            self.rng, 160, self.channels
        )

    def batch(self, side: int) -> tuple[Tensor, Tensor, SimulatedNoise]:
        rng, count = self.rng, len(self.mix)
        clean = np.stack([random_crop(rng, images, side) for images in self.mix])
        if self.channels == 3:
            clean[::2] = clean[::2][:, rng.permutation(3)]
        camera = (0.01, 0.2) if self.channels == 1 else (0.008, 0.12)
        low, high = np.transpose([(0.02, 0.5) if m is self.scenes else camera for m in self.mix])
        low = np.where(rng.random(count) < 0.1, low / 5, low)
        sigma = (
            np.exp(rng.uniform(np.log(low), np.log(high))).astype(np.float32).reshape(-1, 1, 1, 1)
        )
        clean[:STAR_CROPS] *= sigma[:STAR_CROPS] * rng.choice([0, 0, 1, 5], (STAR_CROPS, 1, 1, 1))
        clean[:STAR_CROPS] += sigma[:STAR_CROPS] * 10 ** rng.uniform(0, 2, (STAR_CROPS, 1, 1, 1))
        clean += (10 ** rng.uniform(-2.5, -0.7, (count, 1, 1, 1))).astype(np.float32)
        clean, sigma = torch.from_numpy(clean).clamp(min=0), torch.from_numpy(sigma)
        level = clean.mean((1, 2, 3), keepdim=True).clamp(min=0.1)
        sources = torch.zeros(count, 1, side, side)
        stars, sources[:STAR_CROPS] = point_sources(Chance.following(rng), STAR_CROPS, side)
        clean[:STAR_CROPS] += stars * sigma[:STAR_CROPS]
        return clean, sources, SimulatedNoise(rng, sigma, level, self.channels, side)


def start_from(network: UNet, weights: dict[str, Tensor]) -> None:
    """Load weights; grey ones start a colour network off as a denoiser of brightness."""
    if weights["head.bias"].shape != network.head.bias.shape:
        stem, head = weights["stem.weight"].unflatten(1, (4, 1, 4)), weights["head.weight"]
        weights["stem.weight"] = stem.repeat(1, 1, 3, 1, 1, 1).flatten(1, 3) / 3**0.5
        weights["head.weight"] = head.unflatten(0, (2, 1, 4)).repeat(1, 3, 1, 1, 1, 1).flatten(0, 2)
        weights["head.bias"] = weights["head.bias"].view(2, 1, 4).repeat(1, 3, 1).flatten()
        embed = weights["embed.0.weight"]
        weights["embed.0.weight"] = torch.cat([embed, 0 * embed, 0 * embed], dim=1)
    network.load_state_dict(weights)


def main(
    clean_open: Path,
    output: Path,
    steps: int = 50_000,
    channels: int = 1,
    start: Path | None = None,
    rate: float = 0.006,
    seed: int = 0,
    device: str = "cpu",
) -> None:
    torch.manual_seed(seed)
    network = UNet(channels).to(device, memory_format=torch.channels_last)
    if start:
        start_from(network, load_file(start))
    training = Training(network, output, seed)
    crops = Crops(clean_open, channels, training.rng)

    def loss_at(step: int) -> Tensor:
        if step % 5 == 0:
            crops.renew_one()
        # Larger crops at the end teach the coarse levels what lies away from an edge.
        clean, sources, detector = crops.batch(64 if step < 0.92 * steps else 96)
        noise = detector.draw(clean)
        noisy = clean + noise
        mean = local_mean(noisy)
        maps = NoiseMaps(*(m.to(device) for m in detector.as_measured(mean)))
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            predicted = network(noisy.to(device), mean.to(device), maps)
        return crop_loss(predicted, noise.to(device), maps.sigma, sources.to(device))

    training.run(loss_at, steps, rate)


if __name__ == "__main__":
    typer.run(main)
