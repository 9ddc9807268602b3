"""Boxes of the input beside the same boxes of the result. The verdict sees nothing else.

The boxes depend on the input alone, so every way in gives one result the same verdict.
"""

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
from napari_gcbd.arrays.spikes.masks import spikes_in
from napari_gcbd.arrays.tiles import Box, replaced
from napari_gcbd.arrays.windows import Window
from napari_gcbd.checks.places import PLANES, Place
from napari_gcbd.learning.network.trunk import STRIDE
from napari_gcbd.progress import Monitor

_PIXELS = 2**18  # of each channel, and twice that of a large one. They take about half a second
_MOST_WINDOWS = 16
_RUN_SIDE, _RUN_PLANES = 128, 64  # at most; each plane costs a reading


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Arrays are (planes, samples, height, width), with NaN where bad."""

    image: Planes
    box: Box  # of the image as it is stored: one plane, or a run along one axis
    noisy: NDArray
    result: NDArray
    difference: NDArray | None = None  # of the input's halves

    @property
    def axis(self) -> int | None:
        """Along which the planes run."""
        spans = ((axis, self.box[axis]) for axis in stack_axes(self.image))
        return next((axis for axis, span in spans if span.stop > span.start + 1), None)

    @property
    def noun(self) -> str:
        """For one of the planes."""
        return PLANES.get(self.image.axes[self.axis or 0], "plane")

    def place(self, rows: slice, columns: slice, *, plane: int | None = None) -> Place:
        """Of part of the arrays, in one plane or in all."""
        image, box = self.image, self.box
        for letter, span in (("Y", rows), ("X", columns)):
            whole, step = box[image.axes.index(letter)], 2 if image.is_mosaic else 1
            ends = np.clip(step * np.array([span.start, span.stop]), 0, whole.stop - whole.start)
            box = replaced(box, image.axes.index(letter), slice(*(whole.start + ends).tolist()))
        if plane is not None and self.axis is not None:
            index = box[self.axis].start + int(plane)
            box = replaced(box, self.axis, slice(index, index + 1))
        return Place(box, image.axes, image.shape)

    def mask_of(self, place: Place | None) -> NDArray:
        """(height, width): its pixels, if it lies in these planes."""
        mask, step = np.zeros(self.noisy.shape[2:], bool), 2 if self.image.is_mosaic else 1
        pairs = list(zip(place.box, self.box, strict=True)) if place else []
        if pairs and all(b.start <= a.start and a.stop <= b.stop for a, b in pairs):
            spans = (pairs[self.image.axes.index(letter)] for letter in "YX")
            mask[
                *(slice((a.start - b.start) // step, (a.stop - b.start) // step) for a, b in spans)
            ] = True
        return mask


def excerpts_by_channel(
    image: Planes, read_result: Callable[[Box], NDArray], monitor: Monitor
) -> Iterator[tuple[Channel, list[Excerpt]]]:
    """Windows spread over a plane, or in a stack a run of planes. A mosaic's sites are channels."""
    sites = SITES if image.is_mosaic else 1
    size = math.prod(image.shape) // (image.channels * image.samples * sites)
    pixels = int(np.clip(size // 8, _PIXELS, 2 * _PIXELS))
    for index in range(image.channels):
        wanted = sites * (_PIXELS if stack_axes(image) else pixels)
        windows = read_sample([image], index, wanted, 2 * STRIDE, monitor)[:_MOST_WINDOWS]
        if not windows:
            continue
        read = []
        for box in _boxes(image, windows, pixels):
            monitor.check()
            # Whether a spike was kept or removed is no part of any check.
            noisy, spikes = spikes_in(image, image.spikes.set_aside, box, 2 * STRIDE)
            made = read_result(box)
            parts = [noisy, np.ma.where(spikes, noisy, made) if spikes.any() else made]
            read.append(
                (box, parts + ([] if image.difference is None else [image.difference[box]]))
            )
        for site in range(sites):
            for samples in sample_groups(windows):
                channel = Channel(sites * index + site, samples)
                cut = ((box, (_planes(image, p, channel) for p in parts)) for box, parts in read)
                yield channel, [Excerpt(image, box, *parts) for box, parts in cut]


def _boxes(image: Planes, windows: list[Window], pixels: int) -> list[Box]:
    """A stack's lie close together, since a result that is streamed is computed for them."""
    if not (axes := stack_axes(image)):
        return [image.slices(window.region) for window in windows]
    axis = max(axes, key=lambda axis: (image.axes[axis] == "T", image.shape[axis]))
    step = 2 if image.is_mosaic else 1
    side, fits = step * _RUN_SIDE, image.shape[axis] * image.height * image.width <= pixels
    if fits or image.height * image.width <= 2 * side**2:
        side = max(image.height, image.width)
    squares = (
        (_contrast(own.values[0, top : top + side, left : left + side]), own.region, top, left)
        for own in windows
        for top in range(0, max(1, own.region.height - side + 1), side)
        for left in range(0, max(1, own.region.width - side + 1), side)
    )
    _, window, top, left = max(squares)
    height, width = min(side, window.height), min(side, window.width)
    square = window._replace(top=window.top + top, left=window.left + left)
    box = image.slices(square._replace(height=height, width=width))
    length = min(pixels * step**2 // (height * width), _RUN_PLANES, image.shape[axis])
    start = min(box[axis].start // length * length, image.shape[axis] - length)
    run = replaced(box, axis, slice(start, start + length))
    is_whole = (height, width) == (window.height, window.width)
    return [run] if is_whole else [run, image.slices(window)]


def _contrast(values: NDArray) -> float:
    if not (known := ~np.isnan(values)).any():
        return 0.0
    level = np.where(known, values - values[known].mean(), 0)
    detail = ndimage.uniform_filter(level, 3) - ndimage.uniform_filter(level, 15)
    return float(np.abs(detail).mean())


def _planes(image: Planes, stored: NDArray, channel: Channel) -> NDArray:
    if image.is_mosaic:
        stored = stored[site_index(channel.index % SITES, image.axes)]
    planes = to_samples_first(stored, image.axes)
    return as_floats(planes.reshape(-1, image.samples, *planes.shape[1:])[:, channel.span])
