"""The default noise model: a WGAN-GP that starts from the moment-matched answer."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.devices import seeded
from napari_gcbd.noise.likeness import mismatch, side_by_side
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.wasserstein import critic_loss, descend
from napari_gcbd.progress import Monitor

_WIDTH = 16
_LATENT = 2
_BATCH = 32
_CRITIC_STEPS = 3
_PENALTY = 10.0
_SCORE_EVERY = 20
_MARGIN = 3  # pixels that the generator sees to each side
_CLEAR_GAIN = 0.85  # of the start's mismatch; a smaller gain is within chance


class Refiner(nn.Module):
    """The generator's learned part: fully convolutional, and at first the identity."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        last = nn.Conv2d(_WIDTH, samples, 3)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.layers = nn.Sequential(
            *(nn.Conv2d(2 * samples + _LATENT, _WIDTH, 3), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(_WIDTH, _WIDTH, 3), nn.LeakyReLU(0.2), last),
        )

    def forward(self, start: Tensor, condition: Tensor, latent: Tensor) -> Tensor:
        inputs = F.pad(torch.cat([start, condition, latent], 1), (_MARGIN,) * 4, mode="circular")
        change = self.layers(inputs.contiguous(memory_format=torch.channels_last))
        # Blocks have no mean, so no critic could stop the noise from gaining one.
        return start + change - change.mean((2, 3), keepdim=True)


class Critic(nn.Module):
    def __init__(self, samples: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(2 * samples, _WIDTH, 3, padding=1), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(_WIDTH, 2 * _WIDTH, 4, 2, 1), nn.LeakyReLU(0.2)),
            *(nn.Conv2d(2 * _WIDTH, 2 * _WIDTH, 4, 2, 1), nn.LeakyReLU(0.2)),
            nn.Conv2d(2 * _WIDTH, 1, 1),
        )

    def forward(self, blocks: Tensor, condition: Tensor) -> Tensor:
        inputs = torch.cat([blocks, condition.expand_as(blocks)], 1)
        return self.layers(inputs.contiguous(memory_format=torch.channels_last)).sum((1, 2, 3))


class NoiseGAN:
    """Draws a noise field of any size, conditioned on the level through its sigma."""

    def __init__(self, start: MomentMatched, refiner: Refiner, sigma_range: NDArray) -> None:
        self.start, self.refiner, self.sigma_range = start, refiner, sigma_range

    def condition(self, sigma: NDArray) -> NDArray:
        """Held to the levels that had pure blocks, since the GAN knows nothing of others."""
        return np.log(sigma.clip(*self.sigma_range) / self.start.typical_sigma, dtype="f4")

    def generate(self, sigma: NDArray, rng: Generator) -> Tensor:
        latent = rng.standard_normal((len(sigma), _LATENT, *sigma.shape[2:]), np.float32)
        inputs = self.start.draw(sigma, rng), self.condition(sigma), latent
        device = next(self.refiner.parameters()).device
        return self.refiner(*(torch.from_numpy(x).to(device) for x in inputs))

    @torch.no_grad()
    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        return self.generate(sigma, rng).cpu().numpy()

    def blocks(self, sigma: NDArray, rng: Generator) -> Tensor:
        """Four blocks for each sigma (n, samples, 1, 1), less their means as real ones are."""
        side = bands.SIZE
        fields = self.generate(np.broadcast_to(sigma, (*sigma.shape[:2], 2 * side, 2 * side)), rng)
        cut = torch.cat([b for half in fields.split(side, 2) for b in half.split(side, 3)])
        return cut - cut.mean((2, 3), keepdim=True)


def train_gan(
    blocks: BlockSet, steps: int, seed: int, device: torch.device, monitor: Monitor
) -> NoiseGAN:
    """Train on four fifths of the pure blocks, and keep the checkpoint best on the rest."""
    rng = np.random.default_rng(seed)
    real, level = blocks.examples
    sigma = blocks.profile.sigma(level)[..., None, None]
    with seeded(seed):
        refiner, critic = Refiner(real.shape[1]).to(device), Critic(real.shape[1]).to(device)
    gan = NoiseGAN(MomentMatched.fit(blocks), refiner, np.stack([sigma.min(0), sigma.max(0)]))
    # Neighbouring blocks overlap, so those held out are whole runs of them.
    held = np.arange(len(real)) * 20 // len(real) % 5 == 0
    training = np.flatnonzero(~held) if not held.all() else np.arange(len(real))
    adam = partial(torch.optim.Adam, betas=(0.5, 0.9))
    generating, judging = adam(refiner.parameters(), 3e-4), adam(critic.parameters(), 1e-3)

    def batch() -> tuple[Tensor, Tensor, Tensor]:
        """Real blocks, fakes of matching levels, and those levels."""
        chosen = rng.choice(training, _BATCH)
        chosen = chosen[np.argsort(sigma[chosen, 0, 0, 0], kind="stable")].reshape(-1, 4).T
        condition = gan.condition(sigma[np.tile(chosen[1], 4)])
        true, condition_ = (
            torch.from_numpy(x).to(device) for x in (real[chosen.ravel()], condition)
        )
        return true, gan.blocks(sigma[chosen[1]], rng), condition_

    @torch.no_grad()
    def fakes() -> NDArray:
        same = np.random.default_rng(seed)
        return gan.blocks(same.choice(sigma[held], 128), same).cpu().numpy()

    best, best_state = _CLEAR_GAIN * mismatch(real[held], fakes()), deepcopy(refiner.state_dict())
    for step in range(1, steps + 1):
        for _ in range(_CRITIC_STEPS):
            with torch.no_grad():
                true, fake, condition = batch()
            judge = partial(critic, condition=condition)
            loss, distance = critic_loss(judge, true, fake, _PENALTY, rng)
            descend(judging, loss)
        _, fake, condition = batch()
        descend(generating, -critic(fake, condition).mean())
        preview = None
        if step % _SCORE_EVERY == 0:
            sample = fakes()
            preview = side_by_side(real, sample)
            if (score := mismatch(real[held], sample)) < best:
                best, best_state = score, deepcopy(refiner.state_dict())
        monitor.advance(distance.item(), preview)
    refiner.load_state_dict(best_state)
    return gan
