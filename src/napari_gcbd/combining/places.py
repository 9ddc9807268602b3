"""Places in a frame, as complex numbers, column + i·row, so that a turn is a product."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


class Motion(NamedTuple):
    """From a place in the first frame to the same place in another."""

    turn: complex = 1 + 0j
    shift: complex = 0j

    def __call__(self, places: Any) -> Any:
        return self.turn * places + self.shift

    def back(self, places: Any) -> Any:
        return (places - self.shift) / self.turn


def covers(image: NDArray, places: NDArray) -> NDArray:
    height, width = image.shape
    centred = places - complex(width - 1, height - 1) / 2
    return (abs(centred.real) <= width / 2) & (abs(centred.imag) <= height / 2)


def grid(rows: int, columns: int) -> NDArray:
    return np.arange(columns) + 1j * np.arange(rows)[:, None]


def sampled(image: NDArray, places: NDArray, order: int, mode: str = "nearest") -> NDArray:
    return ndimage.map_coordinates(image, [places.imag, places.real], order=order, mode=mode)


def patches(image: NDArray, places: NDArray, reach: int) -> tuple[NDArray, NDArray]:
    """The square round each place, NaN outside the image; and its pixels' own places."""
    steps = np.arange(-reach, reach + 1)
    at = np.round(places)[:, None, None] + steps + 1j * steps[:, None]
    values = ndimage.map_coordinates(image, [at.imag, at.real], float, order=0, cval=np.nan)
    return values, at
