"""The rule for spikes, in grey planes. What it says of a pixel depends on those within `REACH`.

Optics that put a share q of a point's peak on the next pixel put at least qⁿ of the ends of any
run of n pixels on the pixels beyond them, whatever the scene. A spike lacks that spill.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.spikes.pixels import MARGIN, Pixels, opened, quantile
from napari_gcbd.signal.sliding import sliding

REACH = 96
_LONGEST = 64  # pixels. A longer line is a column of the detector, a trail or the specimen
_PHOTONS = 7.0  # times the gain: one event in a million, behind an amplifier with exponential gains
_TRACK = 1.5  # times the limit. A fainter line breaks into pieces, each of which looks like a track
_THIN = 0.6  # of a pixel's height, that it has over the lowest of any 3×3 it lies in
_MOST_SPILL = 0.6  # of the detail's, however bright a spike is
# A wing has so many sigmas, and this share of its peak. Crosstalk between pixels is less.
_WING_SIGMAS, WING_SHARE = 1.5, 0.02
_WINGED = 0.6  # of its sides. A ray may spill to two of four
_PLAIN = 3.0  # sigmas
# Times the mean top-hat nearby, about a sigma: to join a group; a group's excess; to be no noise.
_STANDS_OUT, _WORTH_A_LOOK, _CLEAR = 3.5, 2.0, 7.0
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Rule:
    """As it is set for one channel."""

    spill: float  # q, of its sharper detail
    photon: float = 0.0  # the gain: d(variance)/d(level)
    tail: float = 6.0  # sigmas, which Gaussian noise reaches once in a billion pixels
    sure: float = 3.0  # standard errors, by which a spike lacks the spill

    def limit(self, sigma: NDArray) -> NDArray:
        """The height that noise does not reach, in the form of Bernstein's bound."""
        skew = _PHOTONS * self.photon / 2
        return skew + np.hypot(skew, self.tail * sigma)


class Ends(NamedTuple):
    """Of the runs of one or two pixels in the groups' cores. Heights are over the ground."""

    group: NDArray
    run: NDArray
    height: NDArray
    beyond: NDArray
    wing: NDArray  # what the pixel beyond has over the next


def _least_wing(height: NDArray, sigma: NDArray) -> NDArray:
    return np.maximum(_WING_SIGMAS * sigma, WING_SHARE * height)


class Candidates:
    """Groups of thin, bright pixels in (planes, height, width), with NaN where bad.

    Public arrays have an entry for each group.
    """

    def __init__(self, values: NDArray, mosaic: bool) -> None:
        self.values = _without_pattern(values) if mosaic else values
        self.pixels = pixels = Pixels(self.values)
        at, group, thin, usual = _groups(pixels)
        first = np.flatnonzero(np.diff(group, prepend=-1))
        self._at, self._group, self._count, peak = at, group, len(first), at[first]
        self.sigma, self._ground = sigma, ground = pixels.sigma(peak), pixels.ground(peak)
        self._quiet = np.fmin(sigma[group], usual)  # sigma, where a star or a track raises that
        height = pixels.flat[at] - ground[group]
        self._height = np.minimum(height, thin)  # which is less on the bright side of an edge
        self._top = np.maximum.reduceat(self._height, first)
        near = pixels.around(at, pixels.square(1)) - ground[group, None]
        self._own = _is_bare(pixels, at, thin, self._quiet)
        core = self._own & (height > np.fmax.reduce(near, 1) / 2)
        # Noise that happens to touch a hot pixel does not make it a track.
        self._core = core = core & ((height > height[first][group] / 2) | (thin > _CLEAR * usual))
        self.ends = ends = _ends(pixels, at[core], group[core], ground)
        self.length = _lengths(np.where(core, at, peak[group]), first, pixels.row)
        self.is_track = self.length > 2

        # Whatever the rule, these are light: a long line, the tip of something broad, and a star.
        self._light = _lengths(at, first, pixels.row) > _LONGEST
        near[np.isin(at[:, None] + pixels.square(1), at[self._own], kind="table")] = 0
        beside = np.fmax.reduceat(np.fmax.reduce(near, 1), first)
        self._light |= beside > height[first] / 2 + _PLAIN * sigma
        winged = ends.wing > _least_wing(ends.height, sigma[ends.group])
        self._light |= ~self.is_track & (self._total(winged - _WINGED, ends.group) > 0)
        if mosaic:  # light of one colour shows in its own site alone
            own = quantile(pixels.around(peak, 2 * pixels.sides), 1 / 3)
            self._light |= own - ground > _least_wing(height[first], sigma)

    def _total(self, values: NDArray, group: NDArray) -> NDArray:
        return np.bincount(group, values, self._count)

    def spikes(self, rule: Rule) -> NDArray:
        return self._beyond_noise(rule) & self._sharp(rule) & ~self._light

    def _beyond_noise(self, rule: Rule) -> NDArray:
        """One pixel must reach the limit. Each further one adds what it has over half of it."""
        limit = rule.limit(self.sigma)
        energy = (self._core * self._height / limit[self._group]).clip(0.5, 1) ** 2 - 0.25
        beyond = self._total(energy, self._group) >= 0.75
        return (self.sigma > 0) & np.where(self.is_track, self._top > _TRACK * limit, beyond)

    def _sharp(self, rule: Rule) -> NDArray:
        group, run, height, beyond, _ = self.ends
        due = self._total(rule.spill**run * height, group)
        found = self._total(beyond.clip(-2 * self.sigma[group]), group)  # a dark side is no proof
        count = np.bincount(group, minlength=self._count)
        error = self.sigma * np.sqrt(count + count**2 / 40)  # the ground's is common to them
        return (count > 0) & (found < np.minimum(_MOST_SPILL * due, due - rule.sure * error))

    def mask(self, chosen: NDArray) -> NDArray:
        """The pixels of these groups, and the charge that has diffused from tracks."""
        pixels, group = self.pixels, self._group
        is_track = self.is_track[group]
        plain = np.where(is_track, _PLAIN, _CLEAR) * self._quiet
        own = chosen[group] & (self._core | (self._own & (self._height > plain)))
        mask = np.zeros(pixels.flat.shape, bool)
        mask[self._at[own]] = True
        own &= is_track
        at, ground, around = self._at[own, None], self._ground[group[own], None], pixels.square(1)
        track, edge, further = (pixels.flat[at + n * around] - ground for n in range(3))
        is_edge = (edge > plain[own, None]) & (edge < track / 4) & (further < edge / 4)
        mask[(at + around)[is_edge]] = True
        return pixels.inside(mask)


def _is_bare(pixels: Pixels, at: NDArray, thin: NDArray, sigma: NDArray) -> NDArray:
    """A star that a spike touches is no part of it. Its pixels have light under or round them."""
    ground = quantile(pixels.around(at, pixels.square(3)), 0.16) + sigma  # even beside a star
    height = pixels.flat[at] - ground
    least, _, high, _ = np.sort(pixels.around(at, pixels.sides)).T - ground
    lit = (least > np.maximum(height / 10, 2 * sigma)) & (high > height / 3)
    return (thin > _THIN * height) & ~lit


def _lengths(at: NDArray, first: NDArray, row: int) -> NDArray:
    """Along the rows or the columns, of the groups that start at `first`."""
    places = np.array(np.divmod(at, row))
    return 1 + (np.maximum.reduceat(places, first, 1) - np.minimum.reduceat(places, first, 1)).max(
        0
    )


def _without_pattern(mosaic: NDArray) -> NDArray:
    """With the four sites' grounds made one. Stars that each site undersamples are then whole."""
    if min(mosaic.shape[1:]) < 10:
        return mosaic * np.nan
    ground = np.empty_like(mosaic)
    for site in range(SITES):
        ground[site_index(site, "QYX")] = opened(mosaic[site_index(site, "QYX")], 5)
    wider = np.pad(ground, ((0, 0), (1, 1), (1, 1)), "reflect")
    return mosaic - ground + sliding(np.add, sliding(np.add, wider, (2, 2)), (2, 2)) / 16


def _groups(pixels: Pixels) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each group's pixels, highest first: flat index, group, top-hat, and the usual one nearby.

    Only this looks at every pixel.
    """
    thin = pixels.values - opened(pixels.values, 3)
    usual = sliding(np.add, np.fmax(thin, 0), (MARGIN, MARGIN))
    usual /= sliding(np.add, (thin >= 0).view(np.uint8), (MARGIN, MARGIN))
    # The quietest of the four squares at a pixel's corners, so that one spike hides no other.
    step = MARGIN + 1
    usual = np.fmin(usual[:, :-step], usual[:, step:])
    usual = np.fmin(usual[..., :-step], usual[..., step:])
    high = np.zeros(thin.shape, bool)
    np.greater(pixels.inside(thin), _STANDS_OUT * usual, out=pixels.inside(high))
    at = np.flatnonzero(high)
    group = ndimage.label(high, _IN_PLANE)[0].ravel()[at]
    plane, row, column = np.unravel_index(at, thin.shape)
    thin, usual = thin.ravel()[at], usual[plane, row - MARGIN, column - MARGIN]
    kept = np.flatnonzero(np.bincount(group, thin / usual - _STANDS_OUT)[group] > _WORTH_A_LOOK)
    kept = kept[np.lexsort((-pixels.flat[at[kept]], group[kept]))]
    return at[kept], np.unique(group[kept], return_inverse=True)[1], thin[kept], usual[kept]


def _ends(pixels: Pixels, core: NDArray, group: NDArray, ground: NDArray) -> Ends:
    """A run that a bad pixel or the image's edge cuts short has none."""
    flat, sides, at = pixels.flat, pixels.sides, core[:, None]
    in_core = np.zeros(flat.shape, bool)
    in_core[core] = True
    run = 1 + in_core[at - sides]
    after, before = at + sides, at - run * sides
    rows, side = np.nonzero(
        ~(in_core[after] | in_core[before] | np.isnan(flat[after] + flat[before]))
    )
    after, ground = after[rows, side], ground[group[rows]]
    heights = flat[core[rows]] - ground, flat[after] - ground
    return Ends(group[rows], run[rows, side], *heights, flat[after] - flat[after + sides[side]])


def filled(values: NDArray, mask: NDArray, mosaic: bool) -> NDArray:
    """What the masked pixels get: a mean of the nearest others of their colour."""
    pixels = Pixels(np.where(mask, np.nan, values))
    at = np.flatnonzero(np.pad(mask, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN))))
    near = pixels.around(at, (1 + mosaic) * pixels.square(3, hole=0)).astype(np.float64)
    distance = np.delete(np.hypot(*np.mgrid[-3:4, -3:4]), 24)
    weights = ~np.isnan(near) / distance**6
    return np.where(weights.any(1), np.nansum(near * weights, 1) / weights.sum(1), values[mask])
