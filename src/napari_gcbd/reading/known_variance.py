"""A map of variance that came with the image, and whether the image bears it out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.devices import CPU, uploaded
from napari_gcbd.network.unet import local_mean
from napari_gcbd.reading.cells import in_cells, read_cells
from napari_gcbd.reading.measure import log_sigma_at, tensors

_LEEWAY = 0.03  # in log sigma, by which a map may fit the reading worse than no map does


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
    windows: Sequence[Window], variances: Sequence[NDArray], profile: Profile
) -> MapMeaning | None:
    """None if the noise follows the curve alone clearly better than it follows the map."""
    columns = []
    for window, variance in zip(windows, variances, strict=True):
        reading = read_cells(*tensors(window, profile.units), profile.spectrum)
        curve, given = (
            log_sigma_at(profile.curves, reading.level),
            in_cells(log_sigma_of(variance, CPU)),
        )
        own = torch.stack([reading.log_sigma, reading.weight, curve, given]).flatten(1)
        columns.append(own[:, given.flatten().isfinite()].numpy())
    read, weight, curve, given = np.hstack(columns).astype(np.float64)
    if not weight.any():
        return None

    def fit(expected: NDArray) -> tuple[float, float]:
        """The mean error that is left by the best offset, and that offset."""
        offset = np.quantile(read - expected, 0.5, weights=weight, method="inverted_cdf")
        return np.average(np.abs(read - expected - offset), weights=weight), float(offset)

    error, offset, holds_curve = min((*fit(given), True), (*fit(given + curve), False))
    return MapMeaning(offset, holds_curve) if error <= fit(curve)[0] + _LEEWAY else None
