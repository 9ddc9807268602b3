"""The tails of noise blocks, in single pixels and in shapes that a detector makes."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from napari_gcbd.arrays.sliding import sliding
from napari_gcbd.blocks.events import hold_sources

_HEAVY = 6.0  # twice a Gaussian's kurtosis. Photons and single hot pixels give less


def kurtoses(blocks: NDArray) -> NDArray:
    """Of pixels; and of 2×2 clusters, columns and rows less those beside, which cancels signal."""
    clusters = sliding(np.add, blocks, (2, 2))[..., ::2]
    wide = (np.diff(sums, 2) for sums in (clusters, blocks.sum(2), blocks.sum(3)))
    return np.array([stats.kurtosis(c, axis=None, fisher=False) for c in (blocks, *wide)])


def frequencies_of_faults(blocks: NDArray) -> NDArray:
    """The DCT coefficients that hot clusters or far-out lines fill. They are too sharp for signal.

    Outliers of one pixel, and stars, show in the sums too, but less than in the pixels.
    """
    pixels, clusters, columns, rows = kurtoses(blocks)
    has_clusters = clusters > max(_HEAVY, pixels / 2) and not hold_sources(blocks)
    filled = np.full(blocks.shape[-2:], has_clusters)
    filled[0] |= columns > max(_HEAVY, pixels)
    filled[:, 0] |= rows > max(_HEAVY, pixels)
    return filled
