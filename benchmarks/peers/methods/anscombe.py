"""The generalised Anscombe transform, fitted to one noisy channel."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dctn

BLOCK = 8


class Anscombe(NamedTuple):
    """For noise of variance gain × (signal − zero); `zero` takes in offset and read noise."""

    gain: float
    zero: float

    def forward(self, image: np.ndarray) -> np.ndarray:
        return 2 * np.sqrt(np.maximum((image - self.zero) / self.gain + 3 / 8, 0))

    def inverse(self, denoised: np.ndarray) -> np.ndarray:
        """The closed form of the exact unbiased inverse (Mäkitalo and Foi, 2013)."""
        root = np.sqrt(3 / 2)
        d = np.maximum(denoised, root)
        counts = d**2 / 4 + root / (4 * d) - 11 / (8 * d**2) + 5 * root / (8 * d**3) - 1 / 8
        return counts * self.gain + self.zero


def blocks_of(image: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(image, (BLOCK, BLOCK))
    return windows[:: BLOCK // 2, :: BLOCK // 2].reshape(-1, BLOCK, BLOCK)


def _levels_and_variances(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of unsaturated blocks. The variance is read at high frequencies, where signal is scarce."""
    blocks = blocks_of(image)
    blocks = blocks[blocks.max(axis=(1, 2)) < image.max()]
    high = np.add.outer(range(BLOCK), range(BLOCK)) >= BLOCK - 2
    power = dctn(blocks, axes=(1, 2), norm="ortho")[:, high] ** 2
    return blocks.mean(axis=(1, 2)), power.mean(axis=1)


def fit(image: np.ndarray) -> Anscombe:
    """Reweighted least squares on means: a median reads sparse photons as no noise at all."""
    level, variance = _levels_and_variances(image.astype(float))
    darkest, typical = np.percentile(level, 1), np.median(variance)
    # Dead pixels and columns make blocks both dark and rough, which would tilt the line.
    level, variance = level[level >= darkest] - darkest, variance[level >= darkest]
    expected = np.full_like(variance, typical)
    keep = variance <= np.percentile(variance, 95)
    for _ in range(20):
        gain, floor = np.polyfit(level[keep], variance[keep], 1, w=1 / expected[keep])
        if gain * np.ptp(level) < 1e-3 * typical:  # no shot noise: the transform becomes linear
            gain, floor = 1e-3 * typical / np.ptp(level), variance[keep].mean()
        floor = max(floor, 0.01 * typical)
        expected = floor + gain * level
        keep = variance < 4 * expected  # drops edges, stars and hot pixels
    return Anscombe(gain, darkest - floor / gain)
