"""The guides of a movie's frames, from the windows of time that hold them."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.denoiser.channel import Prepared
from napari_gcbd.denoiser.transfer import upload
from napari_gcbd.devices import CPU
from napari_gcbd.network.inputs import local_mean
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.stacks.drift import measure_drift, moved
from napari_gcbd.stacks.guide import guide_of
from napari_gcbd.stacks.stretch import Stretch
from napari_gcbd.stacks.windows import FEWEST_FRAMES, Movie

_FIELDS = 3  # frames on which the field is read; it belongs to the instrument, and hardly changes


def _read(stretch: Stretch, planes: list[int]) -> Prepared:
    """(frames, samples, height, width) in the first one's working units, with one field."""
    first, shape = stretch.denoisers[planes[0]], (len(planes), *stretch.planes[0].shape)
    values = torch.empty(shape, device=first.device)
    good, done = torch.empty_like(values, dtype=torch.bool), 0
    for pile in stretch.piles(planes):
        own, at = stretch.denoisers[pile[0]], slice(done, done := done + len(pile))
        parts = own.prepared(np.stack([stretch.values(plane) for plane in pile]))
        values[at], good[at] = (upload(part, first.device) for part in parts)
        values[at] = own.converted(values[at], first)
    variances = []
    for t in np.linspace(0, len(planes), 2 * _FIELDS + 1, dtype=int)[1::2]:
        stretch.check()
        own = stretch.denoisers[planes[t]]
        read = own.read(*own.prepared(stretch.values(planes[t])), stretch.variance(planes[t]))
        sigma = own.converted(own.sigma_of(read), first, offset=False)
        variances.append((sigma / first.table.sigma(local_mean(values[t]))).square())
    return Prepared(values, good, torch.stack(variances).mean(0).sqrt())


def _registered(frames: Prepared, corners: NDArray, shape: tuple[int, ...]) -> Prepared:
    """On a canvas that holds them all. What a frame does not cover is bad."""
    values, good = (part.new_empty(*part.shape[:2], *shape) for part in frames[:2])
    for t, corner in enumerate(corners):
        values[t] = moved(frames.values[t], corner, shape)
        good[t] = moved(F.pad(frames.good[t].float(), (1,) * 4), corner.round() + 1, shape) > 0
    return Prepared(values, good, moved(frames.field, corners.mean(0).round(), shape))


def _guides(stretch: Stretch, movie: Movie, planes: list[int]) -> Tensor:
    """Of distinct `planes`, each in its own place and working units."""
    denoiser, frames, pattern = stretch.denoisers[planes[0]], _read(stretch, planes), movie.pattern
    size = frames.values.shape[2:]
    sigma = denoiser.sigma_of(frames._replace(values=frames.values.mean(0)))
    shifts = measure_drift(frames.values, sigma, frames.good)
    first = np.floor(-shifts.max(0)).astype(int)
    if shifts.any():
        shape = tuple(np.ceil(-shifts.min(0)).astype(int) - first + size)
        frames = _registered(frames, first + shifts, shape)
        places = len(np.unique(shifts.round(), axis=0))  # over which the pattern is now spread
        pattern = FixedPattern(*(share / places for share in pattern))
    corner = first[0] + stretch.corner[0], first[1] + stretch.corner[1]
    guides = guide_of(denoiser, frames, pattern, movie.windows.frames, corner, stretch.check)
    del frames  # a full window needs the room
    return torch.stack(
        [
            denoiser.converted(moved(guide, -first - shift, size), stretch.denoisers[plane])
            for guide, shift, plane in zip(guides, shifts, planes, strict=True)
        ]
    )


def _window(stretch: Stretch, movie: Movie, window: range) -> dict[Hashable, Tensor]:
    """Its guides, by their planes' checksums. The tile before may have left them."""
    distinct: dict[Hashable, int] = {}  # a repeat brings no new noise
    for plane in range(window.start - stretch.first, window.stop - stretch.first):
        if checksum := stretch.checksums[plane]:
            distinct.setdefault(checksum, plane)
    key = stretch.channel, stretch.corner, list(distinct)
    with suppress(IndexError):
        left, guides = stretch.last_window.pop()
        if left == key:
            return guides
        del guides
    if len(distinct) < FEWEST_FRAMES:
        return {}
    guides = dict(zip(distinct, _guides(stretch, movie, list(distinct.values())), strict=True))
    # On a GPU tiles run side by side, each on its own stream.
    if max(distinct.values()) >= stretch.wanted.stop and stretch.denoisers[0].device == CPU:
        stretch.last_window.append((key, guides))
    return guides


def guides_for(stretch: Stretch, movie: Movie) -> Callable[[int], Tensor]:
    """Each plane's. It is the same, whichever planes of the tile are wanted."""
    of_window = cache(lambda window: _window(stretch, movie, window))
    tile, shape = stretch.first + stretch.wanted.start, stretch.planes[0].shape

    def guide(plane: int) -> Tensor:
        total = torch.zeros(shape, device=stretch.denoisers[0].device)
        for window, share in movie.windows.shares(tile, stretch.first + plane):
            total += share * of_window(window).get(stretch.checksums[plane], 0)
        return total

    return guide
