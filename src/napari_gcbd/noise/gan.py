"""Training the default noise model: a Wasserstein GAN that must beat the moment-matched answer."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.devices import seeded, uploaded
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.loop import Loop, Run
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import State, restore
from napari_gcbd.noise.critic import Critic
from napari_gcbd.noise.events import Events, hold_sources
from napari_gcbd.noise.generator import Generator, NoiseGAN, Refiner
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.sampler import Draw, side_by_side

_BATCH, _SCORED = 96, 512  # blocks in a step, and in a score
_SCORE_EVERY = 20
_CRITIC_FIRST = 20  # steps in which the critic alone learns
_FIRST_VERDICT = 120  # steps, by which a generator that will win has drawn ahead
# Distances from the held-out blocks, as ratios. They are empirical: of the noises in
# `benchmarks/detectors.py`, clusters and strong columns pass them, and white noise does not.
_CLEAR_FAULT = 1.14  # the start's over a better sample's, from which training goes on
_PROMISING = 0.88  # the generator's over the start's at the first verdict, up to which it goes on
_CLEARLY_NEARER = 0.8  # the same at the end, up to which the generator is kept
_SAME_SIGMA = 0.15  # blocks whose sigmas differ by less than this share may go to either group
_SPARSITY = 0.003  # the weight of the penalty on the generator's parts
_RATE, _CRITIC_RATE = 0.03, 0.05
_BETAS = (0.8, 0.95)


class _Examples:
    """Some of the pure blocks, dealt out as a darker and a brighter group."""

    def __init__(self, real: NDArray, sigma: NDArray, device: torch.device) -> None:
        # A block's own noise moves its level. In strict order, those with events would make the
        # brighter group and those without the darker, and no generator could match both.
        blur = np.random.default_rng(0).lognormal(0, _SAME_SIGMA, len(sigma))
        order = np.argsort(sigma[:, 0, 0, 0] * blur)
        self.real, self.sigma = uploaded(real[order], device), uploaded(sigma[order], device)

    def _choose(self, count: int, random: RandomSource) -> Tensor:
        darker, brighter = random.below(len(self.real), 2, count // 2)
        return torch.cat([darker, brighter + len(self.real)]) // 2

    def true(self, count: int, random: RandomSource) -> Tensor:
        return self.real.index_select(0, self._choose(count, random)).unflatten(0, (2, -1))

    def fields(self, draw: Draw, count: int, side: int, random: RandomSource) -> Tensor:
        sigma = self.sigma.index_select(0, self._choose(count, random))
        return draw(sigma.expand(-1, -1, side, side), random)

    def fake(self, draw: Draw, count: int, random: RandomSource) -> Tensor:
        """Less their means, as real ones are."""
        blocks = self.fields(draw, count, self.real.shape[-1], random)
        return (blocks - blocks.mean((2, 3), keepdim=True)).unflatten(0, (2, -1))


def untrained(blocks: BlockSet) -> NoiseGAN:
    sigma = blocks.profile.sigma(blocks.examples[1])[..., None, None]
    limits, one = np.stack([sigma.min(0), sigma.max(0)]), np.ones((1, 1, 1, 1), np.float32)
    return NoiseGAN(MomentMatched.fit(blocks), None, limits, 0 * one, one)


class GANTrainer:
    """The generator and the critic, with three quarters of the pure blocks to learn from."""

    def __init__(self, blocks: BlockSet, steps: int, random: RandomSource, seed: int) -> None:
        self.random, device = random, random.device
        real, level = blocks.examples
        sigma = blocks.profile.sigma(level)[..., None, None]
        # Neighbouring blocks overlap, so those held out are whole runs of them.
        apart = np.arange(len(real)) * 16 // len(real) % 4 == 0
        taught = ~apart | apart.all()
        with seeded(seed):
            refiner, critic = Refiner(real.shape[1]), Critic(real.shape[1])
        # Not the examples: they have lost the signal's coarse power, which makes stars look sharp.
        if hold_sources(blocks.noise[blocks.pure] / sigma):
            refiner.forgo_events()
        elif events := Events.find(real[taught]):
            refiner.begin_with(events)
        self.refiner, self.critic = refiner.to(device), critic.to(device)
        self.first_critic = deepcopy(self.critic)
        self.start = untrained(blocks)
        self.generator = Generator(self.start.start, self.refiner, self.start.sigma_range, device)
        self.training, self.held = (
            _Examples(real[these], sigma[these], device) for these in (taught, apart)
        )
        self.generating = Fused(torch.optim.Adam, self.refiner.parameters(), betas=_BETAS)
        self.judging = Fused(
            torch.optim.Adam, self.critic.parameters(), betas=_BETAS, maximize=True
        )
        self.unseen = self.held.true(_SCORED, random)
        self.from_start = self.held.fake(self.generator.start, _SCORED, random)
        self.weights = self.refiner.state_dict()
        self.candidates = {
            name: weight.new_zeros(steps // _SCORE_EVERY, *weight.shape)
            for name, weight in self.weights.items()
        }
        self.kept = torch.tensor(0)

    @property
    def state(self) -> State:
        return {
            "refiner": self.weights,
            "critic": self.critic.state_dict(),
            "first_critic": self.first_critic.state_dict(),
            "generating": self.generating.state_dict(),
            "judging": self.judging.state_dict(),
            "candidates": self.candidates,
            "kept": self.kept,
        }

    def _step(self, draw: Draw, rate: Tensor) -> Tensor:
        fake = self.training.fake(draw, _BATCH, self.random)
        distance = self.critic(self.training.true(_BATCH, self.random), fake)
        self.refiner.zero_grad()
        self.critic.zero_grad()
        (distance - self.critic.overlap() + _SPARSITY * self.refiner.extras()).backward()
        self.generating.step(rate)
        self.judging.step(_CRITIC_RATE)
        return distance

    def step_against_start(self, rate: Tensor) -> Tensor:
        return self._step(self.generator.start, rate)

    def step(self, rate: Tensor) -> Tensor:
        return self._step(self.generator, rate)

    def _candidate(self, index: int) -> State:
        return {name: weights[index] for name, weights in self.candidates.items()}

    def keep_critic(self) -> None:
        """It knows the start's faults now, and will forget them as it seeks the generator's."""
        restore(self.first_critic.state_dict(), self.critic.state_dict())

    def keep_candidate(self) -> None:
        restore(self._candidate(int(self.kept)), self.weights)
        self.kept += 1

    @torch.no_grad()
    def preview(self) -> tuple[NDArray, NDArray]:
        fake = self.held.fake(self.generator, _BATCH, RandomSource(0, self.random.device))
        return side_by_side(self.unseen.flatten(0, 1), fake.flatten(0, 1))

    @torch.no_grad()
    def _against_start(self, samples: list[Tensor]) -> list[float]:
        """Each one's distance from the held-out blocks, as a share of the start's."""
        start, *others = (
            self.first_critic(self.unseen, sample) + self.critic(self.unseen, sample)
            for sample in (self.from_start, *samples)
        )
        return [(distance / start).item() for distance in others]

    @torch.no_grad()
    def start_is_faulty(self) -> bool:
        """Whether other real blocks, or the untrained generator, are nearer to those held out.

        Where events are rare, two sets of real blocks can differ by chance as much as the start.
        """
        real = self.training.true(_SCORED, self.random)
        fake = self.held.fake(self.generator, _SCORED, self.random)
        return min(self._against_start([real, fake])) < 1 / _CLEAR_FAULT

    @torch.no_grad()
    def best(self) -> tuple[float, State]:
        """Of the candidates, scored together since the critic changes."""
        candidates, latest = list(map(self._candidate, range(self.kept))), deepcopy(self.weights)
        samples = []
        for candidate in candidates:
            restore(self.weights, candidate)
            samples.append(self.held.fake(self.generator, _SCORED, self.random))
        restore(self.weights, latest)
        scored = zip(self._against_start(samples), candidates, strict=True)
        return min(scored, key=lambda pair: pair[0], default=(1.0, {}))

    @torch.no_grad()
    def finished(self) -> NoiseGAN:
        """No critic sees the noise gain a mean, which blocks lack, or a per cent of strength."""
        fields = [self.training.fields(self.generator, 16, 64, self.random) for _ in range(8)]
        made, axes = torch.cat(fields).cpu().numpy(), (0, 2, 3)
        offset, gain = made.mean(axes, keepdims=True), 1 / made.std(axes, keepdims=True)
        self.refiner.zero_grad()
        return replace(self.start, refiner=self.refiner.cpu(), offset=offset, gain=gain)


def train_gan(blocks: BlockSet, steps: int, seed: int, run: Run) -> NoiseGAN:
    """The candidate that is best on held-out blocks, if it is clearly better than the start.

    Training ends early if the critic cannot fault the start, or the generator cannot beat it.
    """
    if not steps:
        return untrained(blocks)
    random = RandomSource(seed, run.device)
    trainer = GANTrainer(blocks, steps, random, seed)
    critic_alone, both = Step(trainer.step_against_start, random), Step(trainer.step, random)
    inputs, trials = (blocks.examples, blocks.profile), (_CRITIC_FIRST, _FIRST_VERDICT)
    loop = Loop(run, random, steps, trainer.state, inputs, trials)
    for done in loop:
        step = done + 1
        rate = _RATE * min(1, 1.5 * (1 - step / steps) + 0.02)
        loop.report(both(rate) if step > _CRITIC_FIRST else critic_alone(0), trainer.preview)
        if step == _CRITIC_FIRST:
            trainer.keep_critic()
        elif step % _SCORE_EVERY == 0:
            trainer.keep_candidate()
        if (step == _CRITIC_FIRST and not trainer.start_is_faulty()) or (
            step == _FIRST_VERDICT and trainer.best()[0] > _PROMISING
        ):
            loop.end_early()
    share, weights = trainer.best()
    if share > _CLEARLY_NEARER:
        why = "it did not come clearly nearer to the blocks than random noise does"
    else:
        restore(trainer.weights, weights)
        if not trainer.refiner.draws_sources():
            return trainer.finished()
        why = "it had begun to draw small objects, which a denoiser would learn to erase"
    run.monitor.note(
        f"The GAN's generator was not kept, since {why}. That is no failure: random noise of the "
        "measured spectrum and histogram takes its place."
    )
    return trainer.start
