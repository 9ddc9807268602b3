"""Finding stars, and the turn and shift that lay one field of them on another.

Triangles of neighbours are matched, as in astroalign (Beroiz et al., Astronomy and Computing 32,
100384, 2020). Frames share a plate scale, so the sides' lengths themselves tell them apart.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial, special

from napari_gcbd.combining.places import Motion, patches

WIDTH = 1.5  # σ, in pixels, of the filter that finds a star and of the window that centres it
_MOST, _IN_TRIANGLES, _NEIGHBOURS = 150, 40, 5  # stars
_LEAST_HEIGHT = 1.2  # of the filtered image, in σ of a pixel: 8 of its own
_ROUND = 0.15  # determinant over squared trace of the curvature: 1/4 for a star, 0 for a trail
_NEAR = 1.5  # pixels
_CHANCE = 1e-3  # that unrelated fields match
_LEAST_ERROR = 0.02  # pixels, of the brightest star's place
_WORTH = 4.0  # squared misses of a usual star, which one more degree of freedom must save


class Stars(NamedTuple):
    """Brightest first."""

    places: NDArray
    errors: NDArray  # of the places, roughly, in pixels


def find_stars(view: NDArray) -> Stars:
    """The brightest round peaks. `view` is in σ of its noise."""
    # Opening removes what is one pixel thin: rays, and hot pixels, which never move.
    smooth = ndimage.gaussian_filter(ndimage.grey_opening(view, 2), WIDTH)
    smooth -= ndimage.uniform_filter(smooth, 15)
    y, x = np.nonzero((smooth > _LEAST_HEIGHT) & (smooth == ndimage.maximum_filter(smooth, 5)))
    near, _ = patches(smooth, x + 1j * y, 1)
    down, across = (np.diff(line, 2)[:, 0] for line in (near[:, :, 1], near[:, 1]))
    twist = (near[:, 0, 0] + near[:, 2, 2] - near[:, 0, 2] - near[:, 2, 0]) / 4
    is_round = down * across - twist**2 > _ROUND * (down + across) ** 2
    heights = near[is_round, 1, 1]
    brightest = np.argsort(-heights)[:_MOST]
    places = _centred(view, (x + 1j * y)[is_round][brightest])
    whole = np.isfinite(places)
    return Stars(places[whole], np.hypot(0.5 / heights[brightest][whole], _LEAST_ERROR))


def _centred(view: NDArray, places: NDArray) -> NDArray:
    """By centroids in a Gaussian window. NaN for stars on the edge."""
    values, at = patches(view, places, 5)
    values -= np.median(values[:, [0, -1]].reshape(-1, 2 * values.shape[2]), 1)[:, None, None]
    with np.errstate(all="ignore"):
        for _ in range(12):
            light = values.clip(0) * np.exp(-0.5 * abs((at - places[:, None, None]) / WIDTH) ** 2)
            places = (light * at).sum((1, 2)) / light.sum((1, 2))
    return places


def _points(places: NDArray) -> NDArray:
    return np.stack([places.real, places.imag], axis=-1)


def _triangles(stars: NDArray) -> tuple[NDArray, NDArray]:
    """Corners and the sides that face them, shortest first."""
    points = _points(stars[:_IN_TRIANGLES])
    _, groups = spatial.KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))
    corners = stars[np.array(sorted({c for g in groups for c in combinations(sorted(g), 3)}))]
    sides = abs(np.roll(corners, 1, 1) - np.roll(corners, 2, 1))
    order = sides.argsort(1)
    return np.take_along_axis(corners, order, 1), np.take_along_axis(sides, order, 1)


def _fitted(first: NDArray, other: NDArray, weights: NDArray | None = None) -> Motion:
    """Least squares along the last axis."""

    def mean(values: NDArray) -> NDArray:
        return np.average(values, -1, weights, keepdims=True)

    here, there = mean(first), mean(other)
    turn = mean((other - there) * (first - here).conj()) / mean(abs(first - here) ** 2)
    return Motion(turn, there - turn * here)


def match_stars(first: Stars, other: Stars, area: int) -> tuple[Motion, float] | None:
    """With the brighter stars' median miss. None unless more agree than chance allows."""
    if min(len(first.places), len(other.places)) < 4:
        return None
    (here, sides), (there, other_sides) = _triangles(first.places), _triangles(other.places)
    unlike, partner = spatial.KDTree(other_sides).query(sides)
    if not (alike := (unlike < _NEAR) & (sides[:, 0] > _NEAR)).any():
        return None
    guesses = _fitted(here[alike], there[partner[alike]])
    tree = spatial.KDTree(_points(other.places))
    misses, nearest = tree.query(_points(guesses(first.places)))
    best = (misses < _NEAR).sum(1).argmax()
    paired, nearest = misses[best] < _NEAR, nearest[best]
    by_chance = len(first.places) * len(other.places) * np.pi * _NEAR**2 / area
    beyond = len(set(nearest[paired])) - 3  # the triangle's own stars prove nothing
    if beyond < 1 or special.pdtrc(beyond - 1, by_chance) * alike.sum() > _CHANCE:
        return None
    rough = _fitted(first.places[paired], other.places[nearest[paired]])
    miss, nearest = tree.query(_points(rough(first.places)))
    paired, nearest = miss < _NEAR, nearest[miss < _NEAR]
    errors = np.hypot(first.errors[paired], other.errors[nearest])
    motion = _simplest(first.places[paired], other.places[nearest], errors**-2)
    miss = abs(motion(first.places[paired]) - other.places[nearest])
    return motion, float(np.median(miss[: 4 + len(miss) // 3]))


def _simplest(first: NDArray, other: NDArray, trust: NDArray) -> Motion:
    """No shift, turn or change of scale that the stars do not ask for: each blurs the result."""
    weights = trust
    for _ in range(4):  # Cauchy's weights let go of a star that a ray or a neighbour has moved
        free = _fitted(first, other, weights)
        misses = trust * abs(free(first) - other) ** 2
        usual = np.median(misses) + 1e-12
        weights = trust / (1 + misses / (4 * usual))
    here, there = np.average([first, other], 1, weights)
    turn = complex(np.squeeze(free.turn))
    costs = {Motion(): 0.0}
    for freedoms, each in enumerate((1, turn / abs(turn), turn), 2):
        costs.setdefault(Motion(each, complex(there - each * here)), _WORTH * freedoms * usual)
    return min(costs, key=lambda own: costs[own] + np.sum(weights * abs(own(first) - other) ** 2))
