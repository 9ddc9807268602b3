"""The published noise model: WGAN-GP with DCGAN's networks (Chen et al. 2018, section 3.2)."""

from dataclasses import replace
from timeit import timeit

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.devices import seeded
from napari_gcbd.noise.sampler import mosaic, side_by_side
from napari_gcbd.noise.wasserstein import critic_loss, descend
from napari_gcbd.presets import Paper
from napari_gcbd.progress import Monitor

_CPU_CHUNK = 8  # blocks between looks at `stop`: a whole batch takes seconds on a CPU


def _as_dcgan(network: nn.Sequential) -> nn.Sequential:
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
    return network


def generator(samples: int, settings: Paper) -> nn.Sequential:
    side = settings.d // 16
    layers = [nn.Linear(settings.latent, 512 * side**2), nn.Unflatten(1, (512, side, side))]
    for before, after in ((512, 256), (256, 128), (128, 64), (64, samples)):
        layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return _as_dcgan(nn.Sequential(*layers, nn.Tanh()))


def critic(samples: int, settings: Paper) -> nn.Sequential:
    """Without batch norm, which would tie the blocks of a batch together and break the penalty."""
    layers: list[nn.Module] = []
    for before, after in ((samples, 64), (64, 128), (128, 256), (256, 512)):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2)]
    return _as_dcgan(nn.Sequential(*layers, nn.Flatten(), nn.Linear(2 * settings.d**2, 1)))


class DCGAN:
    """Draws d×d blocks, whatever the level."""

    def __init__(self, network: nn.Sequential, latent: int, reach: float) -> None:
        self.network, self.latent = network, latent
        self.reach = reach  # the value that tanh's one stands for

    def generate(self, count: int, rng: Generator) -> Tensor:
        latent = torch.from_numpy(rng.standard_normal((count, self.latent), np.float32))
        return self.network(latent.to(next(self.network.parameters()).device))

    @torch.no_grad()
    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        blocks = self.reach * self.generate(max(2, len(sigma)), rng).cpu().numpy()
        if sigma.shape[2:] == blocks.shape[2:]:
            return blocks[: len(sigma)]
        return mosaic(blocks, sigma.shape, rng, 0)


class Training:
    """One run of eq. 3."""

    def __init__(self, blocks: NDArray, settings: Paper, seed: int, device: torch.device) -> None:
        self.settings, self.device, self.rng = settings, device, np.random.default_rng(seed)
        with seeded(seed):
            network = generator(blocks.shape[1], settings).to(device)
            self.critic = critic(blocks.shape[1], settings).to(device)
        self.gan = DCGAN(network, settings.latent, float(np.abs(blocks).max()))
        self.real = torch.from_numpy(blocks / np.float32(self.gan.reach))
        self.generating, self.judging = (
            torch.optim.Adam(part.parameters(), settings.gan_rate, betas=(0.5, 0.999))
            for part in (network, self.critic)
        )

    def critic_step(self, monitor: Monitor) -> float:
        batch, distance = self.settings.gan_batch, 0.0
        with torch.no_grad():
            fakes = self.gan.generate(batch, self.rng)
        self.judging.zero_grad()
        for fake in fakes.split(_CPU_CHUNK if self.device.type == "cpu" else batch):
            monitor.check()
            real = self.real[self.rng.integers(len(self.real), size=len(fake))].to(self.device)
            loss, gap = critic_loss(self.critic, real, fake, self.settings.penalty, self.rng)
            (loss * len(fake) / batch).backward()
            distance += gap.item() * len(fake) / batch
        self.judging.step()
        return distance

    def generator_step(self) -> NDArray:
        fake = self.gan.generate(self.settings.gan_batch, self.rng)
        descend(self.generating, -self.critic(fake).mean())
        return fake.detach().cpu().numpy()


def train_dcgan(
    blocks: BlockSet, settings: Paper, seed: int, device: torch.device, monitor: Monitor
) -> DCGAN:
    run = Training(blocks.examples[0], settings, seed, device)
    for _ in range(settings.gan_steps):
        distance = np.mean([run.critic_step(monitor) for _ in range(settings.critic_steps)])
        monitor.advance(float(distance), side_by_side(run.real.numpy(), run.generator_step()))
    return run.gan


def seconds_needed(
    blocks: BlockSet, settings: Paper, device: torch.device, monitor: Monitor
) -> float:
    """Projected from a timed critic step; the generator's step costs about half of one."""
    batch = min(settings.gan_batch, _CPU_CHUNK) if device.type == "cpu" else settings.gan_batch
    run = Training(blocks.examples[0][:8], replace(settings, gan_batch=batch), 0, device)
    run.critic_step(monitor)  # the first step also pays for setting up
    seconds = timeit(lambda: run.critic_step(monitor), number=1) * settings.gan_batch / batch
    return seconds * (settings.critic_steps + 0.5) * settings.gan_steps
