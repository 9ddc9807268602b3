"""What the peaks of the blocks say of rare events: their shape and sizes, and if they are stars."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks.contrasts import standard_moment

SIDE = 5
SHARP = 0.9  # of a detector's event lies in 2×2 pixels; light from the optics spreads further

_CORE, _NEAR = slice(2, 4), slice(1, 5)  # of a patch: the 2×2, and those with their neighbours
_CLUSTERS = ((1, 1), (1, 2), (2, 1), (2, 2))
_CLEAR = 4.0  # robust sigmas, which Gaussian noise passes at one pixel in 30,000
_FEWEST = 8  # peaks, whose mean has a third of the noise of one
_STRONGEST = 1 / 500  # of the pixels: about one peak in two blocks


def _patches(blocks: NDArray) -> NDArray:
    """(blocks, rows, columns, samples, 5, 5), as a view."""
    return np.moveaxis(sliding_window_view(blocks, (SIDE, SIDE), (2, 3)), 1, 3)


def _sums(blocks: NDArray, cluster: tuple[int, int]) -> NDArray:
    """Over a cluster at the core of each patch."""
    grey = _patches(blocks.mean(1, keepdims=True))[:, :, :, 0, _CORE, _CORE]
    return np.sum([grey[..., y, x] for y, x in np.ndindex(cluster)], axis=0)


def _peaks(sums: NDArray) -> tuple[NDArray, ...]:
    """The places of the local maxima, the highest first.

    Those on a block's rim are left out, since they may be the flanks of others.
    """
    is_peak = sums == ndimage.maximum_filter(sums, 3, mode="constant", cval=np.inf, axes=(1, 2))
    return tuple(np.argwhere(is_peak)[np.argsort(-sums[is_peak], kind="stable")].T)


def hold_sources(blocks: NDArray) -> bool:
    """Whether the strongest peaks spread as faint stars or spots do.

    Correlated noise spreads its troughs just as far, so the two are added, and it cancels.
    """
    blocks = blocks - np.median(blocks, (2, 3), keepdims=True)
    sums = _sums(blocks, (2, 2))
    count, shapes = max(_FEWEST, int(_STRONGEST * sums.size)), []
    for sign in (1, -1):
        strongest = tuple(index[:count] for index in _peaks(sign * sums))
        shapes.append(_patches(blocks)[strongest].sum((0, 1)))
    both = shapes[0] + shapes[1]
    core = max(abs(shape[_CORE, _CORE].sum()) for shape in shapes)
    spread = both[_NEAR, _NEAR].sum() - both[_CORE, _CORE].sum()
    return bool(core < SHARP * (core + spread))


@dataclass(frozen=True)
class Events:
    """The commonest kind of peak that stands clear of the noise."""

    shape: NDArray  # (samples, 5, 5), with a greatest magnitude of one
    sizes: NDArray  # of each, in falling order
    pixels: int  # that were searched

    @staticmethod
    def find(blocks: NDArray) -> "Events | None":
        # The cluster that fits the events gathers them best, and so has the heaviest tails.
        every = (_sums(blocks, cluster) for cluster in _CLUSTERS)
        sums = max(every, key=lambda each: standard_moment(each, 4))
        sums = (sums - np.median(sums)) * np.sign(standard_moment(sums, 3))
        peaks = _peaks(sums)
        clear = sums[peaks] > _CLEAR * 1.4826 * np.median(np.abs(sums))
        if clear.sum() < _FEWEST:
            return None
        peaks = tuple(index[clear] for index in peaks)
        shape = _patches(blocks)[peaks].mean(0)
        height = np.abs(shape).max()
        sizes = height * sums[peaks] / sums[peaks].mean()
        return Events(shape / height, sizes, sums[:, 1:-1, 1:-1].size)

    def size_at(self, rates: NDArray) -> NDArray:
        """The size that these shares of the pixels reach."""
        return np.interp(rates * self.pixels, np.arange(len(self.sizes)), self.sizes, right=0)
