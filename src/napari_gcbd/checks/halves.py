"""Measuring, where an image y has two halves y ± d. Then d is its noise, with no specimen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.band_errors import in_cells
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.trial import Trial

_FEWEST = 128**2  # pixels. In fewer, chance hides more than an estimate misses
_ALIKE, _AS_READ = 0.07, 0.25  # the share by which two powers may differ: measured, and read


class Halves(NamedTuple):
    sample: Sample
    trial: Trial
    difference: NDArray  # laid out as the sample, in the image's units; zero where it has no noise
    origin: str  # in words


def halves_of(samples: Sequence[Sample], trial_at: Callable[[Box], Trial | None]) -> list[Halves]:
    """Empty unless the image has halves, and its denoiser is at hand."""
    if sum(own.good.sum() for own in samples) < _FEWEST:
        return []
    for origin, split in _SPLITS.items():
        found = []
        for own in samples:
            if (difference := split(own)) is None or not (trial := trial_at(own.excerpt.box)):
                break
            found.append(Halves(own, trial, np.nan_to_num(difference) * own.good[:, None], origin))
        else:
            return found
    return []


def _of_exposures(sample: Sample) -> NDArray | None:
    """Unless the specimen shows in their difference, as when it moved."""
    if (found := sample.excerpt.difference) is None or sample.is_of_halves:
        return found
    return found if _alike(found / sample.unit, sample.sigma, _AS_READ) else None


def _of_photons(sample: Sample) -> NDArray | None:
    """Whole numbers are photons if their variance is their level, in the dark and the light."""
    values = sample.excerpt.noisy
    counts = np.nan_to_num(values)
    if not (np.array_equal(counts, counts.round()) and 0 <= counts.min() < counts.max() < 2**24):
        return None
    finest = np.diff(np.diff(values, 2, 2), 2, 3) / 6
    level, expected = sample.result[..., 1:-1, 1:-1], counts[..., 1:-1, 1:-1] * ~np.isnan(finest)
    for part in (level <= np.median(level), level >= np.median(level)):
        chance = 2 * np.sqrt(8 / part.sum())
        if not _alike(finest[part], np.sqrt(expected[part]), _ALIKE / 2 + chance):
            return None
    return 2 * np.random.default_rng(0).binomial(counts.astype(int), 0.5) - values


def _of_frames(sample: Sample) -> NDArray | None:
    """A stack stands still if planes differ by their noise alone, however far apart they are."""
    values = np.where(sample.good[:, None], sample.excerpt.noisy, np.nan)
    if len(values) < 4:
        return None
    near, far = ((values - np.roll(values, n, 0)) / np.sqrt(2) for n in (1, len(values) // 2))
    coarse = ndimage.gaussian_filter(np.nan_to_num([near, far]), 2, axes=(3, 4))
    if not (
        _alike(coarse[0], coarse[1], _ALIKE) and _alike(near / sample.unit, sample.sigma, _AS_READ)
    ):
        return None
    # The noise of other planes, which these signs make as white in time as their own.
    return np.resize([1, 1, -1, -1], (len(values), 1, 1, 1)) * np.roll(near, 2, 0)


def _alike(one: NDArray, other: NDArray, share: float) -> bool:
    return bool(abs(np.nansum(one**2) - np.nansum(other**2)) < share * np.nansum(other**2))


_SPLITS = {
    "two halves of the exposures": _of_exposures,
    "photons dealt into two halves": _of_photons,
    "planes that differ only by noise": _of_frames,
}


def measured_improvement(parts: Sequence[Halves]) -> tuple[float, bool]:
    """In dB, and whether that is only the least that it can be.

    With r the residual and J the denoiser's Jacobian, the error is r² − d² + 2 d·Jd.
    """
    noise = error = chance = kept = 0.0
    for sample, trial, difference, _ in parts:
        d, jd = difference / sample.unit, trial.response(difference) / sample.unit
        cells = in_cells(sample.removed**2 - d**2 + 2 * d * jd).sum(0)
        noise, kept = noise + np.sum(d**2), kept + np.sum(jd**2)
        error, chance = error + cells.sum(), chance + np.sum(cells**2)
    # An error that is lost in the scatter of that sum is not known to be any smaller.
    least = max(kept, 2 * np.sqrt(chance))
    return float(10 * np.log10(noise / max(error, least))), bool(error < least)
