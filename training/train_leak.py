"""Train the small networks that tell noise from scene in the blocks' spectrum and in their curve.

python training/train_leak.py CLEAN_OPEN src/napari_gcbd/blocks/leak_grey.safetensors
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import typer
from clean_images import photographs, random_crop
from safetensors.torch import save_file
from scipy import ndimage
from simulated_noise import SimulatedNoise
from textures import textured_scene
from torch import Tensor, nn

from napari_gcbd.arrays.planes import Region
from napari_gcbd.blocks import bands, leak, search, texture
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser.scenes import coloured_scene, log_uniform

# Quantiles of the scene's share that are learned. Above a half, doubt counts for scene.
BAND_QUANTILE, WORST_QUANTILE, LEVEL_QUANTILE = 0.5, 0.85, 0.65


def with_heavy_tails(rng: np.random.Generator, noise: np.ndarray) -> np.ndarray:
    """Pixels that differ in their noise, as on an sCMOS chip; bad lines, pixels or clusters."""
    kind = rng.random()
    if kind < 0.3:
        return noise * rng.lognormal(0, rng.uniform(0.2, 0.8), noise.shape)
    size = noise.std() * log_uniform(rng, 2, 8)
    if kind < 0.45:
        shape = (len(noise), *rng.permutation([1, noise.shape[1]]))
        far_out = rng.random(shape) < log_uniform(rng, 0.02, 0.3)
        return noise + size / 2 * (far_out + rng.uniform(0, 0.2)) * rng.standard_normal(shape)
    if kind < 0.8:
        struck = rng.random(noise.shape) < log_uniform(rng, 0.005, 0.3)
        return noise * log_uniform(rng, 0.05, 1) + struck * size * rng.standard_normal(noise.shape)
    seeds = (rng.random(noise.shape) < log_uniform(rng, 0.002, 0.02)) * rng.lognormal(
        0, 0.3, noise.shape
    )
    hot = ndimage.maximum_filter(seeds, (1, *rng.integers(1, 4, 2)))
    return noise + size * (hot - hot.mean())


def _true_noise(noise: np.ndarray, blocks: BlockSet, chosen: BlockSet) -> np.ndarray:
    """The noise under these blocks, in units of the sigma that was measured."""
    side = bands.SIZE
    cut = np.stack([noise[:, p.top : p.top + side, p.left : p.left + side] for p in blocks.places])
    return cut / (chosen.profile.sigma(blocks.level) * chosen.units.scale)[..., None, None]


def example(rng: np.random.Generator, clean: np.ndarray) -> tuple[np.ndarray, ...]:
    """For one noisy image, each network's input and its log of measured over true power."""
    sigma = log_uniform(rng, 0.015, 0.5) if rng.random() < 0.72 else log_uniform(rng, 0.002, 0.03)
    sigma *= 0.4 if len(clean) == 3 else rng.choice([1, 4], p=(0.95, 0.05))
    clean = torch.from_numpy(clean.clip(0) + log_uniform(rng, 0.003, 0.3)).float()[None]
    level = clean.mean().clamp(min=0.1).view(1, 1, 1, 1)
    noise = SimulatedNoise(rng, torch.full_like(level, sigma), level, *clean.shape[1:3]).draw(clean)
    noise = noise[0].double().numpy()
    if rng.random() < 0.2:
        noise = with_heavy_tails(rng, noise)
    window = Window(Region(0, (), 0, 0, *noise.shape[1:]), clean[0].numpy() + noise)
    units = search.working_units([window])
    chosen, ranked = search.choose_blocks([search.cut_blocks(window, units)])
    features, measured = leak.evidence(chosen, ranked)
    pure = _true_noise(noise, chosen, chosen)[chosen.pure]
    true = leak.band_powers(pure).mean(0)
    overall = np.log(measured @ leak.JUDGED / (true @ leak.JUDGED))
    sample = rng.integers(len(noise))
    level_features, bins = texture.evidence(chosen, ranked, sample)
    variance = _true_noise(noise, ranked, chosen)[:, sample].var((1, 2))
    at_levels = np.log(pure[:, sample].var((1, 2)).mean() / [variance[b].mean() for b in bins])
    targets = np.column_stack([np.log(measured / true), overall])
    return features, targets, level_features, at_levels[:, None]


def simulate(folder: Path, images: int, channels: int, rng: np.random.Generator) -> list[Tensor]:
    scenes = [coloured_scene(rng, 256, channels) for _ in range(60)]
    textures = [textured_scene(rng, 256, channels) for _ in range(40)]
    scales = (1.5, 1, 0.7, 0.5, 0.34) if channels == 1 else (2.2, 1.5, 1, 0.5)
    pools, examples = (scenes, textures, photographs(folder, channels, scales)), []
    for count in range(images):
        if count % 16 == 0:
            scenes[rng.integers(len(scenes))] = coloured_scene(rng, 256, channels)
            textures[rng.integers(len(textures))] = textured_scene(rng, 256, channels)
        pool = pools[rng.choice(3, p=(0.52, 0.2, 0.28) if channels == 1 else (0.2, 0.15, 0.65))]
        side = rng.choice((32, 64, 128, 192, 256), p=(0.05, 0.15, 0.25, 0.3, 0.25))
        large_enough = [image for image in pool if min(image.shape[1:]) >= side]
        examples.append(example(rng, random_crop(rng, large_enough, side)))
    return [torch.from_numpy(np.concatenate(part)).float() for part in zip(*examples, strict=True)]


def transposed(values: Tensor) -> Tensor:
    """The same bands with rows and columns swapped, which doubles the examples."""
    swap = torch.arange(bands.BANDS**2).view(bands.BANDS, -1).T.flatten()[1:] - 1
    whole = values.shape[1] // len(swap) * len(swap)
    grids = values[:, :whole].unflatten(1, (-1, len(swap)))[..., swap]
    return torch.cat([grids.flatten(1), values[:, whole:]], dim=1)


def fit(
    x: Tensor, y: Tensor, quantile: Tensor, weight: Tensor, width: int, steps: int
) -> nn.Module:
    """Quantile regression. The first twentieth is held out."""
    held_out = len(x) // 20
    widths = (x.shape[1], width, width, 2 * width // 3, y.shape[1])
    layers = [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())]
    network = nn.Sequential(*layers[:-1])
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(held_out, len(x), (128,))
        miss = y[batch] - network(x[batch] + 0.04 * torch.randn(128, x.shape[1]))
        optimiser.zero_grad()
        (weight * torch.maximum(quantile * miss, (quantile - 1) * miss)).mean().backward()
        optimiser.step()
        schedule.step()
    before, after = y[:held_out], y[:held_out] - network(x[:held_out]).relu()
    print(f"Held-out error in log power: {before.abs().mean():.3f}, then {after.abs().mean():.3f}")
    return network


def main(
    clean_open: Path, output: Path, channels: int = 1, images: int = 20_000, steps: int = 25_000
) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    cache = output.with_suffix(".checkpoint")
    if not cache.exists():
        torch.save(simulate(clean_open, images, channels, np.random.default_rng(0)), cache)
    *by_band, level_features, at_levels = torch.load(cache)
    x, y = (torch.stack([t, transposed(t)], dim=1).flatten(0, 1) for t in by_band)
    quantile, weight = torch.full((y.shape[1],), BAND_QUANTILE), torch.ones(y.shape[1])
    quantile[-1], weight[-1] = WORST_QUANTILE, 15
    one = torch.ones(1)
    networks = nn.ModuleDict(
        {
            "bands": fit(x, y, quantile, weight, 192, steps),
            "levels": fit(level_features, at_levels, LEVEL_QUANTILE * one, one, 96, steps),
        }
    )
    save_file({name: w.half() for name, w in networks.state_dict().items()}, output)


if __name__ == "__main__":
    typer.run(main)
