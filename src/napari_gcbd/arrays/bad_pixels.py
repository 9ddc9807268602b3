"""Pixels that hold no noise, and are left as they are: NaN, filled margins and plateaus."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

NO_VALID_PIXEL = "The image has no valid pixel: all are NaN, infinite or masked. Check its source."

_PLATEAU_SHAPES = ((7, 7), (1, 49), (49, 1))
# A few photons in a hundred pixels leave small patches of zero that are no plateau.
_SPARSE_PLATEAU_SHAPES = ((25, 25),)


def _flat(plane: NDArray, shape: tuple[int, int]) -> NDArray:
    """True at the centre of each constant window."""
    flat = ndimage.minimum_filter(plane, shape) == ndimage.maximum_filter(plane, shape)
    # A window folded back on a thin image would see too few pixels to prove anything.
    return flat & all(2 * have > need for have, need in zip(plane.shape, shape, strict=True))


def _has_runs(plane: NDArray, length: int) -> bool:
    """A cheap test that spares most images the filters."""
    for lines in (plane, plane.T):
        run = lines[:, 1:] == lines[:, :-1]
        for _ in range(length - 2):
            run = run[:, 1:] & run[:, :-1]
        if run.any():
            return True
    return False


def lone_share(plane: NDArray) -> float:
    """The share of pixels that stand alone above four equal neighbours, as single photons do."""
    up, down, left, right = plane[:-2, 1:-1], plane[2:, 1:-1], plane[1:-1, :-2], plane[1:-1, 2:]
    alone = (up == down) & (left == right) & (up == left) & (plane[1:-1, 1:-1] > up)
    return float(alone.mean()) if alone.size else 0.0


def plateaus(plane: NDArray, sparse: bool) -> NDArray:
    """Pixels in constant areas too large for noise to have left them so."""
    found = np.zeros(plane.shape, bool)
    if _has_runs(plane, 7):
        known = np.where(np.isnan(plane), np.inf, plane)
        for shape in _SPARSE_PLATEAU_SHAPES if sparse else _PLATEAU_SHAPES:
            if (centres := _flat(known, shape)).any():
                found |= ndimage.maximum_filter(centres, shape)
    return found & ~np.isnan(plane)


def saturated_cores(plane: NDArray, drop: float) -> NDArray:
    """Flat tops of 3×3 or more, from which the image falls by `drop`: small saturated stars."""
    if not _has_runs(plane, 3):
        return np.zeros(plane.shape, bool)
    rows = (plane[:, :-2] == plane[:, 1:-1]) & (plane[:, 2:] == plane[:, 1:-1])
    middle = plane[:, 1:-1]
    flat = rows[:-2] & rows[1:-1] & rows[2:] & (middle[:-2] == middle[1:-1])
    flat &= middle[2:] == middle[1:-1]
    if not flat.any():
        return np.zeros(plane.shape, bool)
    top = ndimage.maximum_filter(np.nan_to_num(plane, nan=-np.inf), 9)
    bottom = ndimage.minimum_filter(np.nan_to_num(plane, nan=np.inf), 9)
    cores = np.pad(flat, 1) & (plane == top) & (plane > bottom + drop)
    return ndimage.maximum_filter(cores, 7) & (plane == top)


def _masked_mean(values: NDArray, good: NDArray, side: int) -> NDArray:
    """Local mean of the good pixels over the last two axes; NaN where there is none."""
    total, weight = (
        ndimage.uniform_filter(a, side, axes=(-2, -1))
        for a in (np.where(good, values, 0), 1.0 * good)
    )
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 1e-5)


def filled(values: NDArray, good: NDArray) -> NDArray:
    """Bad pixels replaced by the mean of good ones nearby, or by zero far from any."""
    for side in (3, 9):
        if good.all():
            return values
        values = np.where(good, values, _masked_mean(values, good, side))
        good = ~np.isnan(values)
    return np.nan_to_num(values)
