"""Training the default noise model: a Wasserstein GAN that must beat the moment-matched answer."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.devices import seeded
from napari_gcbd.noise.critic import Critic
from napari_gcbd.noise.generator import NoiseGAN, Refiner
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.sampler import side_by_side
from napari_gcbd.progress import Monitor

_BATCH = 96
_SCORED = 512
_SCORE_EVERY = 20
_CRITIC_FIRST = 20  # steps in which the critic alone learns
_FIRST_VERDICT = 120  # steps, by which a generator that will win has drawn ahead
_CLEAR_FAULT = 1.25  # the start's distance from held-out blocks, over that of other real blocks
_PROMISING = 0.88
_CLEAR_GAIN = 0.8  # of the start's distance; a smaller gain is within chance
_THRIFT = 0.003
_RATE, _CRITIC_RATE = 0.03, 0.05


class _Examples:
    """Some of the pure blocks, dealt out as a darker and a brighter group."""

    def __init__(self, real: NDArray, sigma: NDArray, device: torch.device) -> None:
        order = np.argsort(sigma[:, 0, 0, 0], kind="stable")
        self.real, self.sigma = torch.from_numpy(real[order]).to(device), sigma[order]

    def _choose(self, count: int, rng: Generator) -> NDArray:
        shares = (rng.random((2, count // 2)) + np.arange(2)[:, None]) / 2
        return (shares * len(self.sigma)).astype(int)

    def true(self, count: int, rng: Generator) -> Tensor:
        return self.real[torch.from_numpy(self._choose(count, rng))]

    def fake(self, gan: NoiseGAN, count: int, rng: Generator) -> Tensor:
        """Less their means, as real ones are."""
        sigma = self.sigma[self._choose(count, rng).ravel()]
        blocks = gan.generate(np.broadcast_to(sigma, (count, *self.real.shape[1:])), rng)
        blocks = blocks.to(self.real.device)
        return (blocks - blocks.mean((2, 3), keepdim=True)).unflatten(0, (2, -1))


@torch.no_grad()
def _match_moments(gan: NoiseGAN, sigma: NDArray, rng: Generator) -> None:
    """Blocks have no mean, so no critic sees the noise gain one; nor a per cent of its strength."""
    fields = np.broadcast_to(rng.choice(sigma, 128), (128, sigma.shape[1], 64, 64))
    made = np.concatenate([gan.generate(part, rng).cpu().numpy() for part in np.split(fields, 8)])
    gan.offset = made.mean((0, 2, 3), keepdims=True)
    gan.gain = 1 / made.std((0, 2, 3), keepdims=True)


class _Contest:
    """The generator and the critic, with three quarters of the pure blocks to learn from."""

    def __init__(self, blocks: BlockSet, seed: int, device: torch.device) -> None:
        self.rng = np.random.default_rng(seed)
        real, level = blocks.examples
        sigma = blocks.profile.sigma(level)[..., None, None]
        with seeded(seed):
            self.refiner = Refiner(real.shape[1]).to(device)
            self.critic = Critic(real.shape[1]).to(device)
        limits, one = np.stack([sigma.min(0), sigma.max(0)]), np.ones((1, 1, 1, 1), np.float32)
        self.start = NoiseGAN(MomentMatched.fit(blocks), None, limits, 0 * one, one)
        self.gan = replace(self.start, refiner=self.refiner)
        # Neighbouring blocks overlap, so those held out are whole runs of them.
        apart = np.arange(len(real)) * 16 // len(real) % 4 == 0
        self.training, self.held = (
            _Examples(real[these], sigma[these], device) for these in (~apart | apart.all(), apart)
        )
        self.generating = torch.optim.Adam(self.refiner.parameters(), betas=(0.8, 0.95))
        self.judging = torch.optim.Adam(
            self.critic.parameters(), _CRITIC_RATE, betas=(0.8, 0.95), maximize=True
        )
        self.unseen = self.held.true(_SCORED, self.rng)
        self.from_start = self.held.fake(self.start, _SCORED, self.rng)
        self.checkpoints: list[tuple[Tensor, dict[str, Tensor]]] = []

    def step(self, rate: float) -> float:
        """At a rate of zero the critic alone learns, against the start."""
        fake = self.training.fake(self.gan if rate else self.start, _BATCH, self.rng)
        distance = self.critic(self.training.true(_BATCH, self.rng), fake)
        self.generating.zero_grad()
        self.judging.zero_grad()
        (distance - self.critic.overlap() + _THRIFT * self.refiner.extras()).backward()
        self.generating.param_groups[0]["lr"] = rate
        self.generating.step()
        self.judging.step()
        return distance.item()

    @torch.no_grad()
    def checkpoint(self) -> NDArray:
        sample = self.held.fake(self.gan, _SCORED, self.rng)
        self.checkpoints.append((sample, deepcopy(self.refiner.state_dict())))
        return sample.flatten(0, 1).cpu().numpy()

    @torch.no_grad()
    def against_start(self, sample: Tensor) -> float:
        """A sample's distance from the held-out blocks, as a share of the start's."""
        return (self.critic(self.unseen, sample) / self.critic(self.unseen, self.from_start)).item()

    def start_is_faulty(self) -> bool:
        return self.against_start(self.training.true(_SCORED, self.rng)) < 1 / _CLEAR_FAULT

    def best(self) -> tuple[float, dict[str, Tensor]]:
        """By the latest critic, which has seen the most."""
        scored = ((self.against_start(sample), state) for sample, state in self.checkpoints)
        return min(scored, key=lambda pair: pair[0], default=(1.0, {}))


def train_gan(
    blocks: BlockSet, steps: int, seed: int, device: torch.device, monitor: Monitor
) -> NoiseGAN:
    """The checkpoint that is best on held-out blocks, if it is clearly better than the start.

    Training ends early if the critic cannot fault the start, or the generator cannot beat it.
    """
    contest = _Contest(blocks, seed, device)
    for step in range(1, steps + 1):
        falling = min(1, 1.5 * (1 - step / steps) + 0.02)
        distance = contest.step(_RATE * falling if step > _CRITIC_FIRST else 0)
        sample = contest.checkpoint() if step % _SCORE_EVERY == 0 else None
        monitor.advance(
            distance, None if sample is None else side_by_side(blocks.examples[0], sample)
        )
        if (step == _CRITIC_FIRST and not contest.start_is_faulty()) or (
            step == _FIRST_VERDICT and contest.best()[0] > _PROMISING
        ):
            monitor.skip(steps - step)
            break
    share, state = contest.best()
    if share > _CLEAR_GAIN:
        return contest.start
    contest.refiner.load_state_dict(state)
    if contest.refiner.draws_sources():
        return contest.start
    _match_moments(contest.gan, contest.training.sigma, contest.rng)
    return contest.gan
