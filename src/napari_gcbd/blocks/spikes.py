"""Noise that is mostly spikes, between which even a very faint signal shows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks.blockset import BlockSet

_SPIKY = (4.5, 6.5)  # kurtosis: 3 for Gaussian noise, 6 for Laplace's, 16 for the paper's mixture


def spikiness(blocks: NDArray) -> float:
    """From 0 to 1. Only downward spikes count: photons in the dark make upward ones."""
    squares = np.minimum(blocks, 0).astype(np.float64) ** 2
    below = (blocks < 0).sum((1, 2))
    kurtosis = below * (squares**2).sum((1, 2)) / (squares.sum((1, 2)) ** 2 + 1e-30)
    return float(np.interp(np.median(kurtosis), _SPIKY, (0, 1)))


def floor(blocks: NDArray) -> NDArray:
    """Each block's log energy without its spikes."""
    return 4 * np.log(np.sqrt(np.abs(np.diff(blocks))).mean((1, 2)) + 1e-6)


def levelled(blocks: BlockSet) -> BlockSet:
    """Less the signal that a median finds under the spikes. A linear filter would smear them."""
    if not blocks.pure.any() or not (share := spikiness(blocks.noise[blocks.pure].mean(1))):
        return blocks
    signal = ndimage.median_filter(blocks.noise, 5, axes=(2, 3))
    noise = blocks.noise - share * ndimage.gaussian_filter(signal, 1.5, axes=(2, 3))
    return replace(blocks, noise=noise - noise.mean((2, 3), keepdims=True))
