"""A blind estimate of the noise's power spectrum, which BM3D takes in place of a sigma."""

import numpy as np
from scipy.fft import dctn
from scipy.ndimage import map_coordinates

from .anscombe import BLOCK, blocks_of

ORDER = np.add.outer(range(BLOCK), range(BLOCK))


def block_variances(image: np.ndarray, clipped: np.ndarray) -> np.ndarray:
    """The noise's variance in each DCT coefficient, from the flattest fifth of the blocks."""
    blocks = blocks_of(image)[blocks_of(clipped).mean(axis=(1, 2)) < 0.1]
    power = dctn(blocks, axes=(1, 2), norm="ortho") ** 2
    low = (ORDER > 0) & (ORDER <= 4)
    texture = power[:, low].sum(axis=1)
    variances = np.zeros((BLOCK, BLOCK))
    for u, v in np.argwhere(ORDER > 0):
        # Choosing blocks by the coefficient being measured would bias it low.
        others = texture - low[u, v] * power[:, u, v]
        variances[u, v] = power[others <= np.percentile(others, 20), u, v].mean()
    variances[0, 0] = variances[ORDER == 1].mean()
    return variances


def is_white(variances: np.ndarray) -> bool:
    """Leaves out the lowest frequencies, where the signal leaks in."""
    upper = variances[ORDER >= 4]
    return upper.max() < 3 * upper.min()


def to_psd(variances: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """In BM3D's convention: the variance of the unnormalised FFT."""
    where = np.meshgrid(*(2 * BLOCK * abs(np.fft.fftfreq(n)) for n in shape), indexing="ij")
    return map_coordinates(variances, where, order=1, mode="nearest") * np.prod(shape)
