"""What a sample of grey piles says of the image's light: its photons, and how sharp it is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.spikes.pixels import Pixels
from napari_gcbd.arrays.spikes.rule import WING_SHARE, Rule
from napari_gcbd.signal.sliding import sliding, sliding_mean

_MOST_LEVELS, _MOST_PEAKS = 2**16, 500  # which bound the time
_WING = 2.5  # sigmas. Noise gives four such wings to one hot pixel in 400,000
_SHOWS = 1.3  # sigmas in a mean of 25 pixels: six standard errors
_PLATEAU = 4  # pixels on each side of an edge


def photon_and_sigma(piles: Sequence[NDArray]) -> tuple[float | None, float]:
    """The most that the variance rises with the level, if that varies; and the darker sigma."""
    parts, stride = [np.empty((3, 0))], 1 + sum(pile.size for pile in piles) // _MOST_LEVELS | 1
    for values in (pile for pile in piles if min(pile.shape[1:]) >= 5):
        inner = values[:, 1:-1, 1:-1]
        level, finest = sliding_mean(inner, 3), np.diff(np.diff(inner, 2, 1), 2, 2) / 6
        each = (25 * sliding_mean(values, 5) - 9 * level) / 16, level, finest
        parts.append(np.array([part.ravel()[::stride] for part in each], np.float64))
    known = np.concatenate(parts, 1)
    ring, level, finest = known[:, np.isfinite(known).all(0)]
    if len(ring) < 100:
        return None, np.inf
    # Pixels are ranked by the ring round them, which shares none of their noise.
    dark = ring <= np.median(ring)
    ground, sigma = level[dark].mean(), float(np.sqrt(np.mean(finest[dark] ** 2)))
    octaves = np.log2(np.fmax(4 * (ring - ground) / sigma, 1)).clip(0, 60).astype(int)
    count = np.bincount(octaves)
    rise, variance, square = (
        np.bincount(octaves, own) / count for own in (level - ground, finest**2, (finest**2) ** 2)
    )
    slopes = (variance + 2 * np.sqrt((square - variance**2) / count) - sigma**2) / rise
    slopes = slopes[(count >= 16) & (rise > sigma / 4) & np.isfinite(slopes)]
    # Sharp detail only adds to a slope.
    return max(0.0, float(slopes.min())) if len(slopes) else None, sigma


def spills_of_points(pixels: Pixels) -> NDArray:
    """The q of each point of light: √(left × right) / peak, wherever in its pixel it lies."""
    values, flat = pixels.values, pixels.flat
    top = np.zeros(values.shape, bool)
    top[:, 1:-1, 1:-1] = values[:, 1:-1, 1:-1] >= sliding(np.maximum, values, (3, 3))
    at = np.flatnonzero(top)
    further = pixels.around(at, 2 * pixels.sides)
    height, wings = flat[at] - further.mean(1), pixels.around(at, pixels.sides) - further
    chosen = np.flatnonzero(wings.min(1) > WING_SHARE * height)
    chosen = chosen[np.argsort(-height[chosen], kind="stable")[:_MOST_PEAKS]]
    at, height, wings, sigma = at[chosen], height[chosen], wings[chosen], pixels.sigma(at[chosen])
    spill = np.sqrt((wings / height[:, None]).reshape(-1, 2, 2).prod(2).min(1))
    # A track has wings too, but goes on along one line.
    furthest = np.max(pixels.around(at, pixels.square(2, hole=1)), 1) - flat[at] + height
    is_point = (furthest < spill * height + 3 * sigma) & (height > Rule.tail * sigma)
    return spill[is_point & (wings.min(1) > _WING * sigma)]


def wider_detail(piles: Sequence[NDArray], sigma: float, rule: Rule) -> tuple[int, int]:
    """Of what a median of 3×3 leaves: the pixels where it shows, and those on sharp edges."""
    shown, sharp, least = 0, 0, float(rule.limit(np.asarray(sigma)))
    for values in (pile for pile in piles if min(pile.shape[1:]) >= 17):
        middle = _median_down(_median_down(values).mT)
        detail = sliding_mean(middle[:, 5:-5, 5:-5], 5) - sliding_mean(middle, 15)
        shown += int(np.sum(np.abs(detail) > _SHOWS * sigma))
        # A detector's own borders run along its rows or columns, so an edge must cross both.
        sharp += int(np.sum(_steps_down(middle, least) & _steps_down(middle.mT, least).mT))
    return shown, sharp


def _median_down(values: NDArray) -> NDArray:
    a, b, c = values[:, 2:], values[:, 1:-1], values[:, :-2]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _steps_down(values: NDArray, least: float) -> NDArray:
    """Pixels beside a step that makes over half of an edge at once, as no FWHM over 1.7 does."""
    low, high = (sliding(ufunc, values, (_PLATEAU, 1)) for ufunc in (np.minimum, np.maximum))
    above, below = np.s_[:, :-_PLATEAU], np.s_[:, _PLATEAU:]
    rise, fall = low[below] - high[above], low[above] - high[below]
    step, whole = np.maximum(rise, fall), -np.minimum(rise, fall)
    varies = high > low  # unlike a filled margin, or saturation
    steps = (step > least) & (step > whole / 2) & varies[above] & varies[below]
    steps = np.pad(steps, ((0, 0), (_PLATEAU, _PLATEAU), (0, 0)))
    return steps[:, 1:] | steps[:, :-1]
