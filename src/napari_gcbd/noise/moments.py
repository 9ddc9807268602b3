"""The moment-matched start of the GAN: a filter for the spectrum, a quantile map for the tails."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage, special

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.blockset import BlockSet
from napari_gcbd.blocks.profile import from_opponent

_GRID = 64
_DOUBLINGS = 6
_KNOTS = np.linspace(-4.5, 4.5, 181)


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
    rng, weight, tables = np.random.default_rng(0), special.softmax(-(_KNOTS**2) / 2), []
    for _ in range(_DOUBLINGS + 1):
        table = np.quantile(values, special.ndtr(_KNOTS))
        table -= table @ weight
        tables.append(table / np.sqrt(table**2 @ weight + 1e-12))
        values = rng.choice(values, (2, 100_000)).sum(0)
    return np.array(tables)


class MomentMatched:
    """Gaussian noise with the blocks' spectrum, bent to their distribution."""

    def __init__(self, power: NDArray, typical_sigma: NDArray, tables: NDArray) -> None:
        self.power, self.typical_sigma, self.tables = power, typical_sigma, tables
        self._filters: dict[tuple[int, int], NDArray] = {}

    @staticmethod
    def fit(blocks: BlockSet) -> "MomentMatched":
        examples, level = blocks.examples
        return MomentMatched(
            fourier_power(blocks.profile.spectrum),
            np.median(blocks.profile.sigma(level), axis=0)[:, None, None],
            np.stack([_quantile_tables(s.ravel()) for s in examples.swapaxes(0, 1)]),
        )

    @staticmethod
    def gaussian(spectrum: NDArray) -> "MomentMatched":
        """All that can be said of a noise of which only the spectrum is known."""
        unbent = np.tile(_KNOTS, (len(spectrum), _DOUBLINGS + 1, 1))
        return MomentMatched(fourier_power(spectrum), np.ones((len(spectrum), 1, 1)), unbent)

    def _filter(self, height: int, width: int) -> NDArray:
        if (height, width) not in self._filters:
            half = _GRID // 2 + 1
            power = _resample(self.power[:, :half, :half], np.arange(half) / _GRID, height, width)
            amplitude = np.sqrt(power / power.mean())[..., : width // 2 + 1]
            self._filters[height, width] = amplitude.astype(np.float32)
        return self._filters[height, width]

    def draw(self, sigma: NDArray, rng: Generator) -> NDArray:
        return self.bent(self.coloured(rng.standard_normal(sigma.shape, np.float32)), sigma)

    def coloured(self, white: NDArray) -> NDArray:
        size = white.shape[-2:]
        return from_opponent(fft.irfft2(fft.rfft2(white) * self._filter(*size), size))

    def bent(self, gaussian: NDArray, sigma: NDArray) -> NDArray:
        doublings = 2 * np.log2(sigma / self.typical_sigma).clip(0, _DOUBLINGS / 2)
        knot = (gaussian - _KNOTS[0]) / (_KNOTS[1] - _KNOTS[0])
        bent = [
            ndimage.map_coordinates(tables, (doublings[:, s], knot[:, s]), order=1, mode="nearest")
            for s, tables in enumerate(self.tables)
        ]
        return np.stack(bent, axis=1, dtype=np.float32)
