"""`combine`: from frames to one deep image, under the first frame's header."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import is_xarray
from napari_gcbd.arrays.planes import Planes, from_samples_first
from napari_gcbd.arrays.regions import region_of
from napari_gcbd.arrays.tiles import TILE, boxes
from napari_gcbd.combining.averaging import Average
from napari_gcbd.combining.frames import colours_of, frames_of
from napari_gcbd.combining.outliers import FEWEST_FRAMES
from napari_gcbd.combining.survey import Exposure, survey
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.progress import Monitor, Progress, Stop

_TILE_VALUES = 2**25  # in all the frames together, so that memory does not grow with their number
_SMALLEST_TILE = 64
_EVEN = 0.05  # a variance that scatters less than this is not worth a map


class Combination:
    """Frames that fit together. Until `run`, no more than a few windows are read."""

    def __init__(self, images: Any, axes: Any = None) -> None:
        self.frames = frames_of(images, axes)
        first = self.frames[0]
        self._colours = colours_of(first)
        self._source = first.planes.source or Image(first.planes.data, first.planes.axes)
        # Added last, a mosaic's colours would displace the axes that a FITS header numbers.
        at = 0 if hasattr(self._source.origin, "header") else len(first.axes)
        self._colour_axis = at if first.planes.is_mosaic else None
        self.axes, self.shape = (
            "".join(self._entries(first.planes.axes, "S")),
            self._entries(first.planes.shape, 3),
        )
        self.dtype = np.result_type(*{frame.dtype for frame in self.frames})
        if 3 * math.prod(self.shape) * self.dtype.itemsize > psutil.virtual_memory().available:
            raise GCBDError(
                f"A result of shape {self.shape} does not fit in memory with its halves. Combine "
                "a part of the frames' planes or area at a time."
            )

    def _entries(self, values: Any, of_colour: Any) -> Any:
        """From an entry for each of the input's axes, one for each of the result's."""
        if values is None:
            return None
        kept, at = self.frames[0].without_axis(values), self._colour_axis
        return kept if at is None else (*kept[:at], of_colour, *kept[at:])

    def image(self, mean: NDArray, count: int = 0) -> Image:
        """What described the first frame's own pixels is left behind."""
        source, origin = self._source, self._source.origin
        if origin is not None:
            origins = (frame.planes.source and frame.planes.source.origin for frame in self.frames)
            files = dict.fromkeys(file for own in origins if own for file in own.files)
            origin = origin.combined(tuple(files), self.shape, count)
        return replace(
            Image(mean, self.axes, f"{source.name} combined", origin=origin, mosaic=False),
            scale=self._entries(source.scale, 1.0),
            units=self._entries(source.units, NO_UNIT),
            translate=self._entries(source.translate, 0.0),
            channel_names=source.channel_names,
            channel_colours=source.channel_colours,
            spectral=self.frames[0].planes.spectral,
        )

    def run(self, register: bool, progress: Progress | None, stop: Stop | None) -> Planes:
        first, bands = self.frames[0], [band for own in self._colours for band in own]
        monitor = Monitor("register", progress, stop, len(self.frames))
        exposures = survey(self.frames, bands, register, monitor)
        side = math.isqrt(_TILE_VALUES // (len(exposures) * len(self._colours)))
        side = min(max(side, _SMALLEST_TILE), TILE)
        area = first.planes.height, first.planes.width
        tiles = list(product(first.plane_indices, boxes(area, (side, side))))
        monitor = Monitor("combine", progress, stop, len(tiles))
        average = Average(exposures, self._colours, monitor)
        mean, difference, variance = parts = [np.empty(self.shape, self.dtype) for _ in range(3)]
        slices = Planes(mean, self.axes).slices
        for plane, box in tiles:
            for whole, part in zip(parts, average.tile(plane, box), strict=True):
                whole[slices(region_of(plane, *box))] = from_samples_first(part, self.axes)
            monitor.advance()
        sample = np.ma.masked_invalid(variance.ravel()[:: 1 + variance.size // TILE**2])
        uneven = variance if sample.std() > _EVEN * sample.mean() else None
        image = self.image(mean, len(exposures))
        deep = Planes(replace(image, difference=difference, variance=uneven))
        if is_xarray(template := first.planes.template) and template.shape == self.shape:
            deep.template = template.copy(data=mean)
        monitor.note(self._summary(exposures, average))
        return deep

    def _summary(self, exposures: list[Exposure], average: Average) -> str:
        first, sentences = self.frames[0], [f"Combined {len(exposures)} frames."]
        if average.rejects:
            share = average.rejected / average.tested
            sentences.append(f"{share:.2%} of their pixels were rejected as rays or trails.")
        else:
            sentences.append(f"It takes {FEWEST_FRAMES} to reject cosmic rays and satellites.")
        gain = np.mean([level.gain for own in exposures for level in own.levels.values()])
        if abs(gain - 1) > 0.01:
            sentences.append(f"The result has {gain:.3g} times the flux of {first.name}.")
        if first.planes.is_mosaic:
            sentences.append("They are raw mosaics, and the result is in colour.")
            if not isinstance(first.planes.declared_mosaic, str):
                sentences.append("No header names their filters, so red and blue may be swapped.")
        return " ".join(sentences)


def combine(
    frames: Any,
    axes: str | None = None,
    *,
    register: bool = True,
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> Planes:
    """Turn two exposures or more into one deep image, whose two halves measure its noise.

    The frames are laid on the first, matched in transparency and sky, and weighted by their noise.
    From five frames up, cosmic rays and satellites are rejected. Raw mosaics come out in colour.
    A frame that cannot be registered is left out, and named in a note.

    Parameters
    ----------
    frames
        A list of arrays, `Image`s, `Planes` or layers of one shape, which may themselves be stacks.
        Or one stack, whose frames run along T, or else along Q.
    axes
        Those of each image in the list, or of the stack.
    register
        False if the frames are aligned already. Star fields may be turned; other images shifted.

    Returns
    -------
    `Planes` for `denoise`. Its `data` has the flux and the sky of the frames' plain mean, and its
    `source` is an `Image` with the first frame's header.

    Examples
    --------
    >>> clean = gcbd.denoise(gcbd.combine([odd, even]))  # doctest: +SKIP
    """
    return Combination(frames, axes).run(register, progress, stop)
