"""What no denoiser may do, and the estimate of errors takes for granted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.checks.band_errors import CELL, in_cells
from napari_gcbd.checks.excerpts import Excerpt
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.reading import Reading

# Choices. A result that is nearly the input adds nothing, and 0.8 σ of new noise adds 0.64.
_ADDED = 0.3  # of the noise's variance, at the finest scale
_WIDESPREAD = 0.1  # of the cells, as for the other faults of an area


def lost_pixels(excerpts: Sequence[Excerpt]) -> Finding | None:
    for excerpt in excerpts:
        if len(lost := np.argwhere(np.isnan(excerpt.result) & ~np.isnan(excerpt.noisy))):
            plane, _, row, column = lost[0]
            where = excerpt.place.point_in_words(row, column, plane)
            return Finding(
                Outcome.FAILED, f"The result lacks pixels that the input has, as at {where}."
            )
    return None


def _fine_power(planes: NDArray, good: NDArray) -> NDArray:
    """In each cell. For white noise it is the variance times the number of pixels."""
    steps = np.diff(np.diff(planes, axis=1), axis=2)
    return in_cells(steps**2 * good).sum(0) / 4


def added_noise(readings: Sequence[Reading]) -> Finding | None:
    for reading in readings:
        noisy, removed, variance = reading.grey
        good = reading.good[:, 1:, 1:] & reading.good[:, :-1, :-1]
        added = _fine_power(noisy - removed, good) - _fine_power(noisy, good)
        noise = in_cells(variance[:, 1:, 1:] * good).sum(0)
        if np.sum(added > _ADDED * noise) > _WIDESPREAD * added.size:
            row, column = np.unravel_index(added.argmax(), added.shape)
            where = reading.excerpt.place.point_in_words(CELL * int(row), CELL * int(column))
            return Finding(Outcome.FAILED, f"The result is noisier than the input, as at {where}.")
    return None
