"""The published noise model: WGAN-GP with DCGAN's networks (Chen et al. 2018, section 3.2)."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.devices import CPU, mixed_precision, seeded, uploaded
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.loop import Loop, Run
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import State
from napari_gcbd.noise.sampler import BareBlocks, Draw, Sampler, mosaic, side_by_side
from napari_gcbd.presets import Paper
from napari_gcbd.progress import Monitor

_CPU_CHUNK = 8  # blocks between looks at `stop`: a whole batch takes seconds on a CPU
_DRAWN_AT_ONCE = 128  # blocks, which take about 100 MB
_STORED = 32  # blocks that stand for the generator in a model file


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


@dataclass(frozen=True)
class DCGAN(Sampler):
    """Draws d×d blocks, whatever the level."""

    network: nn.Sequential
    latent: int
    side: int  # d
    reach: float  # the value that tanh's one stands for

    description = "the generator of the paper's GAN"

    def blocks_on(self, device: torch.device) -> Callable[[int, RandomSource], Tensor]:
        # Drawing moves batch norm's running means, so the original never draws.
        network = deepcopy(self.network).requires_grad_(False).to(device)

        def blocks(count: int, random: RandomSource) -> Tensor:
            latents = random.normal(max(2, count), self.latent)  # batch norm needs two
            batches = latents.tensor_split(math.ceil(count / _DRAWN_AT_ONCE))
            return self.reach * torch.cat([network(batch) for batch in batches])[:count]

        return blocks

    def on(self, device: torch.device) -> Draw:
        blocks = self.blocks_on(device)
        return lambda sigma, random: mosaic(blocks, self.side, sigma.shape, random)

    def storable(self) -> Sampler:
        """The generator has millions of weights."""
        return BareBlocks(self.blocks_on(CPU)(_STORED, RandomSource(0)).numpy())


class Training:
    """One run of eq. 3."""

    def __init__(
        self, blocks: NDArray, settings: Paper, seed: int, random: RandomSource, monitor: Monitor
    ) -> None:
        self.settings, self.random, self.monitor = settings, random, monitor
        with seeded(seed):
            self.generator = generator(blocks.shape[1], settings).to(random.device)
            self.critic = critic(blocks.shape[1], settings).to(random.device)
        self.reach = float(np.abs(blocks).max())
        self.real = uploaded(blocks, random.device) / self.reach
        self.generating, self.judging = (
            Fused(torch.optim.Adam, part.parameters(), betas=(0.5, 0.999))
            for part in (self.generator, self.critic)
        )

    @property
    def state(self) -> State:
        return {
            "generator": self.generator.state_dict(),
            "critic": self.critic.state_dict(),
            "generating": self.generating.state_dict(),
            "judging": self.judging.state_dict(),
        }

    def _fakes(self) -> Tensor:
        return self.generator(self.random.normal(self.settings.gan_batch, self.settings.latent))

    def _scores(self, blocks: Tensor) -> Tensor:
        with mixed_precision(blocks.device):
            return self.critic(blocks).float()

    def _critic_loss(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3 (Gulrajani et al. 2017), and the Wasserstein distance that the critic sees.

        L = E[D(fake)] − E[D(real)] + λ·E[(‖∇D(between)‖ − 1)²]
        """
        between = real.lerp(fake, self.random.uniform(len(real), 1, 1, 1)).requires_grad_()
        (gradient,) = torch.autograd.grad(self._scores(between).sum(), between, create_graph=True)
        distance = self._scores(real).mean() - self._scores(fake).mean()
        penalty = (gradient.flatten(1).norm(dim=1) - 1).square().mean()
        return self.settings.penalty * penalty - distance, distance

    def critic_step(self, rate: Tensor) -> Tensor:
        batch, distance = self.settings.gan_batch, torch.zeros_like(rate)
        with torch.no_grad():
            fakes = self._fakes()
        self.critic.zero_grad()
        for fake in fakes.split(_CPU_CHUNK if fakes.is_cpu else batch):
            self.monitor.check()
            real = self.real.index_select(0, self.random.below(len(self.real), len(fake)))
            loss, gap = self._critic_loss(real, fake)
            (loss * len(fake) / batch).backward()
            distance += gap.detach() * len(fake) / batch
        self.judging.step(rate)
        return distance

    def step(self, rate: Tensor) -> Tensor:
        """The critic's steps, and one of the generator."""
        distances = [self.critic_step(rate) for _ in range(self.settings.critic_steps)]
        self.generator.zero_grad()
        (-self._scores(self._fakes()).mean()).backward(inputs=self.generating.weights)
        self.generating.step(rate)
        return torch.stack(distances).mean()

    @property
    def gan(self) -> DCGAN:
        return DCGAN(self.generator, self.settings.latent, self.settings.d, self.reach)

    def preview(self) -> tuple[NDArray, NDArray]:
        fake = self.gan.blocks_on(self.real.device)(16, RandomSource(0, self.real.device))
        return side_by_side(self.reach * self.real[:: 1 + len(self.real) // 16], fake)


def train_dcgan(blocks: BlockSet, settings: Paper, seed: int, run: Run) -> DCGAN:
    random, real = RandomSource(seed, run.device), blocks.examples[0]
    training = Training(real, settings, seed, random, run.monitor)
    step = Step(training.step, random)
    loop = Loop(run, random, settings.gan_steps, training.state, (real, settings))
    for _ in loop:
        loop.report(step(settings.gan_rate), training.preview)
    training.generator.zero_grad()
    training.generator.cpu()
    return training.gan


def seconds_needed(blocks: BlockSet, settings: Paper, run: Run) -> float:
    """Projected from timed critic steps; the generator's step costs about half of one."""
    batch = min(settings.gan_batch, _CPU_CHUNK) if run.device == CPU else settings.gan_batch
    random, timed = RandomSource(0, run.device), replace(settings, gan_batch=batch)
    training = Training(blocks.examples[0][:8], timed, 0, random, run.monitor)
    seconds = Step(training.critic_step, random).seconds(settings.gan_rate)
    return seconds * settings.gan_batch / batch * (settings.critic_steps + 0.5) * settings.gan_steps
