"""Was only noise removed? Where the residual has more power than the model's noise would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.figures import Figure, Pictures, picture, rounded
from napari_gcbd.evidence.trial import Simulated

QUESTION = "Was only noise removed?"
LIMITS = (0.02, 0.1)  # for the flagged share of the area, and for the surplus
_SMOOTHING = (0, 1, 2.5)  # pixels: none shows a strong residual, and more a structured one
_AREA = 15
_ALLOWANCE = 1.2**2  # for a curve that is a little low in places
_FEWEST_PIXELS = 32**2


def local_powers(field: NDArray, sigma: NDArray, good: NDArray) -> NDArray:
    """(scales, height, width): the local power of the smoothed field over the local variance."""

    def local(power: NDArray) -> NDArray:
        return ndimage.uniform_filter(power.sum(0) * good, _AREA).clip(0)

    typical = np.median(sigma)
    field, variance = field * good / typical, local((sigma / typical) ** 2)
    smoothed = (ndimage.gaussian_filter(field, (0, w, w), mode="constant") for w in _SMOOTHING)
    enough = good & (ndimage.uniform_filter(1.0 * good, _AREA) > 0.4)
    return np.stack([local(s**2) for s in smoothed]) * enough / np.where(enough, variance, 1)


def excess_map(residual: NDArray, sigma: NDArray, good: NDArray, ceilings: NDArray) -> NDArray:
    """The residual's local strength, where one is the most that noise alone would give."""
    return np.sqrt((local_powers(residual, sigma, good) / ceilings[:, None, None]).max(0))


def check_residual(windows: Sequence[Simulated]) -> "ResidualCheck | Remark":
    by_chance = np.concatenate(
        [local_powers(w.noise, w.sigma, w.trial.good)[:, w.trial.good] for w in windows], axis=1
    )
    by_chance = by_chance[:, (by_chance > 0).all(0)]
    if by_chance.shape[1] < _FEWEST_PIXELS:
        return Remark(QUESTION, Outcome.UNTESTED, "The image is too small to test the residual.")
    # A small sample has no rare peaks, so its spread must stand in for them.
    low, middle, high, rare = np.quantile(by_chance, (0.16, 0.5, 0.84, 0.999), axis=1)
    ceilings = _ALLOWANCE * np.maximum(rare, middle * (high / low) ** 1.6)
    maps = [excess_map(w.trial.residual, w.sigma, w.trial.good, ceilings) for w in windows]
    return ResidualCheck(windows, maps, ceilings)


@dataclass(frozen=True, repr=False)
class ResidualCheck:
    windows: Sequence[Simulated]
    maps: list[NDArray]
    ceilings: NDArray  # of local power, for each scale
    question = QUESTION

    @property
    def flagged_share(self) -> float:
        flagged = sum(np.count_nonzero(excess > 1) for excess in self.maps)
        return flagged / sum(np.count_nonzero(w.trial.good) for w in self.windows)

    @cached_property
    def surplus(self) -> float:
        """Energy beyond the noise's in the flagged areas, as a share of all the noise's."""
        beyond = sum(
            (w.trial.residual**2 - w.sigma**2)[:, excess > 1].sum()
            for w, excess in zip(self.windows, self.maps, strict=True)
        )
        noise = sum((w.sigma**2)[:, w.trial.good].sum() for w in self.windows)
        return max(0.0, float(beyond / noise))

    @property
    def outcome(self) -> Outcome:
        return Outcome.of(max(self.flagged_share, self.surplus), LIMITS)

    @property
    def sentence(self) -> str:
        if self.outcome == Outcome.PASSED:
            share = np.floor(1000 * (1 - self.flagged_share)) / 10
            return f"What was removed looks like noise on {share:g}% of the area."
        surplus = f"{self.surplus:.0%} of" if self.surplus < 2 else f"{rounded(self.surplus)} times"
        return (
            f"More than noise was removed on {self.flagged_share:.1%} of the area, with "
            f"{surplus} the noise's energy."
        )

    def figures(self) -> list[Figure]:
        """The window with the most flagged, or else the one with the most in it."""
        window, excess = max(
            zip(self.windows, self.maps, strict=True),
            key=lambda pair: (np.mean(pair[1] > 1).round(2), np.std(pair[0].trial.result)),
        )
        trial = window.trial
        low, high = np.nanquantile(trial.values, (0.005, 0.995))
        reach = 3 * float(np.sqrt(np.mean(window.sigma**2)))
        limits = low, max(high, low + reach)
        images = {
            "Input": picture(trial.values, limits),
            "Result": picture(trial.values - trial.residual, limits),
            "Residual: input less result": picture(trial.residual, (-reach, reach)),
            "Its strength; pink is past noise": picture(excess[None], (0, 1.2), excess > 1),
        }
        return [Pictures(images)]
