"""How large the result's errors are, from how much noise the denoiser lets through.

For a denoiser that gives the posterior mean, the posterior covariance is J·Σ: its Jacobian times
the noise's covariance (Tweedie's formula). So for a draw n of the noise, n·(Jn) estimates the
squared error, with the detail that was lost as well as the noise that was kept. Unlike Stein's
estimate, it is no small difference of large terms, so a sigma that is a little wrong does no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.figures import Figure
from napari_gcbd.evidence.trial import Simulated, Trial
from napari_gcbd.progress import Monitor

QUESTION = "How much better is it?"
_DRAWS = 4
_DETAILED = 0.02  # the share of the noise that is kept, from where an area is not flat
_FEWEST_PIXELS = 32**2
_WORTHWHILE, _HARMFUL = 0.5, -0.5  # dB


def check_gain(
    windows: Sequence[Simulated], surplus: float, monitor: Monitor
) -> "GainCheck | Remark":
    """`surplus` is scene that the residual plainly holds, as a share of the noise's energy."""
    if sum(np.count_nonzero(w.trial.good) for w in windows) < _FEWEST_PIXELS:
        return Remark(QUESTION, Outcome.UNTESTED, "The image is too small to estimate the gain.")
    noise = error = 0.0
    for window in windows:
        monitor.check()
        drawn, passed = window.noise, window.passed
        noise += np.sum(drawn**2)
        error += max(np.sum(drawn * passed), np.sum(passed**2))
    return GainCheck(float(-10 * np.log10(error / (noise + 1e-300) + surplus + 1e-6)))


@dataclass(frozen=True)
class GainCheck:
    decibels: float
    question = QUESTION

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(-self.decibels, (-_WORTHWHILE, -_HARMFUL))

    @property
    def sentence(self) -> str:
        if self.outcome == Outcome.FAILED:
            return f"The result is about {-self.decibels:.0f} dB worse than the input."
        if self.outcome == Outcome.DOUBTFUL:
            return "The result is hardly better than the input."
        return (
            f"The gain is about {self.decibels:.0f} dB: errors are "
            f"{10 ** (self.decibels / 20):.1f} times smaller."
        )

    def figures(self) -> list[Figure]:
        return []


def standard_error(trial: Trial, rng: Generator) -> NDArray:
    """Of each pixel of the result; NaN where the denoiser only copies.

    n·(Jn) needs a wide average to settle. (Jn)² is the noise that is kept: it follows fine
    structure, where about as much again is lost in detail.
    """
    sigma = trial.sigma(trial.result)
    whole, kept = np.zeros((2, *sigma.shape))
    for _ in range(_DRAWS):
        noise = sigma * trial.unit_noise(rng)
        passed = trial.response(noise)
        whole += noise * passed / _DRAWS
        kept += passed**2 / _DRAWS

    def local(values: NDArray, width: float) -> NDArray:
        weight = ndimage.gaussian_filter(1.0 * trial.good, width)
        return ndimage.gaussian_filter(values, (0, width, width)) / np.maximum(weight, 1e-9)

    kept = local(kept, 1.5)
    lost = kept * np.minimum(1, kept / sigma**2 / _DETAILED)
    variance = np.maximum(local(whole, 2), kept + lost)
    return np.where(trial.good, np.sqrt(variance), np.nan)
