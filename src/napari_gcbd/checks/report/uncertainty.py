"""How sure each pixel of the result is, from how much noise the denoiser lets through.

For a denoiser that gives the posterior mean, the posterior covariance is J·Σ: its Jacobian times
the noise's covariance (Tweedie's formula). So for a draw n of the noise, n·(Jn) estimates the
squared error, with the detail that was lost as well as the noise that was kept.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.report.trial import Trial

_DRAWS = 4
_DETAILED = 0.02  # the share of the noise that is kept, from where an area is not flat


def standard_error(trial: Trial, rng: Generator) -> NDArray:
    """Of each pixel of the result; NaN where the denoiser only copies.

    n·(Jn) needs a wide average to settle. (Jn)² is the noise that is kept: it follows fine
    structure, where about as much again is lost in detail.
    """
    sigma, good = trial.sigma(trial.result), trial.good[:, None]
    whole, kept = np.zeros((2, *sigma.shape))
    for _ in range(_DRAWS):
        noise = sigma * trial.unit_noise(trial.result, rng) * good
        passed = trial.response(noise) * good
        whole += noise * passed / _DRAWS
        kept += passed**2 / _DRAWS

    def local(values: NDArray, width: float) -> NDArray:
        total, weight = (
            ndimage.gaussian_filter(v, width, axes=(2, 3)) for v in (values, 1.0 * good)
        )
        return total / np.maximum(weight, 1e-9)

    kept = local(kept, 1.5)
    lost = kept * np.minimum(1, kept / sigma**2 / _DETAILED)
    variance = np.maximum(local(whole, 2), kept + lost)
    return np.where(good, np.sqrt(variance), np.nan)
