"""The tails of noise blocks, in single pixels and in shapes that a detector makes."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from napari_gcbd.arrays.sliding import sliding

_HEAVY = 6.0  # twice a Gaussian's kurtosis. Photons and single hot pixels give less


def kurtoses(blocks: NDArray) -> NDArray:
    """Of pixels; and of 2×2 clusters, columns and rows less those beside, which cancels signal."""
    clusters = sliding(np.add, blocks, (2, 2))[..., ::2]
    wide = (np.diff(sums, 2) for sums in (clusters, blocks.sum(2), blocks.sum(3)))
    return np.array([stats.kurtosis(c, axis=None, fisher=False) for c in (blocks, *wide)])


def has_wide_outliers(blocks: NDArray) -> bool:
    """Sharp clusters or lines. Outliers of one pixel show in those sums too, but far less."""
    pixels, *wide = kurtoses(blocks)
    return bool(max(wide) > max(_HEAVY, pixels / 2))
