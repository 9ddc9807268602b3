"""Grey planes with a margin of NaN, in which a few scattered pixels are looked at by flat index."""

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.signal.sliding import sliding

MARGIN = 8
_UPPER_QUARTILE = 1.15 * 6**0.5  # of the size of a second difference, in Gaussian sigmas
_DEEP_DIP = 2.4  # sigmas. One dip in a hundred of Gaussian noise has 2


def opened(values: NDArray, side: int) -> NDArray:
    """Less all that is bright and thinner than `side`. A square with a bad pixel does not count."""
    lowest = sliding(np.minimum, values, (side, side))
    return sliding(np.fmax, padded(lowest, side - 1), (side, side))


def padded(values: NDArray, margin: int) -> NDArray:
    height, width = values.shape[1:]
    wider = np.full((len(values), height + 2 * margin, width + 2 * margin), np.nan, values.dtype)
    wider[:, margin:-margin, margin:-margin] = values
    return wider


def quantile(rows: NDArray, share: float) -> NDArray:
    """Of each row's known values. numpy's `nanquantile` loops over the rows in Python."""
    rank = share * np.maximum(np.sum(~np.isnan(rows), 1) - 1, 0)
    ordered, each = np.sort(rows), np.arange(len(rows))
    return (
        ordered[each, np.floor(rank).astype(int)] + ordered[each, np.ceil(rank).astype(int)]
    ) / 2


class Pixels:
    """Of (planes, height, width), with NaN where bad."""

    def __init__(self, values: NDArray) -> None:
        self.values = padded(values, MARGIN)
        self.flat, self.row = self.values.ravel(), self.values.shape[2]
        self.sides = np.array([-1, 1, -self.row, self.row])

    def square(self, reach: int, hole: int = -1) -> NDArray:
        """Offsets from a pixel, without those within `hole` of it."""
        rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        return (rows * self.row + columns)[np.maximum(abs(rows), abs(columns)) > hole]

    def around(self, at: NDArray, offsets: NDArray) -> NDArray:
        return self.flat[at[:, None] + offsets]

    def ground(self, at: NDArray) -> NDArray:
        return quantile(self.around(at, self.square(3, hole=1)), 0.5)

    def sigma(self, at: NDArray) -> NDArray:
        """Of the noise and the fine texture. Steps of two see correlated noise, and one colour.

        Spikes are bright, so the dips between them show how heavy the noise's own tail is.
        """
        near = self.around(at, self.square(6)).reshape(-1, 13, 13)
        both = np.concatenate([near, near.mT], 2)
        bends = np.abs(both[:, 4:] - 2 * both[:, 2:-2] + both[:, :-4]).reshape(-1, 9 * 26)
        capped = np.minimum(both, self.ground(at)[:, None, None])  # a track has dips of its own
        dips = (np.minimum(capped[:, 2:], capped[:, :-2]) - capped[:, 1:-1]).reshape(-1, 11 * 26)
        return np.fmax(quantile(bends, 0.75) / _UPPER_QUARTILE, quantile(dips, 0.99) / _DEEP_DIP)

    def inside(self, flat: NDArray) -> NDArray:
        return flat.reshape(self.values.shape)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
