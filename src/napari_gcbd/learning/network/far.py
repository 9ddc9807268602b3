"""What the denoiser can be told of noise that is correlated beyond a block of 16 pixels."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft, ndimage
from torch import Tensor

RINGS = 3  # octaves of frequency, with periods from 16 to 128 pixels
_REACH = 32  # pixels


def _rings(power: NDArray) -> tuple[NDArray, NDArray]:
    """Each frequency's ring, and each ring's median power."""
    cycles = len(power) * np.hypot(*np.meshgrid(*[fft.fftfreq(len(power))] * 2))
    rings = np.rint(cycles).astype(int)
    return rings, ndimage.median(power, rings, np.arange(rings.max() + 1))


def over_its_ring(power: NDArray) -> NDArray:
    """A square FFT spectrum, over its median in all directions."""
    rings, typical = _rings(power)
    return power / (typical[rings] + 1e-12)


class FarNoise(NamedTuple):
    """Each has a row for each crop. Zeros say the same as none at all: that nothing is known."""

    rings: Tensor  # the log power in each octave, over that at periods of 8 to 16 pixels
    kernel: Tensor  # of the filter that passes streaks, bands and waves: (n, 1, 65, 65)

    @staticmethod
    def of(power: NDArray) -> "FarNoise":
        """From a square FFT spectrum P. The filter is 1 − (P's median over directions) / P."""
        side = len(power)
        rings, typical = _rings(power)
        passed = (1 - typical[rings] / (power + 1e-12)).clip(0) * (rings > 0)
        lags = np.arange(-_REACH, _REACH + 1)
        taper = np.cos(np.pi * (lags / min(side, 2 * _REACH + 2)).clip(-0.5, 0.5))
        kernel = fft.ifft2(passed).real[np.ix_(lags % side, lags % side)] * np.outer(taper, taper)
        octaves = side / 11 / 2.0 ** np.arange(RINGS + 1)
        logs = np.interp(octaves, np.arange(1, len(typical)), np.log(typical[1:] + 1e-12))
        parts = (logs[1:] - logs[0])[None] / 2, kernel[None, None]
        return FarNoise(*(torch.tensor(part, dtype=torch.float32) for part in parts))

    def to(self, device: torch.device) -> "FarNoise":
        return FarNoise(*(part.to(device) for part in self))

    def part_of(self, images: Tensor) -> Tensor:
        """Of (planes · n, samples, height, width), with zeros beyond the edges."""
        height, width = images.shape[2:]
        size = [fft.next_fast_len(max(n, _REACH + 1) + _REACH, True) for n in (height, width)]
        spectra = torch.fft.rfft2(images, size).unflatten(0, (-1, len(self.kernel)))
        passed = torch.fft.irfft2(spectra * torch.fft.rfft2(self.kernel, size), size).flatten(0, 1)
        return passed[..., _REACH : _REACH + height, _REACH : _REACH + width]
