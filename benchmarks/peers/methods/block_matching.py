"""BM3D. Its package is licensed for non-commercial use, so it serves this benchmark only."""

import os

import bm3d
import numpy as np
from skimage.restoration import estimate_sigma

from . import anscombe, spectrum
from .scaling import unit_range

PROFILE = bm3d.BM3DProfile()
PROFILE.num_threads = int(os.environ.get("OMP_NUM_THREADS", 1))
# Colour BM3D's opponent space, made orthonormal so that unit noise stays unit noise.
OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])


def estimated_sigma(noisy: np.ndarray) -> np.ndarray:
    offset, span = unit_range(noisy)
    image, colour = (noisy.astype(float) - offset) / span, noisy.ndim == 3
    sigma = estimate_sigma(image, channel_axis=-1 if colour else None)
    return (bm3d.bm3d_rgb if colour else bm3d.bm3d)(image, sigma, PROFILE) * span + offset


def _filter_stable(stable: np.ndarray, clipped: np.ndarray) -> np.ndarray:
    """Sigma is 1 if the noise is white. If it is correlated, 1 would leave most of it in place."""
    offset, span = unit_range(stable[..., 0])
    image = (stable - offset) / span
    variances = [spectrum.block_variances(c, clipped) for c in np.moveaxis(image, -1, 0)]
    if spectrum.is_white(variances[0]):
        noise = 1 / span
    else:
        noise = np.dstack([spectrum.to_psd(v, image.shape[:2]) for v in variances]).squeeze()
    return bm3d.bm3d(image, noise, PROFILE).reshape(stable.shape) * span + offset


def stabilised(noisy: np.ndarray) -> np.ndarray:
    image = np.atleast_3d(noisy.astype(float))
    fits = [anscombe.fit(channel) for channel in np.moveaxis(image, -1, 0)]
    stable = np.dstack([fit.forward(image[..., i]) for i, fit in enumerate(fits)])
    clipped = ((image == image.min()) | (image == image.max())).any(axis=-1)
    rotation = OPPONENT if noisy.ndim == 3 else np.eye(1)
    result = _filter_stable(stable @ rotation.T, clipped) @ rotation
    channels = [fit.inverse(result[..., i]) for i, fit in enumerate(fits)]
    return np.dstack(channels).reshape(noisy.shape)
