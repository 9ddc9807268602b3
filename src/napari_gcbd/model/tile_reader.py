"""Reading tiles. The planes that consecutive tiles share are read once."""

import math
from collections import deque
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Planes, as_floats, to_samples_first
from napari_gcbd.arrays.spikes.masks import finder_for
from napari_gcbd.arrays.tiles import TILE, Box, replaced, spans
from napari_gcbd.model.tile import TilePlane

_TILES_KEPT = 2  # the viewer works outwards from the plane in view, in both directions by turns


class TileReader:
    def __init__(self, planes: Planes, axis: int | None) -> None:
        self.planes, self.axis = planes.with_spikes(), axis
        self.spikes = finder_for(planes).set_aside
        self.saw_valid_pixel = False
        self._recent = deque[dict[tuple, TilePlane]](maxlen=0 if axis is None else _TILES_KEPT)

    def read(self, box: Box) -> list[TilePlane]:
        """The planes of a box, along `axis`."""
        boxes = planes_in(box, self.axis)
        known = {key: plane for tile in self._recent for key, plane in tile.items()}
        planes: list[TilePlane] = []
        for is_known, group in groupby(boxes, lambda plane: _key(plane) in known):
            run = list(group)
            if is_known:
                planes += [known[_key(plane)] for plane in run]
                continue
            size = math.prod(span.stop - span.start for span in run[0])
            for request in spans(len(run), max(1, TILE**2 // size)):
                planes += self._read(run[request])
        self._recent.append(dict(zip(map(_key, boxes), planes, strict=True)))
        return planes

    def _read(self, boxes: list[Box]) -> list[TilePlane]:
        """Consecutive planes, in one request: small ones cost more to ask for than to read."""
        image = self.planes
        whole = tuple(slice(a.start, b.stop) for a, b in zip(boxes[0], boxes[-1], strict=True))

        def split(part: NDArray) -> list[NDArray]:
            return [to_samples_first(p, image.axes) for p in np.split(part, len(boxes), axis)]

        axis = self.axis or 0
        variances = split(image.variance[whole]) if image.variance else [None] * len(boxes)
        given = image.fetch(whole)
        filled = self.spikes.filled(given, image.axes, image.channel_of(image.plane_of(whole)))
        fills = [None] * len(boxes) if filled is given else split(filled)
        self.saw_valid_pixel = self.saw_valid_pixel or not np.isnan(as_floats(given)).all()
        return list(map(TilePlane, split(given), variances, fills))


def planes_in(box: Box, axis: int | None) -> list[Box]:
    if axis is None:
        return [box]
    return [replaced(box, axis, slice(i, i + 1)) for i in range(box[axis].start, box[axis].stop)]


def _key(box: Box) -> tuple:
    return tuple((span.start, span.stop) for span in box)
