"""The moment-matched start of the GAN: a filter for the spectrum, a quantile map for the tails."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import fft, special
from torch import Tensor

from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.learning.devices import uploaded
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.signal import bands

_GRID = 64  # frequencies along each axis: a training crop's
DOUBLINGS = 6  # of the variance, by which any shot noise is nearly Gaussian
KNOTS = np.linspace(-4.5, 4.5, 181)  # in sigmas; beyond them lies one pixel in 150,000


def _resample(power: NDArray, known: NDArray, height: int, width: int) -> NDArray:
    """Power given at the frequencies `known` along each axis, on an FFT grid of any size."""
    rows, columns = (
        np.stack([np.interp(np.abs(fft.fftfreq(n)), known, unit) for unit in np.eye(len(known))], 1)
        for n in (height, width)
    )
    return rows @ power @ columns.T


def fourier_power(spectrum: NDArray) -> NDArray:
    """A field's FFT power whose 16×16 blocks have this DCT power (Richardson-Lucy).

    A block is too short to resolve narrow lines, such as banding, so they come out blurred.
    """
    response = bands.fourier_response(_GRID)
    power = _resample(spectrum, np.arange(bands.SIZE) / (2 * bands.SIZE), _GRID, _GRID)
    for _ in range(12):
        ratio = spectrum / bands.block_power(power)
        power *= response.T @ ratio @ response / np.outer(*[response.sum(0)] * 2)
    return power


def _quantile_tables(values: NDArray) -> NDArray:
    """Maps from a Gaussian to the distribution of these values, and of sums of 2, 4, 8... of them.

    Shot noise with twice the variance is the sum of two draws, so these describe brighter levels.
    """
    rng, weight, tables = np.random.default_rng(0), special.softmax(-(KNOTS**2) / 2), []
    for _ in range(DOUBLINGS + 1):
        # For this many quantiles, sorting first is quicker than numpy's partition.
        table = np.quantile(np.sort(values), special.ndtr(KNOTS))
        table -= table @ weight
        tables.append(table / np.sqrt(table**2 @ weight + 1e-12))
        values = rng.choice(values, (2, 100_000)).sum(0)
    return np.array(tables)


@dataclass(frozen=True)
class MomentMatched(Sampler):
    """Gaussian noise with the blocks' spectrum, bent to their distribution."""

    power: NDArray
    typical_sigma: NDArray
    tables: NDArray

    @staticmethod
    def fit(blocks: BlockSet) -> "MomentMatched":
        examples, level = blocks.examples
        return MomentMatched(
            fourier_power(blocks.profile.spectrum),
            np.median(blocks.profile.sigma(level), axis=0)[:, None, None],
            np.stack([_quantile_tables(s.ravel()) for s in examples.swapaxes(0, 1)]),
        )

    def on(self, device: torch.device) -> "MomentDraw":
        return MomentDraw(self, device)


class MomentDraw:
    def __init__(self, model: MomentMatched, device: torch.device) -> None:
        self.typical_sigma = uploaded(model.typical_sigma, device)
        self._power, self._tables = model.power, uploaded(model.tables[:, None], device)
        self._from_opponent = uploaded(bands.opponent_basis(len(model.power)).T, device)
        self._filters: dict[tuple[int, int], Tensor] = {}

    def _filter(self, height: int, width: int) -> Tensor:
        if (height, width) not in self._filters:
            half = _GRID // 2 + 1
            power = _resample(self._power[:, :half, :half], np.arange(half) / _GRID, height, width)
            amplitude = np.sqrt(power / power.mean())[..., : width // 2 + 1]
            self._filters[height, width] = uploaded(amplitude, self._tables.device)
        return self._filters[height, width]

    def __call__(self, sigma: Tensor, random: RandomSource) -> Tensor:
        return self.bent(self.coloured(random.normal(*sigma.shape)), sigma)

    def coloured(self, white: Tensor) -> Tensor:
        height, width = white.shape[2:]
        spectrum = torch.fft.rfft2(white) * self._filter(height, width)
        opponent = torch.fft.irfft2(spectrum, (height, width))
        return (self._from_opponent[:, :, None, None] * opponent[:, None]).sum(2)

    def bent(self, gaussian: Tensor, sigma: Tensor) -> Tensor:
        """Each sample's tables are an image, of the Gaussian across and the variance down."""
        doublings = 2 * torch.log2(sigma / self.typical_sigma)
        places = torch.stack([gaussian / KNOTS[-1], 2 * doublings / DOUBLINGS - 1], dim=-1)
        grid = places.clamp_(-1, 1).transpose(0, 1).flatten(1, 2)
        bent = F.grid_sample(self._tables, grid, align_corners=True)[:, 0]
        return bent.unflatten(1, (len(gaussian), -1)).transpose(0, 1).contiguous()
