"""The default GAN's generator: the moment-matched answer, and the parts that moments miss.

    noise = K(y mod 2, x mod 2) ∗ start  +  Σ kernel ∗ events  +  rows  +  columns

Few weights stand for each part, so that a few hundred blocks and steps can set them.
"""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.learning.devices import uploaded
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.events import SHARP, SIDE, Events
from napari_gcbd.noise.moments import MomentMatched
from napari_gcbd.noise.sampler import Draw, Sampler, shifted

_MARGIN = SIDE // 2  # pixels that the kernels see to each side; a whole period of a mosaic
_EVENT_FROM = (3.0, 4.0, 5.0, 6.0, 7.0)  # exponential deviates: one pixel in 20 to one in 1,100
_LINE_FROM = (0.0, 0.8, 1.3, 1.7, 2.1)  # Gaussian deviates
_EVENT_KINDS = 2
_VISIBLE = 1.0  # sigmas, for the largest events


def _ramps(deviates: Tensor, starts: tuple[float, ...], length: float) -> Tensor:
    """Ramps along a new first axis. Weighted, they make a map from one distribution to another."""
    return torch.stack([deviates - start for start in starts]).div_(length).clamp_(0, 1)


class Refiner(nn.Module):
    """It begins with a little of each part, since from the start alone none would grow."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.mixing = nn.Parameter(
            torch.cat([share * torch.eye(samples) for share in (0.1, 0.2, 0.5)], 1)
        )
        self.shared = nn.Parameter(torch.zeros(samples, samples, SIDE, SIDE))
        self.mosaic = nn.Parameter(torch.zeros(samples, 2, 2, samples, 3, 3))
        self.event_sizes = nn.Parameter(
            torch.tensor([[0.02, 0.02, 0.1, 0.3, 0.3], [0.02, 0.02, 0.02, 0.02, 0.3]])
        )
        shapes = F.pad(torch.rand(samples, _EVENT_KINDS, 2, 2) + 0.3, (2, 1, 2, 1))
        self.event_shapes = nn.Parameter(shapes)
        self.line_sizes = nn.Parameter(torch.full((2, len(_LINE_FROM), samples), 0.05))
        self.by_level = nn.Parameter(torch.zeros(samples, 1, 1))

    @torch.no_grad()
    def begin_with(self, events: Events) -> None:
        """Make these the first kind. A batch holds too few events to set their shape well."""
        ramp_ends = events.size_at(np.exp(-1 - np.array(_EVENT_FROM)))
        self.event_sizes[0] = torch.from_numpy(np.diff(ramp_ends, prepend=0) / 3)
        self.event_shapes[:, 0] = torch.from_numpy(events.shape).flip(1, 2)

    @torch.no_grad()
    def forgo_events(self) -> None:
        """For good: sizes count by their magnitude, which has no gradient at zero."""
        self.event_sizes.zero_()

    def _filtered(self, fields: Tensor) -> Tensor:
        mixed = torch.einsum(
            "of,nfyx->noyx", self.mixing, fields[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        )
        return mixed + F.conv2d(fields[:, -len(self.shared) :], 0.2 * self.shared)

    def _by_place_in_mosaic(self, field: Tensor) -> Tensor:
        # The mean over the four places is `shared`'s to learn.
        kernels = 0.3 * (self.mosaic - self.mosaic.mean((1, 2), keepdim=True))
        rows = [
            torch.cat([F.pad(kernels[:, y, x], (x, 1 - x, y, 1 - y))[:, None] for x in (0, 1)], 1)
            for y in (0, 1)
        ]
        return F.pixel_shuffle(
            F.conv2d(field[..., 1:-1, 1:-1], torch.cat(rows, 1).flatten(0, 1), stride=2), 2
        )

    def _events(self, shape: torch.Size, random: RandomSource) -> Tensor:
        deviates = random.exponential(_EVENT_KINDS, shape[0] * shape[2] * shape[3])
        ramps = _ramps(deviates, _EVENT_FROM, 1.0).transpose(0, 1)
        sizes = (3 * self.event_sizes.abs()[:, None] @ ramps).view(_EVENT_KINDS, -1, *shape[2:])
        return F.conv2d(sizes.transpose(0, 1), self.event_shapes)

    def _lines(self, count: int, length: int, axis: int, random: RandomSource) -> Tensor:
        deviates = random.normal(count, length)
        ramps = deviates.sign() * _ramps(deviates.abs(), _LINE_FROM, 0.6)
        return (ramps.movedim(0, 2) @ (2 * self.line_sizes[axis].abs())).mT

    def extras(self) -> Tensor:
        """The size of the parts. Penalised, it leaves out those that the noise does not have."""
        events = self.event_shapes.abs().sum((0, 2, 3)) @ self.event_sizes.abs().sum(1)
        return 0.3 * (events + self.shared.abs().sum() + self.mosaic.abs().sum())

    @torch.no_grad()
    def draws_sources(self) -> bool:
        """Whether its events are as broad as faint stars or spots, which blocks also hold."""
        shapes = self.event_shapes.mean(0)
        total, core = shapes.sum((1, 2)), 4 * F.avg_pool2d(shapes, 2, 1).amax((1, 2))
        height = 3 * self.event_sizes.abs().sum(1) * shapes.amax((1, 2))
        return bool(((height > _VISIBLE) & (core < SHARP * total)).any())

    def forward(self, fields: Tensor, level: Tensor, random: RandomSource) -> Tensor:
        """`fields` are the start, its Gaussian form and their white source, with a margin."""
        count, samples, height, width = level.shape
        added = self._events(fields.shape, random)
        added = added + self._lines(count, height, 0, random)[..., None]
        added = added + self._lines(count, width, 1, random)[..., None, :]
        filtered = self._filtered(fields) + self._by_place_in_mosaic(fields[:, 2 * samples :])
        return filtered + added * torch.exp(self.by_level * level)


@dataclass
class NoiseGAN(Sampler):
    """Draws a noise field of any size, conditioned on the level through its sigma."""

    start: MomentMatched
    refiner: Refiner | None  # none where it could not improve on the start
    sigma_range: NDArray
    offset: NDArray  # with `gain`, puts the mean and variance right
    gain: NDArray

    @property
    def description(self) -> str:
        if self.refiner is not None:
            return "a GAN's generator"
        return "random noise of the measured spectrum and histogram, without the GAN's generator"

    def on(self, device: torch.device) -> Draw:
        if self.refiner is None:
            return self.start.on(device)
        refiner = deepcopy(self.refiner).requires_grad_(False).to(device)
        generate = Generator(self.start, refiner, self.sigma_range, device)
        offset, gain = uploaded(self.offset, device), uploaded(self.gain, device)

        def draw(sigma: Tensor, random: RandomSource) -> Tensor:
            # A mosaic starts anywhere, so that the denoiser also suits images that were cropped.
            corners, (height, width) = random.below(2, 2, len(sigma)), sigma.shape[2:]
            wider = shifted(sigma, -corners, height // 2 * 2 + 2, width // 2 * 2 + 2)
            return (shifted(generate(wider, random), corners, height, width) - offset) * gain

        return draw


class Generator:
    """The start through the refiner, for even sides, with a mosaic where the image has it."""

    def __init__(
        self, start: MomentMatched, refiner: Refiner, sigma_range: NDArray, device: torch.device
    ) -> None:
        self.start, self.refiner = start.on(device), refiner
        self._least, self._most = uploaded(sigma_range, device)

    def __call__(self, sigma: Tensor, random: RandomSource) -> Tensor:
        # Held to the levels that had pure blocks, since the GAN knows nothing of others.
        level = torch.log(sigma.clamp(self._least, self._most) / self.start.typical_sigma)
        sigma = F.pad(sigma, (_MARGIN,) * 4, mode="replicate")
        white = random.normal(*sigma.shape)
        gaussian = self.start.coloured(white)
        fields = torch.cat([self.start.bent(gaussian, sigma), gaussian, white], 1)
        return self.refiner(fields, level, random)
