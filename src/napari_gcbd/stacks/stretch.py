"""Consecutive planes of one tile in one channel, and the noise to take from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import OFFSETS
from napari_gcbd.arrays.planes import as_floats, as_variance
from napari_gcbd.denoiser.channel import ChannelDenoiser, NeighbourPlanes
from napari_gcbd.profile.fixed_pattern import FixedPattern


@dataclass(frozen=True)
class Stretch:
    """The lists have an entry for each plane. Arrays are (samples, height, width), as stored."""

    channel: Channel
    planes: Sequence[NDArray]
    variances: Sequence[NDArray | None]
    denoisers: Sequence[ChannelDenoiser]  # each adapted to its plane
    wanted: range  # the other planes are there to be borrowed from
    pattern: FixedPattern | None  # none if each plane is denoised alone

    def values(self, plane: int) -> NDArray:
        """float64, with NaN where bad."""
        return as_floats(self.planes[plane])

    def variance(self, plane: int) -> NDArray | None:
        variance = self.variances[plane]
        return None if variance is None else as_variance(variance)

    def neighbours(self, plane: int) -> NeighbourPlanes | None:
        if self.pattern is None:
            return None
        beside = (plane + offset for offset in OFFSETS)
        planes = [self.planes[i] if 0 <= i < len(self.planes) else None for i in beside]
        return NeighbourPlanes(planes, self.pattern)

    def cut(self, rows: slice, columns: slice) -> "Stretch":
        return replace(
            self,
            planes=[plane[:, rows, columns] for plane in self.planes],
            variances=[None if v is None else v[:, rows, columns] for v in self.variances],
        )


def noise_in(stretch: Stretch) -> NDArray:
    """Of the wanted planes, as (planes, samples, height, width) in the image's units."""
    return np.stack(
        [
            stretch.denoisers[i].noise_in(
                stretch.values(i), stretch.neighbours(i), stretch.variance(i)
            )
            for i in stretch.wanted
        ]
    )
