"""Boxes of the input beside the same boxes of the result. The verdict sees nothing else."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.channels import Channel, read_sample, sample_groups
from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.neighbours import stack_axes
from napari_gcbd.arrays.planes import Planes, as_floats, to_samples_first
from napari_gcbd.arrays.tiles import Box, replaced
from napari_gcbd.arrays.windows import Window
from napari_gcbd.checks import places
from napari_gcbd.network.trunk import STRIDE
from napari_gcbd.progress import Monitor
from napari_gcbd.spikes.finder import spikes_in

PIXELS = 2**18  # of each channel. They take about half a second
_RUN_PLANES = (8, 64)  # the fewest and the most: light curves need some, and each costs a reading
_RUN_SIDE, _WHOLE_PLANE = 128, 192**2  # a run is cut from planes larger than that
_TESTED_SHARE, _MOST_PIXELS = 1 / 8, 2 * PIXELS  # of a large result at hand; about 60 MB
_MOST_WINDOWS = 16


@dataclass(frozen=True, eq=False)
class Place:
    """Where an excerpt lies, and places within it in words."""

    image: Planes
    box: Box  # of the image as it is stored: one plane, or a run along one axis

    def _pixel(self, letter: str, index: int) -> int:
        span, step = self.box[self.image.axes.index(letter)], 2 if self.image.is_mosaic else 1
        return min(span.start + step * int(index), span.stop)

    def planes_in_words(self, plane: int | None = None) -> str:
        """Empty for an image of one plane. `plane` picks one of a run."""
        words = []
        for axis in stack_axes(self.image):
            first, last = self.box[axis].start, self.box[axis].stop - 1
            if plane is not None and last > first:
                first = last = first + int(plane)
            name = {"T": "frame", "Z": "slice"}.get(self.image.axes[axis], "plane")
            words.append(f"{name} {first}" if first == last else f"{name}s {first} to {last}")
        return f" of {', '.join(words)}" if words else ""

    def point_in_words(self, row: int, column: int, plane: int | None = None) -> str:
        where = f"row {self._pixel('Y', row)}, column {self._pixel('X', column)}"
        return where + self.planes_in_words(plane)

    def area(self, rows: slice, columns: slice) -> places.Place:
        box = self.box
        for letter, span in (("Y", rows), ("X", columns)):
            pixels = slice(self._pixel(letter, max(span.start, 0)), self._pixel(letter, span.stop))
            box = replaced(box, self.image.axes.index(letter), pixels)
        return places.Place(box, self.image.axes, self.image.shape)

    def area_in_words(self, rows: slice, columns: slice) -> str:
        top, bottom = (self._pixel("Y", n) for n in (rows.start, rows.stop))
        left, right = (self._pixel("X", n) for n in (columns.start, columns.stop))
        down = ("top", "", "bottom")[int(1.5 * (top + bottom) / self.image.height)]
        across = ("left", "", "right")[int(1.5 * (left + right) / self.image.width)]
        part = f"at the {f'{down} {across}'.strip()}" if down or across else "in the middle"
        pixels = f"rows {top} to {bottom - 1}, columns {left} to {right - 1}"
        return f"{part} ({pixels}{self.planes_in_words()})"


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Arrays are (planes, samples, height, width), with NaN where bad."""

    noisy: NDArray
    result: NDArray
    place: Place
    difference: NDArray | None = None  # of the input's halves


@dataclass(frozen=True)
class Result:
    read: Callable[[Box], NDArray]
    at_hand: bool = True  # if not, each box is computed as it is read, and few are asked for
    axis: int | None = None  # along which planes borrowed
    tile_length: int = 1  # along that axis: these planes are computed together


def excerpts_by_channel(
    image: Planes, result: Result, monitor: Monitor
) -> Iterator[tuple[Channel, list[Excerpt]]]:
    """Windows spread over each channel, and in a stack a run of planes.

    The sites of a mosaic are channels.
    """
    sites, pixels = SITES if image.is_mosaic else 1, PIXELS
    if result.at_hand:
        share = _TESTED_SHARE * math.prod(image.shape) / (image.channels * image.samples * sites)
        pixels = int(np.clip(share, PIXELS, _MOST_PIXELS))
    for index in range(image.channels):
        windows = read_sample([image], index, sites * pixels, 2 * STRIDE, monitor)[:_MOST_WINDOWS]
        if not windows:
            continue
        read = []
        for box in _boxes(image, windows, result):
            monitor.check()
            # Whether a spike was kept or removed is no part of any test.
            noisy, spikes = spikes_in(image, image.spikes.set_aside, box, 2 * STRIDE)
            made = result.read(box)
            read.append((box, (noisy, np.ma.where(spikes, noisy, made) if spikes.any() else made)))
        for site in range(sites):
            for samples in sample_groups(windows):
                channel = Channel(sites * index + site, samples)
                yield channel, [_excerpt(Place(image, box), channel, *pair) for box, pair in read]


def _boxes(image: Planes, windows: list[Window], result: Result) -> list[Box]:
    boxes = [image.slices(window.region) for window in windows]
    if not (axes := stack_axes(image)) or (result.axis is None and not result.at_hand):
        return boxes
    if (axis := result.axis) is None:
        axis = max(axes, key=lambda axis: (image.axes[axis] == "T", image.shape[axis]))
    run = _run(image, windows, axis)
    if not result.at_hand and result.tile_length > 1:
        span, tile = run[axis], result.tile_length
        start = span.start // tile * tile
        run = replaced(run, axis, slice(start, start + min(span.stop - span.start, tile)))
    share = (
        math.prod(span.stop - span.start for span in run) * image.channels / math.prod(image.shape)
    )
    if share > 1 / 2 or not result.at_hand:  # a plane would cost all those that it borrows from
        return [run]
    return [run, *boxes[: max(1, len(boxes) // 2)]]


def _run(image: Planes, windows: list[Window], axis: int) -> Box:
    """Through the square with the most in it."""
    step = 2 if image.is_mosaic else 1
    whole = image.height * image.width <= _WHOLE_PLANE * step**2
    side = max(image.height, image.width) if whole else step * _RUN_SIDE
    squares = [
        (
            _contrast(window.values[:, top : top + side, left : left + side]),
            window.region,
            top,
            left,
        )
        for window in windows
        for top in range(0, max(1, window.region.height - side + 1), side)
        for left in range(0, max(1, window.region.width - side + 1), side)
    ]
    _, region, top, left = max(squares)
    height, width = min(side, region.height), min(side, region.width)
    square = region._replace(
        top=region.top + top, left=region.left + left, height=height, width=width
    )
    box = image.slices(square)
    length = min(
        int(np.clip(PIXELS * step**2 // (height * width), *_RUN_PLANES)), image.shape[axis]
    )
    start = int(np.clip(box[axis].start - length // 2, 0, image.shape[axis] - length))
    return replaced(box, axis, slice(start, start + length))


def _contrast(values: NDArray) -> float:
    known = ~np.isnan(values[0])
    if not known.any():
        return 0.0
    level = np.where(known, values[0] - values[0][known].mean(), 0)
    return float(
        np.abs(ndimage.uniform_filter(level, 3) - ndimage.uniform_filter(level, 15)).mean()
    )


def _excerpt(place: Place, channel: Channel, noisy: NDArray, result: NDArray) -> Excerpt:
    image = place.image
    halves = image.difference
    difference = None if halves is None else _as_planes(image, halves[place.box], channel)
    noisy, result = (_as_planes(image, own, channel) for own in (noisy, result))
    return Excerpt(noisy, result, place, difference)


def _as_planes(image: Planes, stored: NDArray, channel: Channel) -> NDArray:
    if image.is_mosaic:
        stored = stored[site_index(channel.index % SITES, image.axes)]
    planes = to_samples_first(stored, image.axes)
    return as_floats(planes.reshape(-1, image.samples, *planes.shape[1:])[:, channel.span])
