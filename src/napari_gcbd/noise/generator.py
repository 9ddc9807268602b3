"""The default GAN's generator: the moment-matched answer, and the parts that moments miss.

    noise = K(y mod 2, x mod 2) ∗ start  +  Σ kernel ∗ events  +  rows  +  columns

Few weights stand for each part, so that a few hundred blocks and steps can set them.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.noise.moments import MomentMatched

_MARGIN = 2  # pixels that the kernels see to each side; a whole period of a mosaic
_SIDE = 2 * _MARGIN + 1
_EVENT_FROM = (3.0, 4.0, 5.0, 6.0, 7.0)  # exponential deviates: one pixel in 20 to one in 1,100
_LINE_FROM = (0.0, 0.8, 1.3, 1.7, 2.1)  # Gaussian deviates
_EVENT_KINDS = 2
_VISIBLE = 1.0  # sigmas, for the largest events
_SHARP = 0.9  # of a detector's event lies in 2×2 pixels; light from the optics spreads further


def _tensor(values: NDArray, like: Tensor) -> Tensor:
    return torch.from_numpy(values.astype(np.float32, copy=False)).to(like.device)


def _ramps(deviates: NDArray, starts: tuple[float, ...], length: float) -> NDArray:
    """Ramps along a new last axis. Weighted, they make a map from one distribution to another."""
    return np.clip((deviates[..., None] - np.array(starts, np.float32)) / length, 0, 1)


class Refiner(nn.Module):
    """It begins with a little of each part, since from the start alone none would grow."""

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.mixing = nn.Parameter(
            torch.cat([share * torch.eye(samples) for share in (0.1, 0.2, 0.5)], 1)
        )
        self.shared = nn.Parameter(torch.zeros(samples, samples, _SIDE, _SIDE))
        self.mosaic = nn.Parameter(torch.zeros(samples, 2, 2, samples, 3, 3))
        self.event_sizes = nn.Parameter(
            torch.tensor([[0.02, 0.02, 0.1, 0.3, 0.3], [0.02, 0.02, 0.02, 0.02, 0.3]])
        )
        shapes = F.pad(torch.rand(samples, _EVENT_KINDS, 2, 2) + 0.3, (2, 1, 2, 1))
        self.event_shapes = nn.Parameter(shapes)
        self.line_sizes = nn.Parameter(torch.full((2, len(_LINE_FROM), samples), 0.05))
        self.by_level = nn.Parameter(torch.zeros(samples, 1, 1))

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

    def _events(self, shape: torch.Size, rng: Generator) -> Tensor:
        deviates = rng.standard_exponential((shape[0], _EVENT_KINDS, *shape[2:]), np.float32)
        where = np.nonzero(deviates > _EVENT_FROM[0])
        ramps = _tensor(_ramps(deviates[where], _EVENT_FROM, 1.0), self.event_sizes)
        index = tuple(torch.from_numpy(i).to(ramps.device) for i in where)
        sizes = 3 * (ramps * self.event_sizes[index[1]].abs()).sum(1)
        return F.conv2d(sizes.new_zeros(deviates.shape).index_put(index, sizes), self.event_shapes)

    def _lines(self, count: int, length: int, axis: int, rng: Generator) -> Tensor:
        deviates = rng.standard_normal((count, length), np.float32)
        ramps = np.sign(deviates)[..., None] * _ramps(np.abs(deviates), _LINE_FROM, 0.6)
        return (_tensor(ramps, self.line_sizes) @ (2 * self.line_sizes[axis].abs())).mT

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
        return bool(((height > _VISIBLE) & (core < _SHARP * total)).any())

    def forward(self, fields: Tensor, level: Tensor, rng: Generator) -> Tensor:
        """`fields` are the start, its Gaussian form and their white source, with a margin."""
        count, samples, height, width = level.shape
        added = self._events(fields.shape, rng)
        added = added + self._lines(count, height, 0, rng)[..., None]
        added = added + self._lines(count, width, 1, rng)[..., None, :]
        filtered = self._filtered(fields) + self._by_place_in_mosaic(fields[:, 2 * samples :])
        return filtered + added * torch.exp(self.by_level * level)


@dataclass
class NoiseGAN:
    """Draws a noise field of any size, conditioned on the level through its sigma."""

    start: MomentMatched
    refiner: Refiner | None  # none where it could not improve on the start
    sigma_range: NDArray
    offset: NDArray  # with `gain`, puts the mean and variance right
    gain: NDArray

    def generate(self, sigma: NDArray, rng: Generator) -> Tensor:
        """For even sides, with a mosaic where the image has it."""
        if self.refiner is None:
            return torch.from_numpy(self.start.draw(sigma, rng))
        # Held to the levels that had pure blocks, since the GAN knows nothing of others.
        level = np.log(sigma.clip(*self.sigma_range) / self.start.typical_sigma)
        sigma = np.pad(sigma, ((0, 0), (0, 0), (_MARGIN,) * 2, (_MARGIN,) * 2), mode="edge")
        white = rng.standard_normal(sigma.shape, np.float32)
        gaussian = self.start.coloured(white)
        fields = np.concatenate([self.start.bent(gaussian, sigma), gaussian, white], 1)
        return self.refiner(*(_tensor(x, self.refiner.mixing) for x in (fields, level)), rng)

    @torch.no_grad()
    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        if self.refiner is None:
            return self.start.draw(sigma, rng)
        # A mosaic starts anywhere, so that the denoiser also suits images that were cropped.
        (top, left), (height, width) = rng.integers(2, size=2), sigma.shape[2:]
        padding = (0, 0), (0, 0), (top, (top + height) % 2), (left, (left + width) % 2)
        noise = self.generate(np.pad(sigma, padding, mode="edge"), rng).cpu().numpy()
        return (noise[..., top : top + height, left : left + width] - self.offset) * self.gain
