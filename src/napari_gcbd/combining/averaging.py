"""The second pass: the weighted mean of the frames and of their two halves, a tile at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.tiles import Box, with_halo
from napari_gcbd.combining.frames import Band
from napari_gcbd.combining.outliers import FEWEST_FRAMES, SHORTEST_TRAIL, consensus, outliers
from napari_gcbd.combining.places import Motion, covers, grid, sampled
from napari_gcbd.combining.survey import Exposure, Key
from napari_gcbd.progress import Monitor

_ORDER = 3  # of the spline
_MARGIN = 12  # pixels, within which the spline of a mosaic's site has died away
_HALO = SHORTEST_TRAIL // 2
_EQUAL = 1.5  # weights nearer than this to the median gain nothing, and would favour dim frames


@dataclass(frozen=True)
class Share:
    """What a frame's band is to the mean, in which its values are `scale` · values + `offset`."""

    scale: float
    offset: float
    step: float  # of its noise, after scaling
    variance: float  # of its noise, over the frames' median
    weight: float


def shares_of(exposures: Sequence[Exposure], key: Key) -> list[Share]:
    """The result has the flux and the sky of the frames' plain mean."""
    noises, gains, skies = map(np.array, zip(*(e.levels[key] for e in exposures), strict=True))
    scales = gains.mean() / gains
    sigmas, steps = noises.T * scales
    usual = np.median(sigmas[sigmas > 0]) if sigmas.any() else 1
    variances = np.where(sigmas > 0, sigmas / usual, 1) ** 2
    weights = np.where(abs(np.log(variances)) < np.log(_EQUAL), 1, 1 / variances)
    columns = np.array([scales, skies.mean() - scales * skies, steps, variances, weights])
    return [Share(*row) for row in columns.T.tolist()]


def halves_of(weights: Sequence[float]) -> list[int]:
    """Each frame joins the lighter half, so that equal ones take turns and both see any drift."""
    totals, halves = [0.0, 0.0], []
    for weight in weights:
        halves.append(half := int(totals[1] < totals[0]))
        totals[half] += weight
    return halves


@dataclass(eq=False)
class _Cut:
    """The part of a frame's band that covers a tile, in the result's units."""

    values: NDArray
    motion: Motion  # from the tile to `values`
    share: Share
    half: int

    def nearest(self, tile: NDArray) -> NDArray:
        places = self.motion(tile)
        return np.where(covers(self.values, places), sampled(self.values, places, 0), np.nan)

    def reject(self, median: NDArray, noise: NDArray) -> int:
        if not self.share.step:
            return 0
        places = self.motion.back(grid(*self.values.shape))
        expected = np.where(covers(median, places), sampled(median, places, 1), np.nan)
        found = outliers(self.values, expected, self.share.step * sampled(noise, places, 0))
        self.values[found] = np.nan
        return int(found.sum())

    def resampled(self, tile: NDArray) -> NDArray:
        """NaN wherever a bad pixel would have a say."""
        if self.motion.turn == 1 and self.motion.shift == np.round(self.motion.shift):
            return self.nearest(tile)
        places, good = self.motion(tile), np.isfinite(self.values)
        usable = covers(self.values, places)
        if not good.all():
            usable &= sampled(good.astype(np.float32), places, 1) > 0.95
        level = self.values[good].mean() if good.any() else 0
        smooth = sampled(filled(self.values - level, good), places, _ORDER) + level
        return np.where(usable, smooth, np.nan)


class Average:
    """`rejected` counts the outliers so far, as a share of all that were tested."""

    def __init__(
        self, exposures: Sequence[Exposure], colours: list[list[Band]], monitor: Monitor
    ) -> None:
        self._exposures, self._colours, self._monitor = exposures, colours, monitor
        self._shares = {key: shares_of(exposures, key) for key in exposures[0].levels}
        weights = [[share.weight for share in shares] for shares in self._shares.values()]
        self._halves = halves_of(np.mean(weights, axis=0))
        self.rejects = len(exposures) >= FEWEST_FRAMES
        self.rejected, self.tested = 0, 0

    def tile(self, plane: tuple[int, ...], box: Box) -> NDArray:
        """The mean, the difference, and the relative variance: (3, samples, height, width)."""
        first = self._exposures[0].frame.planes
        outer, inner = with_halo(box, [_HALO * self.rejects] * 2, (first.height, first.width))
        tile = grid(*(span.stop - span.start for span in outer))
        corner = complex(outer[1].start, outer[0].start)
        by_frame = [self._cuts(n, plane, tile, corner) for n in range(len(self._exposures))]
        results = []
        for colour in zip(*by_frame, strict=True):
            cuts = [cut for of_frame in colour for cut in of_frame]
            if self.rejects:
                self._reject(cuts, tile)
            results.append(self._averaged(cuts, tile[inner]))
        return np.stack(results, axis=1)

    def _cuts(
        self, number: int, plane: tuple[int, ...], tile: NDArray, corner: complex
    ) -> list[list[_Cut]]:
        """Of one frame, for each colour."""
        self._monitor.check()
        frame, motion = self._exposures[number].frame, self._exposures[number].motion
        ends = motion(corner + tile[[0, 0, -1, -1], [0, -1, 0, -1]])
        rows, columns = _span(ends.imag, frame.planes.height), _span(ends.real, frame.planes.width)
        window = frame.read(plane, rows, columns)
        start = motion(corner) - complex(columns.start, rows.start)

        def cut(band: Band) -> _Cut:
            share = self._shares[frame.channel_of(plane), band][number]
            values = share.scale * band.of(window) + share.offset
            own = Motion(motion.turn / band.pitch, band.own(start))
            return _Cut(values, own, share, self._halves[number])

        return [[cut(band) for band in bands] for bands in self._colours]

    def _reject(self, cuts: list[_Cut], tile: NDArray) -> None:
        stack = np.empty((len(cuts), *tile.shape), cuts[0].values.dtype)
        for layer, cut in zip(stack, cuts, strict=True):
            self._monitor.check()
            layer[:] = cut.nearest(tile)
        median, noise = consensus(stack)
        for cut in cuts:
            self._monitor.check()
            self.rejected += cut.reject(median, noise)
            self.tested += cut.values.size

    def _averaged(self, cuts: list[_Cut], tile: NDArray) -> NDArray:
        sums, weights, variances = np.zeros((3, 2, *tile.shape))
        for cut in cuts:
            self._monitor.check()
            values = cut.resampled(tile)
            weight = cut.share.weight * np.isfinite(values)
            sums[cut.half] += weight * np.nan_to_num(values)
            weights[cut.half] += weight
            variances[cut.half] += weight**2 * cut.share.variance
        with np.errstate(invalid="ignore"):  # 0/0 is NaN, as it should be
            of_mean = variances.sum(0) / weights.sum(0) ** 2
            of_difference = (variances / weights**2).sum(0)
            difference = np.subtract(*sums / weights) * np.sqrt(of_mean / of_difference)
            return np.stack([sums.sum(0) / weights.sum(0), difference, of_mean])


def _span(ends: NDArray, length: int) -> slice:
    """From an even pixel, and never empty, even for a tile that the frame does not reach."""
    start = int(np.clip(ends.min() - _MARGIN, 0, length - 2)) // 2 * 2
    return slice(start, int(np.clip(ends.max() + _MARGIN, start + 2, length)))
