"""Cosmic rays, hot pixels and satellites: what one frame shows and the others do not.

Each frame is compared with the frames' median on its own pixels, before resampling has blurred
anything, as in Fruchter and Hook (PASP 114, 144, 2002). A change that is neither sharp nor a
straight line has come through the optics, like a molecule that blinks, and stays.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.combining.places import patches

FEWEST_FRAMES = 5
SHORTEST_TRAIL = 32  # pixels
_SIGMAS = 6.0
_PHOTONS, _PHOTON_HEIGHTS = 0.995, 5.0  # lone pixels as common as this quantile are photons
_SEEING = 2.0  # times its height in the median, by which a star's core may change
_SHARP = 0.2  # of a peak, in its lowest neighbour. Stars two pixels wide have more
_TRAIL_WIDTH, _TRAIL_SIGMAS, _SLENDER = 1.5, 3.5, 8.0
_AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)


def consensus(stack: NDArray) -> tuple[NDArray, NDArray]:
    """Of registered frames, which this sorts: the median, and the noise over its usual strength.

    The noise grows with the level, and with whatever else makes several frames differ.
    """
    stack.sort(axis=0)  # NaN comes last
    count = np.count_nonzero(np.isfinite(stack), axis=0)

    def ranked(rank: NDArray) -> NDArray:
        return np.take_along_axis(stack, rank.clip(0)[None], 0)[0]

    median = (ranked((count - 1) // 2) + ranked(count // 2)) / 2
    spread = np.nan_to_num(ranked(count - 2 - count // 8) - median).clip(0)
    spread = ndimage.uniform_filter(spread, 5)
    usual = max(np.median(spread), spread.mean() / 4)
    median = np.where(count == 2, stack[0] + usual, median)  # on the rim: a ray is the higher
    return median, np.maximum(spread / (usual or 1), 1)


def outliers(values: NDArray, median: NDArray, noise: NDArray) -> NDArray:
    """`noise` is each pixel's σ, or a photon's height where that is more."""
    known = np.isfinite(values - median)
    if not known.any():
        return known
    excess = np.where(known, values - median, 0)
    excess = np.where(known, (excess - np.median(excess[known][::7])) / noise, 0)
    median = np.nan_to_num(median)
    low, high = ndimage.minimum_filter(median, 5), ndimage.maximum_filter(median, 5)
    own = np.where(known, excess + (median - low) / noise, np.nan)
    return _rays(excess, own, _SEEING * (high - low) / noise) | _trails(excess, known)


def _rays(excess: NDArray, own: NDArray, allowed: NDArray) -> NDArray:
    """`own` is the frame above its background: a core that narrows leaves a sharp excess."""
    highest = ndimage.maximum_filter(excess, footprint=_AROUND)
    lone = np.where(excess > 3 * highest, excess, 0)
    tail = max(_SIGMAS, _PHOTON_HEIGHTS * np.quantile(lone[np.isfinite(own)], _PHOTONS))
    peaks = (excess >= highest) & (excess > np.maximum(tail, allowed))
    y, x = np.nonzero(peaks)
    near, beside = (patches(image, x + 1j * y, 1)[0].reshape(-1, 9) for image in (excess, own))
    is_sharp = np.fmin.reduce(beside[:, 1::2], 1) + 1 < _SHARP * own[y, x]
    # An EMCCD's noise gives a molecule a ragged top, but most pixels round that are still lit.
    is_thin = np.sort(np.nan_to_num(near), 1)[:, 3] < _SHARP * excess[y, x]
    peaks[y, x] = is_sharp & is_thin
    labels, _ = ndimage.label(excess > np.maximum(tail / 2, allowed), np.ones((3, 3)))
    return np.isin(labels, labels[peaks])


def _trails(excess: NDArray, known: NDArray) -> NDArray:
    smooth = ndimage.gaussian_filter(excess.clip(-_SIGMAS, _SIGMAS), _TRAIL_WIDTH)
    white = 1 / (2 * np.sqrt(np.pi) * _TRAIL_WIDTH)
    sigma = max(1.48 * np.median(abs(smooth[known][::7])), white)
    labels, _ = ndimage.label(smooth > _TRAIL_SIGMAS * sigma)
    found = np.zeros(excess.shape, bool)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if np.hypot(*labels[box].shape) >= SHORTEST_TRAIL:
            across, along = np.linalg.eigvalsh(np.cov(np.nonzero(labels[box] == label)))
            if along > _SLENDER**2 * across:
                found[box] |= labels[box] == label
    return ndimage.maximum_filter(found, 3) if found.any() else found
