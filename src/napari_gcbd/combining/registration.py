"""Where a frame lies on the first: by its stars, or else by correlation."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from skimage.registration import phase_cross_correlation

from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.combining.places import Motion, grid, sampled
from napari_gcbd.combining.stars import WIDTH, find_stars, match_stars

_SURE = 7.0  # standard errors of a match. Noise alone reaches 5 somewhere in a million shifts
_SURE_AT_REST, _BETTER = 3.5, 2.5  # likewise: of a match with no search, and of a shift's gain
_FEW_STARS, _ALIKE = 5, 0.4  # with more, a match that is sure may still be of one star to another
_POINTLIKE = 0.2  # pixels, within which stars land on each other, and knots of tissue do not
_RIM, _PATCH = 8, 9  # pixels


class View:
    """A frame in grey, in σ of its noise, with zero for its usual level and for bad pixels.

    A mosaic's has a pixel for each 2×2 cell: its `pitch` is 2.
    """

    def __init__(self, grey: NDArray, pitch: int) -> None:
        self._pitch, self._area, self._stars = pitch, grey.size, find_stars(grey)
        rows, columns = (slice(max(0, n - TILE) // 2, (n + TILE) // 2) for n in grey.shape)
        self._middle, self._corner = grey[rows, columns].copy(), complex(columns.start, rows.start)

    @property
    def stars(self) -> NDArray:
        return self._in_frame(self._stars.places)

    def _in_frame(self, places: NDArray | complex) -> NDArray:
        return self._pitch * np.asarray(places) + (self._pitch - 1) * (0.5 + 0.5j)

    def motion_to(self, other: "View") -> Motion | None:
        motion, miss = match_stars(self._stars, other._stars, self._area) or (None, np.inf)
        if miss > _POINTLIKE:
            motion = self._correlated(other, motion)
        if motion is None:
            return None
        shift = self._in_frame(motion.shift) - motion.turn * self._in_frame(0j)
        return Motion(motion.turn, complex(shift))

    def _correlated(self, other: "View", by_stars: Motion | None) -> Motion | None:
        """A shift, unless a rough match of the stars fits the detail better."""
        first, second = _detail(self._middle), _detail(other._middle)
        starry = min(len(self.stars), len(other.stars)) >= _FEW_STARS
        shift = _shift(first, second, _ALIKE * starry)
        if by_stars is None:
            return shift

        def fit(motion: Motion) -> float:
            places = motion(grid(*first.shape) + self._corner) - self._corner
            return np.sum(first * sampled(second, places, 3, "constant"))

        return max(filter(None, (shift, by_stars)), key=fit)


def _detail(grey: NDArray) -> NDArray:
    """Band-passed, compressed so that no one ray or star leads, and faded towards the edges."""
    detail = ndimage.gaussian_filter(grey, WIDTH, output=float)
    detail -= ndimage.gaussian_filter(detail, 4 * WIDTH)
    detail = np.tanh(detail / max(1, 4 * np.median(abs(detail))))
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]).clip(0, _RIM) for n in grey.shape)
    return detail * np.outer(down, across)


def _shift(first: NDArray, other: NDArray, least_correlation: float) -> Motion | None:
    here, there = fft.fft2(first), fft.fft2(other)
    # The root mean square of the correlation over all shifts, by Parseval's theorem.
    if not (chance := np.linalg.norm(here * there) / first.size):
        return None
    shift, *_ = phase_cross_correlation(
        there, here, upsample_factor=50, space="fourier", normalization=None
    )
    moved = fft.ifft2(ndimage.fourier_shift(here, shift)).real
    peak, at_rest = np.sum(moved * other), np.sum(first * other)
    # Summed patch by patch, since photon noise is strongest just where the detail is.
    error = _PATCH * np.linalg.norm(
        ndimage.uniform_filter((moved - first) * (other - moved), _PATCH)
    )
    if at_rest > _SURE_AT_REST * chance and peak - at_rest <= _BETTER * error:
        return Motion()
    alike = least_correlation * np.linalg.norm(first) * np.linalg.norm(other)
    return Motion(1, complex(*shift[::-1])) if peak > max(_SURE * chance, alike) else None
