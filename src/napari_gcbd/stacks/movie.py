"""The guides of a movie's frames, from the windows of time that hold them."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.denoiser.channel import Prepared
from napari_gcbd.denoiser.transfer import upload
from napari_gcbd.learning.devices import CPU
from napari_gcbd.stacks.drift import measure_drift, moved
from napari_gcbd.stacks.guide import guide_of
from napari_gcbd.stacks.stretch import Stretch
from napari_gcbd.stacks.windows import FEWEST_FRAMES, Movie

_FIELDS = 3  # frames on which the field is read; it belongs to the instrument, and hardly changes


def _read(stretch: Stretch, planes: list[int]) -> Prepared:
    """(frames, samples, height, width), with one field."""
    denoiser = stretch.denoiser
    parts = zip(*map(stretch.prepared, stretch.piles(planes)), strict=True)
    values, good = (upload(np.concatenate(part), denoiser.device) for part in parts)
    fields = []
    for t in np.linspace(0, len(planes), 2 * _FIELDS + 1, dtype=int)[1::2]:
        stretch.check()
        fields.append(denoiser.with_field(values[t], good[t], stretch.variance(planes[t])).field)
    return Prepared(values, good, torch.stack(fields).square().mean(0).sqrt())


def _registered(frames: Prepared, corners: NDArray, shape: tuple[int, ...]) -> Prepared:
    """On a canvas that holds them all. What a frame does not cover is bad."""
    values, good = (part.new_empty(*part.shape[:2], *shape) for part in frames[:2])
    for t, corner in enumerate(corners):
        values[t] = moved(frames.values[t], corner, shape)
        good[t] = moved(F.pad(frames.good[t].float(), (1,) * 4), corner.round() + 1, shape) > 0
    return Prepared(values, good, moved(frames.field, corners.mean(0).round(), shape))


def _guides(stretch: Stretch, movie: Movie, planes: list[int]) -> list[Tensor]:
    """Of distinct `planes`, each in its own place."""
    denoiser, frames = stretch.denoiser, _read(stretch, planes)
    size = frames.values.shape[2:]
    sigma = denoiser.sigma_of(frames._replace(values=frames.values.mean(0)))
    shifts = measure_drift(frames.values, sigma, frames.good)
    first = np.floor(-shifts.max(0)).astype(int)
    if shifts.any():
        shape = tuple(np.ceil(-shifts.min(0)).astype(int) - first + size)
        frames = _registered(frames, first + shifts, shape)
        places = len(np.unique(shifts.round(), axis=0))  # over which the pattern is now spread
        movie = movie._replace(pattern=FixedPattern(*(share / places for share in movie.pattern)))
    corner = first[0] + stretch.corner[0], first[1] + stretch.corner[1]
    guides = guide_of(denoiser, frames, movie, corner, stretch.check)
    del frames  # a full window needs the room
    return [moved(own, -first - shift, size) for own, shift in zip(guides, shifts, strict=True)]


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
    if max(distinct.values()) >= stretch.wanted.stop and stretch.denoiser.device == CPU:
        stretch.last_window.append((key, guides))
    return guides


def guides_for(stretch: Stretch, movie: Movie) -> Callable[[int], Tensor]:
    """Each plane's. It is the same, whichever planes of the tile are wanted."""
    of_window = cache(lambda window: _window(stretch, movie, window))
    tile, shape = stretch.first + stretch.wanted.start, stretch.planes[0].shape

    def guide(plane: int) -> Tensor:
        total = torch.zeros(shape, device=stretch.denoiser.device)
        for window, share in movie.windows.shares(tile, stretch.first + plane):
            total += share * of_window(window).get(stretch.checksums[plane], 0)
        return total

    return guide
