"""Pixels that hold no noise, and are left as they are: NaN, filled margins and plateaus."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.signal.sliding import sliding

NO_VALID_PIXEL = "The image has no valid pixel: all are NaN, infinite or masked. Check its source."

# These sizes are choices. Noise all but never leaves 49 pixels equal.
PLATEAU_SHAPES = ((7, 7), (1, 49), (49, 1))
# A few photons in a hundred pixels leave patches of zero that are no plateau. Margins and gaps are
# long, and so are these: the quarter of one that fits in a corner is seldom empty by chance.
SPARSE_PLATEAU_SHAPES = ((25, 97), (97, 25))
# Where a saturated core must be the highest and the image fall away; and how far its top may reach.
CORE_SURROUNDINGS, CORE_REACH = (9, 9), (7, 7)
FILL_SIDES = (3, 9)  # of the means that fill bad pixels, from near to far


def _around(combine: Callable, values: NDArray, shape: tuple[int, int]) -> NDArray:
    """Over the window about each pixel, as far as it lies in the image."""
    return sliding(combine, np.pad(values, [(n // 2, n // 2) for n in shape], "edge"), shape)


def _flat(across: NDArray, down: NDArray, shape: tuple[int, int]) -> NDArray:
    """True at the centre of each constant window, from which pixels equal the next."""
    rows, columns = shape
    margins = [(n // 2, n // 2) for n in shape]
    return np.logical_and.reduce(
        [
            sliding(np.logical_and, np.pad(equal, margins, constant_values=True), window)
            for equal, window in ((across, (rows, columns - 1)), (down, (rows - 1, columns)))
            if all(window)
        ]
    )


def _has_runs(across: NDArray, down: NDArray, length: int) -> bool:
    """A cheap test that spares most images the filters."""
    return any(
        equal.shape[1] >= length - 1 and sliding(np.logical_and, equal, (1, length - 1)).any()
        for equal in (across, down.T)
    )


def lone_share(plane: NDArray) -> float:
    """The share of pixels that stand alone above four equal neighbours, as single photons do."""
    up, down, left, right = plane[:-2, 1:-1], plane[2:, 1:-1], plane[1:-1, :-2], plane[1:-1, 2:]
    alone = (up == down) & (left == right) & (up == left) & (plane[1:-1, 1:-1] > up)
    return float(alone.mean()) if alone.size else 0.0


def plateaus(plane: NDArray, sparse: bool) -> NDArray:
    """Pixels in constant areas too large for noise to have left them so."""
    found = np.zeros(plane.shape, bool)
    across, down = plane[:, 1:] == plane[:, :-1], plane[1:] == plane[:-1]
    if not _has_runs(across, down, min(map(max, PLATEAU_SHAPES))):
        return found
    for shape in SPARSE_PLATEAU_SHAPES if sparse else PLATEAU_SHAPES:
        # A window that hangs far over a thin image would see too few pixels to prove anything.
        fits = all(2 * have > need for have, need in zip(plane.shape, shape, strict=True))
        if fits and (centres := _flat(across, down, shape)).any():
            found |= _around(np.logical_or, centres, shape)
    return found


def saturated_cores(plane: NDArray, drop: float) -> NDArray:
    """Flat tops of 3×3 or more, from which the image falls by `drop`: small saturated stars."""
    none = np.zeros(plane.shape, bool)
    across, middle = plane[:, 1:] == plane[:, :-1], plane[:, 1:-1]
    flat = across[:, 1:] & across[:, :-1]
    flat = flat[:-2] & flat[1:-1] & flat[2:]
    if not flat.any():
        return none
    flat &= (middle[:-2] == middle[1:-1]) & (middle[2:] == middle[1:-1])
    if not (middle[1:-1][flat] > np.nanmin(plane) + drop).any():
        return none
    top, bottom = (_around(combine, plane, CORE_SURROUNDINGS) for combine in (np.fmax, np.fmin))
    cores = np.pad(flat, 1) & (plane == top) & (plane > bottom + drop)
    return _around(np.logical_or, cores, CORE_REACH) & (plane == top)


def _masked_mean(values: NDArray, good: NDArray, side: int) -> NDArray:
    """Local mean of the good pixels over the last two axes; NaN where there is none."""
    total, weight = (
        ndimage.uniform_filter(a, side, axes=(-2, -1))
        for a in (np.where(good, values, 0), 1.0 * good)
    )
    return np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 1e-5)


def filled(values: NDArray, good: NDArray) -> NDArray:
    """Bad pixels replaced by the mean of good ones nearby, or by zero far from any."""
    for side in FILL_SIDES:
        if good.all():
            return values
        values = np.where(good, values, _masked_mean(values, good, side))
        good = ~np.isnan(values)
    return np.nan_to_num(values)
