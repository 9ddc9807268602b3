"""scikit-image's denoisers under `calibrate_denoiser`, as in its J-invariance tutorial."""

import numpy as np
from skimage import restoration


def _calibrated(noisy: np.ndarray, denoiser, **grid) -> np.ndarray:
    """Works in units of the estimated sigma, so that one grid suits every image."""
    axis = -1 if noisy.ndim == 3 else None
    sigma = np.mean(restoration.estimate_sigma(noisy.astype(float), channel_axis=axis))
    image = noisy.astype(float) / sigma
    best = restoration.calibrate_denoiser(image, denoiser, {**grid, "channel_axis": [axis]})
    return best(image) * sigma


def non_local_means(noisy: np.ndarray) -> np.ndarray:
    return _calibrated(
        noisy,
        restoration.denoise_nl_means,
        h=[0.4, 0.6, 0.9, 1.3, 2, 3, 4.5],
        sigma=[0, 1],
        patch_size=[5],
        patch_distance=[6],
    )


def total_variation(noisy: np.ndarray) -> np.ndarray:
    return _calibrated(noisy, restoration.denoise_tv_chambolle, weight=np.geomspace(0.125, 16, 15))
