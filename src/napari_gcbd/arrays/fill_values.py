"""Numbers such as -9999 or 1e30, which stand for "no data" and are masked as they are read.

They are told from light by two things, neither of which depends on the image's scale or offset.
They lie absurdly far from the usual level; and nothing beside them leads there, as a star's wings
or a dark frame's noise do.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

# Choices, in typical steps between pixels. No 8-bit pixel is so dark, and no 16-bit one so hot.
BELOW, ABOVE = 300, 1e6
KIN = 10  # the ratio of two neighbours' heights. A source 1.2 pixels wide falls by 7
_SAMPLED = 2**14  # pixels
_PAIRS = np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[:, :]  # pixels, and their neighbours along an axis


def level_and_step(windows: Iterable[NDArray]) -> NDArray:
    """(2, samples), from the first window in which anything varies. NaN for a blank sample."""
    for window in windows:
        rows = window[:, :: 1 + window[0].size // _SAMPLED]
        with np.errstate(over="ignore"):
            steps = np.abs(rows[..., 2:] - rows[..., :-2])  # two apart, as a mosaic's colours are
        if (varies := steps > 0).any():
            each = zip(rows[..., 2:], steps, varies, strict=True)
            return np.array([[_middle(row[at]), _middle(step[at])] for row, step, at in each]).T
    return np.full((2, len(window)), np.nan)


def _middle(values: NDArray) -> float:
    return np.quantile(values, 0.5, method="lower") if values.size else np.nan


@dataclass(frozen=True, eq=False)
class FillValues:
    """The arrays have the image's axes, with length one along all but C and S."""

    axes: str
    level: NDArray
    step: NDArray

    def masked(self, part: NDArray, index: tuple[slice, ...]) -> NDArray:
        """Part of the image. Its `index` matters only along C and S."""
        own = tuple(s if a in "CS" else slice(None) for a, s in zip(self.axes, index, strict=True))
        level, step, values = self.level[own], self.step[own], np.ma.getdata(part)
        with np.errstate(all="ignore"):
            low, high = level - BELOW * step, level + ABOVE * step
            # Two quick passes spare nearly every part the rest.
            least, most = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
            if not ((least < low).any() or (most > high).any()):
                return part
            fills = ((values < low) | (values > high)) & ~self._has_kin(values - level)
        return np.ma.masked_array(part, fills) if fills.any() else part

    def _has_kin(self, heights: NDArray) -> NDArray:
        """Whether a pixel has a neighbour of about its height, but not exactly."""
        heights = np.moveaxis(heights, [self.axes.index(a) for a in "YX"], (-2, -1))
        found = np.zeros(heights.shape, bool)
        for (y, to_y), (x, to_x) in product(_PAIRS, repeat=2):
            ratio = heights[..., to_y, to_x] / heights[..., y, x]
            found[..., y, x] |= (ratio != 1) & (ratio > 1 / KIN) & (ratio < KIN)
        return np.moveaxis(found, (-2, -1), [self.axes.index(a) for a in "YX"])
