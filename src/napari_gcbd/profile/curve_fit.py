"""Pooling cells into a curve: by level, each weighted by its uncertainty⁻²."""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.profile.curve import Curve, level_bins

_FEWEST = 24  # cells in a bin
_MOST = 2**16  # cells in all
# Uncertainties, from full trust to none. Past them the reader guesses, as on the core of a star.
_TRUSTED = (0.15, 0.3)
_TRUSTED_OVER_LEAST = np.array([2.5, 4])  # the same, in an image where no level is sure
_LEAST_ERROR = 0.02  # in log sigma


def _line(level: NDArray, variance: NDArray, error: NDArray, at: float) -> tuple[float, ...]:
    """Value at `at`, slope and the slope's standard error of a weighted straight line."""
    weight = error**-2
    centre, height = weight @ level / weight.sum(), weight @ variance / weight.sum()
    spread = weight @ (level - centre) ** 2 + 1e-12
    slope = weight @ ((level - centre) * (variance - height)) / spread
    return height + slope * (at - centre), slope, spread**-0.5


def fit_curve(level: NDArray, log_sigma: NDArray, uncertainty: NDArray, usable: NDArray) -> Curve:
    """A level where the reader guesses gets no more than the line through the others allows."""
    some = np.flatnonzero(usable > 0.1 * usable.max())
    some = some[:: (1 + len(some) // _MOST) | 1]
    weight, rows = usable / uncertainty**2, []
    for members in (some[own] for own in level_bins(level[some], _FEWEST)):
        own = weight[members] / weight[members].sum()
        rows.append([own @ values[members] for values in (level, log_sigma, uncertainty)])
    x, log, error = np.transpose(rows).astype(np.float64)
    x, first = np.unique(x, return_index=True)
    variance, error = np.exp(2 * log[first]), error[first]

    trust = np.interp(error, np.maximum(_TRUSTED, error.min() * _TRUSTED_OVER_LEAST), (1, 0))
    sure, top = trust > 0.5, x[trust > 0.5].max()
    errors = 2 * np.maximum(error, _LEAST_ERROR) * variance
    height, slope, slope_error = _line(x[sure], variance[sure], errors[sure], top)
    sure_slope = max(0.0, slope - slope_error)
    reach = 2 * np.ptp(x[sure]) * sure_slope / slope_error  # the surer, the further it holds
    bound = height + np.where(x > top, sure_slope, slope) * np.minimum(x - top, reach)
    bounded = np.minimum(variance, np.maximum(bound, variance[sure].min()))
    variance = variance**trust * bounded ** (1 - trust)

    # Levels closer than the noise are one level: which of them a cell shows is the noise's doing.
    width = np.sqrt(variance[sure].max()) / 2
    apart = np.minimum(((x[:, None] - x) / width) ** 2, 100)
    errors = np.maximum(error, _LEAST_ERROR) * variance * np.exp(apart / 4)
    lines = [_line(x, variance, own, at)[0] for own, at in zip(errors, x, strict=True)]
    variance = np.clip(lines, variance.min(), variance.max())

    # Single pixels reach further than the bins' means do, so the line goes on at both ends.
    span, sigma = x[-1] - x[0], np.sqrt(variance)
    below, above = max(sigma[0], 0.3 * span), max(sigma[-1], 2 * span)
    if sure_slope > 0:
        below = min(below, 0.5 * variance[0] / sure_slope)
    ends_flat = (len(x) > 3 and variance[-1] < variance[-3]) or x[-1] - top > reach
    last = variance[-1] if ends_flat else variance[-1] + sure_slope * above
    return Curve(
        np.r_[x[0] - below, x, x[-1] + above],
        np.r_[variance[0] - sure_slope * below, variance, last],
        np.pad(error, 1, mode="edge"),
        np.full(len(x) + 2, np.nan),
    )
