"""How much noise each detection filter lets through: s² = Σ P(f) |H(f)|² over frequencies f."""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays import bands
from napari_gcbd.keeping.filters import LEVELS

SURROUND = 9  # cells. The side of the box whose mean is a source's background
_SIDE = 128
_FREQUENCIES = np.fft.fftfreq(_SIDE)


def spreads_of(spectrum: NDArray, device: torch.device) -> Tensor:
    """(levels, samples, 1, 1), for noise of sigma 1 with a profile's spectrum."""
    spreads = _spreads(spectrum.astype(np.float64).tobytes())[..., None, None]
    return torch.tensor(spreads, dtype=torch.float32).to(device)


@lru_cache(16)
def _spreads(spectrum: bytes) -> NDArray:
    power = _fourier_power(np.frombuffer(spectrum).reshape(-1, bands.SIZE, bands.SIZE))
    sources = [_cells(k) * _blur(k) * (1 - _box(k)) for k in range(LEVELS)]
    return np.sqrt(np.einsum("syx,kyx->ks", power, np.square(sources))) / _SIDE


def _fourier_power(spectrum: NDArray) -> NDArray:
    """Of each sample. What the lowest band has over the next is banding, at frequency zero."""
    own = np.einsum("os,oyx->syx", bands.opponent_basis(len(spectrum)) ** 2, spectrum)
    index = np.rint(2 * bands.SIZE * np.abs(_FREQUENCIES)).clip(max=bands.SIZE - 1).astype(int)
    power, lowest = own[:, index][:, :, index], index == 0
    for view in (power, power.swapaxes(1, 2)):
        banding = (view[:, :1] - view[:, index == 1][:, :1]).clip(0)
        view[:, lowest] -= banding
        view[:, :1] += lowest.sum() * banding
    return power


def _separable(response: NDArray) -> NDArray:
    return np.outer(response, response)


def _blur(level: int) -> NDArray:
    return _separable(np.cos(np.pi * _FREQUENCIES * 2**level) ** 2)


def _cells(level: int) -> NDArray:
    halvings = np.cos(np.pi * _FREQUENCIES * 2 ** np.arange(level)[:, None]) ** 3
    return _separable(halvings.prod(0))


def _box(level: int) -> NDArray:
    offsets = (np.arange(SURROUND) - SURROUND // 2)[:, None] * 2**level
    return _separable(np.cos(2 * np.pi * _FREQUENCIES * offsets).mean(0))
