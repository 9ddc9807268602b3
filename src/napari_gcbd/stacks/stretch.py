"""Consecutive planes of one tile in one channel, and the noise to take from them."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import OFFSETS
from napari_gcbd.arrays.planes import as_floats, as_variance
from napari_gcbd.denoiser.channel import ChannelDenoiser, NeighbourPlanes
from napari_gcbd.profile.fixed_pattern import FixedPattern
from napari_gcbd.stacks.movie import noise_in_movie
from napari_gcbd.stacks.windows import Windows


@dataclass(frozen=True)
class Movie:
    """How the planes of one channel borrow from many others."""

    windows: Windows
    pattern: FixedPattern  # what far planes have in common, which may be less than near ones have
    merges: bool = True  # if not, what changes between planes is denoised in each alone


@dataclass(frozen=True)
class Stretch:
    """The lists have an entry for each plane. Arrays are (samples, height, width), as stored."""

    channel: Channel
    planes: Sequence[NDArray]
    variances: Sequence[NDArray | None]
    denoisers: Sequence[ChannelDenoiser]  # each adapted to its plane
    wanted: range  # the other planes are there to be borrowed from
    pattern: FixedPattern | None  # none if each plane is denoised alone
    movie: Movie | None = None  # none if planes borrow from their nearest neighbours only
    first: int = 0  # the index of the first plane in the whole stack
    corner: tuple[int, int] = (0, 0)  # and the row and column of the first pixel
    check: Callable[[], None] = lambda: None  # raises if the user has cancelled
    last_window: deque = field(default_factory=partial(deque, maxlen=1))  # shared between tiles

    def values(self, plane: int) -> NDArray:
        """float64, with NaN where bad."""
        return as_floats(self.planes[plane])

    def variance(self, plane: int) -> NDArray | None:
        variance = self.variances[plane]
        return None if variance is None else as_variance(variance)

    def neighbours(self, plane: int) -> NeighbourPlanes | None:
        if self.pattern is None or (self.movie and not self.movie.merges):
            return None
        beside = (plane + offset for offset in OFFSETS)
        planes = [self.planes[i] if 0 <= i < len(self.planes) else None for i in beside]
        return NeighbourPlanes(planes, self.pattern, seeks_spots=self.movie is None)

    def noise_of(self, plane: int) -> NDArray:
        """From the plane and its nearest neighbours alone."""
        self.check()
        denoiser, neighbours = self.denoisers[plane], self.neighbours(plane)
        return denoiser.noise_in(self.values(plane), neighbours, self.variance(plane))

    def cut(self, rows: slice, columns: slice) -> "Stretch":
        return replace(
            self,
            corner=(self.corner[0] + (rows.start or 0), self.corner[1] + (columns.start or 0)),
            planes=[plane[:, rows, columns] for plane in self.planes],
            variances=[None if v is None else v[:, rows, columns] for v in self.variances],
        )


def noise_in(stretch: Stretch) -> NDArray:
    """Of the wanted planes, as (planes, samples, height, width) in the image's units."""
    if stretch.movie is not None:
        return noise_in_movie(stretch, stretch.movie)
    wanted = stretch.wanted
    if len(wanted) == 1 or stretch.pattern is not None or stretch.variances[0] is not None:
        return np.stack([stretch.noise_of(plane) for plane in wanted])
    sharing = defaultdict(list)  # a plane whose noise has changed has a denoiser of its own
    for plane in wanted:
        sharing[id(stretch.denoisers[plane])].append(plane)
    noise = np.empty((len(stretch.planes), *stretch.planes[0].shape))
    for planes in sharing.values():
        stretch.check()
        values = np.stack([stretch.values(plane) for plane in planes])
        noise[planes] = stretch.denoisers[planes[0]].noise_in_each(values)
    return noise[wanted]
