"""Consecutive planes of one tile in one channel, and the noise to take from them."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import as_floats, as_variance
from napari_gcbd.arrays.tiles import PILE, spans
from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.stacks.windows import Movie


@dataclass(frozen=True)
class Sites:
    """The four stretches of a raw colour mosaic, whose noise is found together."""

    stretches: Sequence["Stretch"]
    noises: list[NDArray] = field(default_factory=list)  # once it has been


@dataclass(frozen=True)
class Stretch:
    """The lists have an entry for each plane. Arrays are (samples, height, width), as stored."""

    channel: Channel
    planes: Sequence[NDArray]
    variances: Sequence[NDArray | None]
    denoiser: ChannelDenoiser
    wanted: range  # the other planes are there to be borrowed from
    pattern: FixedPattern | None  # none if each plane is denoised alone
    movie: Movie | None = None  # none if planes borrow from their nearest neighbours only
    first: int = 0  # the index of the first plane in the whole stack
    corner: tuple[int, int] = (0, 0)  # and the row and column of the first pixel
    check: Callable[[], None] = lambda: None  # raises if the user has cancelled
    last_window: deque = field(default_factory=partial(deque, maxlen=1))  # shared between tiles
    sites: Sites | None = None  # of a mosaic, where this is one of four that go together

    def values(self, plane: int) -> NDArray:
        """float64, with NaN where bad."""
        return as_floats(self.planes[plane])

    def variance(self, plane: int) -> NDArray | None:
        variance = self.variances[plane]
        return None if variance is None else as_variance(variance)

    @cached_property
    def checksums(self) -> list[tuple[int, float] | None]:
        """None for a blank plane."""
        found: list[tuple[int, float] | None] = []
        for plane in range(len(self.planes)):
            values = np.ascontiguousarray(self.values(plane))
            is_blank = not np.fmax.reduce(values, None) > np.fmin.reduce(values, None)
            found.append(None if is_blank else (zlib.crc32(values.data), float(np.nansum(values))))
        return found

    @cached_property
    def originals(self) -> list[int]:
        """For each plane, the first that has its values. A repeat brings no new noise."""
        first: dict[object, int] = {}
        return [first.setdefault(own or plane, plane) for plane, own in enumerate(self.checksums)]

    def piles(self, planes: Sequence[int]) -> Iterator[Sequence[int]]:
        """Planes that are prepared at once, since small ones are slow alone."""
        most = PILE // self.planes[0][0].size if self.variances[0] is None else 1
        for at in spans(len(planes), max(1, most)):
            self.check()
            yield planes[at]

    def prepared(self, pile: Sequence[int]) -> tuple[NDArray, NDArray]:
        return self.denoiser.prepared(np.stack([self.values(plane) for plane in pile]))

    def cut(self, rows: slice, columns: slice) -> "Stretch":
        return replace(
            self,
            corner=(self.corner[0] + (rows.start or 0), self.corner[1] + (columns.start or 0)),
            planes=[plane[:, rows, columns] for plane in self.planes],
            variances=[None if v is None else v[:, rows, columns] for v in self.variances],
            sites=self.sites and Sites([own.cut(rows, columns) for own in self.sites.stretches]),
        )
