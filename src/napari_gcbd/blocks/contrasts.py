"""The tails of noise blocks, in single pixels and in shapes that a detector makes."""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.signal.sliding import sliding

_HEAVY = 6.0  # twice a Gaussian's kurtosis


def standard_moment(values: NDArray, order: int) -> float:
    """3 is the skew, and 4 the kurtosis. `scipy.stats` would add a second to every start."""
    centred = values.astype(np.float64) - values.mean()
    squares = centred**2  # numpy's higher powers are far slower
    moment = np.mean(squares * centred ** (order - 2))
    return float(moment / (squares.mean() ** (order / 2) or np.nan))


def kurtoses(blocks: NDArray) -> NDArray:
    """Of pixels; and of 2×2 clusters, columns and rows less those beside, which cancels signal."""
    clusters = sliding(np.add, blocks, (2, 2))[..., ::2]
    wide = (np.diff(sums, 2) for sums in (clusters, blocks.sum(2), blocks.sum(3)))
    return np.array([standard_moment(c, 4) for c in (blocks, *wide)])


def frequencies_of_lines(blocks: NDArray) -> NDArray:
    """The DCT coefficients that far-out columns or rows fill. They are too sharp for signal.

    Outliers of one pixel, and stars, show in the lines' sums too, but less than in the pixels.
    """
    pixels, _, columns, rows = kurtoses(blocks)
    filled = np.zeros(blocks.shape[-2:], bool)
    filled[0] |= columns > max(_HEAVY, pixels)
    filled[:, 0] |= rows > max(_HEAVY, pixels)
    return filled
