"""Where the spikes of an image are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import tiles
from napari_gcbd.arrays.planes import Planes, as_planes
from napari_gcbd.arrays.spikes.finder import SpikeFinder, changed
from napari_gcbd.arrays.spikes.rule import REACH


def finder_for(image: Planes) -> SpikeFinder:
    """One that finds none, where the image is to keep them as part of its noise."""
    return image.stored.spikes if image.stored.fills_spikes else SpikeFinder({})


def spikes_in(
    image: Planes, finder: SpikeFinder, box: tiles.Box, reach: int = REACH
) -> tuple[NDArray, NDArray]:
    """A box with its spikes filled, and where they are: at full `reach`, as in the whole plane."""
    halo = [reach if letter in "YX" and finder else 0 for letter in image.axes]
    outer, inner = tiles.with_halo(box, halo, image.shape)
    given = image.fetch(outer)
    despiked = finder.filled(given, image.axes, image.channel_of(image.plane_of(box)))
    return despiked[inner], changed(given[inner], despiked[inner])


def find_spikes(image: Any, axes: str | None = None) -> NDArray:
    """The hot pixels and cosmic rays that `denoise` fills, as booleans of the image's shape.

    A spike is sharper than the image's own detail, and lies beyond the tail of its noise. Where
    the specimen may be as sharp as a pixel, there are none.

    Examples
    --------
    >>> mask = gcbd.find_spikes(frame)  # doctest: +SKIP
    """
    planes = as_planes(image, axes).stored
    mask = np.zeros(planes.shape, bool)
    if finder := planes.spikes.sure:
        for box in tiles.boxes(planes.shape, tiles.tile_shape(planes.axes, planes.shape)):
            mask[box] = spikes_in(planes, finder, box)[1]
    return mask
