"""Train the small network that tells noise from faint scene in the blocks' spectrum.

python training/train_leak.py CLEAN_OPEN src/napari_gcbd/blocks/leak_grey.safetensors
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import typer
from clean_images import photographs
from safetensors.torch import save_file
from simulated_noise import SimulatedNoise
from torch import nn

from napari_gcbd.arrays.planes import Region
from napari_gcbd.blocks import bands, leak, search
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser.content import random_crop
from napari_gcbd.denoiser.scenes import coloured_scene, log_uniform


def with_heavy_tails(rng: np.random.Generator, noise: np.ndarray) -> np.ndarray:
    """Pixels that differ in their noise, as on an sCMOS chip; or a few that are far out."""
    if rng.random() < 0.4:
        return noise * rng.lognormal(0, rng.uniform(0.2, 0.8), noise.shape)
    struck = rng.random(noise.shape) < log_uniform(rng, 0.005, 0.3)
    size = noise.std() * log_uniform(rng, 2, 8)
    return noise * log_uniform(rng, 0.05, 1) + struck * size * rng.standard_normal(noise.shape)


def example(rng: np.random.Generator, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's input for one noisy image, and −log of each band's true noise share."""
    sigma = log_uniform(rng, 0.015, 0.5) if rng.random() < 0.85 else log_uniform(rng, 0.002, 2)
    sigma *= 0.5 if len(clean) == 3 else 1  # photographs are less noisy than micrographs
    clean = torch.from_numpy(clean.clip(0) + log_uniform(rng, 0.003, 0.3)).float()[None]
    level = clean.mean().clamp(min=0.1).view(1, 1, 1, 1)
    noise = SimulatedNoise(rng, torch.full_like(level, sigma), level, *clean.shape[1:3]).draw(clean)
    noise = noise[0].double().numpy()
    if rng.random() < 0.15:
        noise = with_heavy_tails(rng, noise)
    window = Window(Region(0, (), 0, 0, *noise.shape[1:]), clean[0].numpy() + noise)
    units = search.working_units([window])
    chosen, ranked = search.choose_blocks([search.cut_blocks(window, units)])
    features, measured = leak.evidence(chosen, ranked)
    corners = np.array([(p.top, p.left) for p in chosen.places])[chosen.pure]
    truth = np.stack([noise[:, y : y + bands.SIZE, x : x + bands.SIZE] for y, x in corners])
    sigmas = chosen.profile.sigma(chosen.level[chosen.pure]) * units.scale
    return features, np.log(measured / leak.band_powers(truth / sigmas[..., None, None]).mean(0))


def simulate(
    folder: Path, images: int, channels: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    scenes = [coloured_scene(rng, 256, channels) for _ in range(60)]
    photos, examples = photographs(folder, channels), []
    for count in range(images):
        if count % 10 == 0:
            scenes[rng.integers(len(scenes))] = coloured_scene(rng, 256, channels)
        pool = scenes if rng.random() < (0.7 if channels == 1 else 0.3) else photos
        side = rng.choice((32, 64, 128, 192, 256), p=(0.05, 0.15, 0.25, 0.25, 0.3))
        large_enough = [image for image in pool if min(image.shape[1:]) >= side]
        examples.append(example(rng, random_crop(rng, large_enough, side)))
    features, targets = zip(*examples, strict=True)
    return np.concatenate(features), np.concatenate(targets).astype(np.float32)


def transposed(values: torch.Tensor) -> torch.Tensor:
    """The same bands with rows and columns swapped, which doubles the examples."""
    swap = torch.arange(bands.BANDS**2).view(bands.BANDS, -1).T.flatten()[1:] - 1
    whole = values.shape[1] // len(swap) * len(swap)
    grids = values[:, :whole].unflatten(1, (-1, len(swap)))[..., swap]
    return torch.cat([grids.flatten(1), values[:, whole:]], dim=1)


def main(
    clean_open: Path, output: Path, channels: int = 1, images: int = 18_000, steps: int = 30_000
) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    cache = output.with_suffix(".checkpoint")
    if not cache.exists():
        arrays = simulate(clean_open, images, channels, np.random.default_rng(0))
        torch.save([torch.from_numpy(array) for array in arrays], cache)
    features, targets = torch.load(cache)
    held_out = len(features) // 20
    x, y = (torch.cat([t[held_out:], transposed(t[held_out:])]) for t in (features, targets))
    widths = (x.shape[1], 192, 192, 128, y.shape[1])
    layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())]
    network = nn.Sequential(*layers[:-1])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(x), (128,))
        miss = y[batch] - network(x[batch] + 0.04 * torch.randn(128, x.shape[1]))
        optimiser.zero_grad()
        miss.abs().mean().backward()
        optimiser.step()
        schedule.step()
    miss = targets[:held_out] - network(features[:held_out]).relu()
    print(
        f"Held-out error in log power: {targets[:held_out].abs().mean():.3f} uncorrected, ", end=""
    )
    print(f"{miss.abs().mean():.3f} corrected")
    save_file({name: w.half() for name, w in network.state_dict().items()}, output)


if __name__ == "__main__":
    typer.run(main)
