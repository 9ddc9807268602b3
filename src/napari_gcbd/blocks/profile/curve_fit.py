"""Pooling cells into a curve: by level, each weighted by its uncertainty⁻²."""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks.profile.curve import Curve, level_bins

_MOST = 2**16  # cells in all, which bounds the time
# Tuned:
_FEWEST = 24  # cells in a bin
_LEAST_USABLE = 0.1  # of the most usable cell's share
# Uncertainties, from full trust to none. Past them the reader guesses, as on the core of a star.
_TRUSTED = (0.15, 0.3)
_TRUSTED_OVER_LEAST = np.array([2.5, 4])  # the same, in an image where no level is sure
_LEAST_ERROR = 0.02  # in log sigma
_BELOW, _ABOVE = 0.3, 2  # how far the curve goes on past its ends, in spans of its levels
_MOST_FALL = 0.5  # of the variance, below the darkest level


def _line(level: NDArray, variance: NDArray, error: NDArray, at: float) -> tuple[float, ...]:
    """Value at `at`, slope and the slope's standard error of a weighted straight line."""
    weight = error**-2
    centre, height = weight @ level / weight.sum(), weight @ variance / weight.sum()
    spread = weight @ (level - centre) ** 2 + 1e-12
    slope = weight @ ((level - centre) * (variance - height)) / spread
    return height + slope * (at - centre), slope, spread**-0.5


def fit_curve(level: NDArray, log_sigma: NDArray, uncertainty: NDArray, usable: NDArray) -> Curve:
    """A level where the reader guesses gets no more than the line through the others allows."""
    x, variance, error = _binned(level, log_sigma, uncertainty, usable)
    trust = np.interp(error, np.maximum(_TRUSTED, error.min() * _TRUSTED_OVER_LEAST), (1, 0))
    sure = trust > 0.5
    top = x[sure].max()
    errors = 2 * np.maximum(error, _LEAST_ERROR) * variance
    height, slope, slope_error = _line(x[sure], variance[sure], errors[sure], top)
    sure_slope = max(0.0, slope - slope_error)
    reach = 2 * np.ptp(x[sure]) * sure_slope / slope_error  # the surer, the further it holds
    bound = height + np.where(x > top, sure_slope, slope) * np.minimum(x - top, reach)
    bounded = np.minimum(variance, np.maximum(bound, variance[sure].min()))
    variance = variance**trust * bounded ** (1 - trust)

    # Levels closer than the noise are one level: which of them a cell shows is the noise's doing.
    variance = _smoothed(x, variance, error, width=np.sqrt(variance[sure].max()) / 2)
    ends_flat = (len(x) > 3 and variance[-1] < variance[-3]) or x[-1] - top > reach
    return _extrapolated(x, variance, error, sure_slope, ends_flat)


def _binned(
    level: NDArray, log_sigma: NDArray, uncertainty: NDArray, usable: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Each bin's level, variance and uncertainty."""
    cells = np.flatnonzero(usable > _LEAST_USABLE * usable.max())
    cells = cells[:: odd_stride(len(cells), _MOST)]
    weight, rows = usable / uncertainty**2, []
    for members in (cells[indices] for indices in level_bins(level[cells], _FEWEST)):
        shares = weight[members] / weight[members].sum()
        rows.append([shares @ values[members] for values in (level, log_sigma, uncertainty)])
    x, log, error = np.transpose(rows).astype(np.float64)
    x, first = np.unique(x, return_index=True)
    return x, np.exp(2 * log[first]), error[first]


def odd_stride(count: int, most: int) -> int:
    """One that leaves at most so many. An even one could keep the same columns in every row."""
    return (1 + count // most) | 1


def _smoothed(x: NDArray, variance: NDArray, error: NDArray, width: float) -> NDArray:
    """Local linear regression, with a Gaussian kernel that is flat beyond ten widths."""
    apart = np.minimum(((x[:, None] - x) / width) ** 2, 100)
    errors = np.maximum(error, _LEAST_ERROR) * variance * np.exp(apart / 4)
    lines = [_line(x, variance, row, at)[0] for row, at in zip(errors, x, strict=True)]
    return np.clip(lines, variance.min(), variance.max())


def _extrapolated(
    x: NDArray, variance: NDArray, error: NDArray, slope: float, ends_flat: bool
) -> Curve:
    """Single pixels reach further than the bins' means do, so the line goes on at both ends."""
    span, sigma = x[-1] - x[0], np.sqrt(variance)
    below, above = max(sigma[0], _BELOW * span), max(sigma[-1], _ABOVE * span)
    if slope > 0:
        below = min(below, _MOST_FALL * variance[0] / slope)
    last = variance[-1] if ends_flat else variance[-1] + slope * above
    return Curve(
        np.r_[x[0] - below, x, x[-1] + above],
        np.r_[variance[0] - slope * below, variance, last],
        np.pad(error, 1, mode="edge"),
        np.full(len(x) + 2, np.nan),
    )
