"""A map of variance that came with the image, and whether the image bears it out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.windows import Window
from napari_gcbd.blocks.profile.cells import in_cells, read_cells
from napari_gcbd.blocks.profile.curve_fit import odd_stride
from napari_gcbd.blocks.profile.field import on_pixels
from napari_gcbd.blocks.profile.measure import log_sigma_at, tensors
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.learning.devices import CPU, uploaded
from napari_gcbd.learning.network.inputs import local_mean

# In log likelihood for each pixel, by which a map may fit worse than no map does. Tuned.
_LEEWAY = 0.01
_FREEDOM = 4  # degrees, of Student's t: the usual choice for a robust fit
_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])[None]
_MOST_PIXELS = 2**17  # bounds the time


class MapMeaning(NamedTuple):
    """log sigma = log(map) / 2 + `offset`, times the curve unless the map holds that already."""

    offset: float
    holds_curve: bool  # a map of errors does; one of weights or exposure does not

    def log_field(self, variance: NDArray, curve_sigma: Tensor) -> Tensor:
        """At each pixel, and zero where the map is unknown."""
        log = log_sigma_of(variance, curve_sigma.device) + self.offset
        if self.holds_curve:
            log -= curve_sigma.log()
        return log.nan_to_num(0)


def log_sigma_of(variance: NDArray, device: torch.device) -> Tensor:
    """Over the same pixels as the local mean at which a curve is read. NaN where unknown."""
    known = ~np.isnan(variance)
    if not known.any():
        return uploaded(variance, device)
    typical = np.median(variance[known][::17])  # any units then fit in float32
    relative = filled((variance / typical).clip(1e-12, 1e12), known)
    log = local_mean(uploaded(relative, device)[None])[0].log().add_(np.log(typical)) / 2
    return log.where(uploaded(known, device) > 0, torch.nan)


def meaning_of(
    windows: Sequence[Window], variances: Sequence[NDArray], profile: NoiseProfile
) -> MapMeaning | None:
    """None if the image's finest detail is clearly likelier under the curve alone.

    That is judged pixel by pixel, since a map may change faster than the reader can follow.
    """
    parts = [_compared(*pair, profile) for pair in zip(windows, variances, strict=True)]
    cells, pixels = (np.hstack(rows) for rows in zip(*parts, strict=True))
    if not cells[0].any() or not pixels[0].any():
        return None
    weight, squares, *expected = pixels[:, :: odd_stride(pixels.shape[1], _MOST_PIXELS)]
    curve, given, both = (_misfit(squares / guess, guess, weight) for guess in expected)
    if min(given, both) > curve + _LEEWAY:
        return None
    left = cells[1] if given <= both else cells[2]
    offset = np.quantile(left, 0.5, weights=cells[0], method="inverted_cdf")
    return MapMeaning(float(offset), holds_curve=given <= both)


def _compared(window: Window, variance: NDArray, profile: NoiseProfile) -> tuple[NDArray, NDArray]:
    """Rows for the cells: weight, and the log sigma that is left by the map and by map × curve.

    Rows for the pixels: weight, squared detail, and what curve, map and both would make that.
    """
    plane, good = tensors(window, profile.units)
    reading = read_cells(plane, good, profile.spectrum)
    left = reading.log_sigma - in_cells(log_sigma_of(variance, CPU))
    cells = torch.stack([reading.weight, left, left - log_sigma_at(profile.curves, reading.level)])
    curve = np.exp(2 * log_sigma_at(profile.curves, local_mean(plane[None])[0]).double().numpy())
    given = np.where(window.good, variance, np.nan)
    expected = (ndimage.correlate(guess, _LAPLACIAN**2) for guess in (curve, given, curve * given))
    squares = ndimage.correlate(plane.double().numpy(), _LAPLACIAN) ** 2
    pixels = np.stack([on_pixels(reading.weight, *window.good.shape), squares, *expected])
    return _known(cells.double().numpy()), _known(pixels)


def _known(rows: NDArray) -> NDArray:
    return rows[:, np.isfinite(rows).all(0)]


def _misfit(ratios: NDArray, variance: NDArray, weight: NDArray) -> float:
    """The negative log likelihood at the best factor. Student's t lets detail and outliers by."""
    factor = np.mean(np.sqrt(ratios)) ** 2 + 1e-300
    for _ in range(20):  # of expectation and maximisation
        shrunk = (_FREEDOM + 1) * ratios / (_FREEDOM + ratios / factor)
        factor = np.average(shrunk, weights=weight) + 1e-300
    each = (np.log(variance) + np.log(factor)) / 2
    each += (_FREEDOM + 1) / 2 * np.log1p(ratios / (_FREEDOM * factor))
    return float(np.average(each, weights=weight))
