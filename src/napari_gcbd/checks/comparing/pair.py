"""An input and its result, which may be of only part of it."""

from typing import NamedTuple

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import Box


class Pair(NamedTuple):
    noisy: Planes
    result: Planes
    covered: Box  # the part of the input that the result is of
