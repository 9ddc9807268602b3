"""Where a frame lies on the first: by its stars, or else by correlation."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from skimage.registration import phase_cross_correlation

from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.combining.stars import WIDTH, Motion, find_stars, match_stars

_SURE = 7.0  # standard errors of a match. Noise alone reaches 5 somewhere in a million shifts
_SURE_AT_REST, _BETTER = 3.5, 2.5  # likewise: of a match with no search, and of a shift's gain
_FEW_STARS, _ALIKE = 5, 0.4  # with more, a match that is sure may still be of one star to another
_RIM = 8  # pixels


class View:
    """A frame in grey, in σ of its noise, with zero for its usual level and for bad pixels.

    A mosaic's has a pixel for each 2×2 cell: its `pitch` is 2.
    """

    def __init__(self, grey: NDArray, pitch: int) -> None:
        self._pitch, self._area, self._stars = pitch, grey.size, find_stars(grey)
        self._middle = grey[
            tuple(slice(max(0, n - TILE) // 2, (n + TILE) // 2) for n in grey.shape)
        ]

    @property
    def stars(self) -> NDArray:
        return self._in_frame(self._stars.places)

    def _in_frame(self, places: NDArray | complex) -> NDArray:
        return self._pitch * np.asarray(places) + (self._pitch - 1) * (0.5 + 0.5j)

    def motion_to(self, other: "View") -> Motion | None:
        motion = match_stars(self._stars, other._stars, self._area)
        if motion is None:
            starry = min(len(self.stars), len(other.stars)) >= _FEW_STARS
            motion = _shift(_detail(self._middle), _detail(other._middle), _ALIKE * starry)
        if motion is None:
            return None
        shift = self._in_frame(motion.shift) - motion.turn * self._in_frame(0j)
        return Motion(motion.turn, complex(shift))


def _detail(grey: NDArray) -> NDArray:
    """Band-passed, compressed so that no one ray or star leads, and faded towards the edges."""
    detail = ndimage.gaussian_filter(grey, WIDTH, output=float)
    detail -= ndimage.gaussian_filter(detail, 4 * WIDTH)
    detail = np.tanh(detail / max(1, 4 * np.median(abs(detail))))
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]).clip(0, _RIM) for n in grey.shape)
    return detail * np.outer(down, across)


def _chance(one: NDArray, other: NDArray) -> float:
    """From two spectra, their correlation's root mean square over all shifts (Parseval)."""
    return float(np.linalg.norm(one * other)) / one.size


def _shift(first: NDArray, other: NDArray, least_correlation: float) -> Motion | None:
    here, there = fft.fft2(first), fft.fft2(other)
    if not (chance := _chance(here, there)):
        return None
    shift, *_ = phase_cross_correlation(
        there, here, upsample_factor=50, space="fourier", normalization=None
    )
    moved = ndimage.fourier_shift(here, shift)
    peak, at_rest = np.vdot(moved, there).real / first.size, np.sum(first * other)
    gains = peak - at_rest > _BETTER * _chance(moved - here, there - moved)
    if at_rest > _SURE_AT_REST * chance and not gains:
        return Motion()
    alike = least_correlation * np.linalg.norm(first) * np.linalg.norm(other)
    return Motion(1, complex(*shift[::-1])) if peak > max(_SURE * chance, alike) else None
