"""The windows read from the user's images, and the square patches cut from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import plateaus
from napari_gcbd.arrays.beam import Beam
from napari_gcbd.arrays.regions import Region


@dataclass(frozen=True)
class Window:
    region: Region
    values: NDArray  # (samples, height, width) in the image's units; NaN where bad
    sparse: bool = False
    left_out: NDArray | None = None  # (height, width): what the user's edits have ruled out
    # Noise of the same strength with no specimen, from two exposures, to be read in its place.
    difference: NDArray | None = None
    mean: NDArray | None = None  # of those two exposures. It gives that difference's levels
    beam: Beam | None = None

    @cached_property
    def clipped(self) -> NDArray:
        return np.stack([plateaus(plane, self.sparse) for plane in self.values])

    @cached_property
    def good(self) -> NDArray:
        return ~(self.clipped | np.isnan(self.values) | np.isnan(self.noisy)).any(0)

    @property
    def noisy(self) -> NDArray:
        """The pixels that the noise is read from."""
        return self.values if self.difference is None else self.difference

    @property
    def counted(self) -> NDArray:
        return self.good if self.left_out is None else self.good & ~self.left_out

    def patches(self, side: int, stride: int) -> tuple[NDArray, NDArray, NDArray]:
        """Patches as (rows, columns, samples, side, side), their corners, and which are usable."""
        rows, columns = np.meshgrid(
            *(starts(length, side, stride) for length in self.good.shape), indexing="ij"
        )
        corners = np.stack([rows, columns], axis=-1)
        if not rows.size:
            return np.zeros((*rows.shape, len(self.values), side, side)), corners, rows > 0
        patches = sliding_window_view(self.values, (side, side), (1, 2))[:, rows, columns]
        usable = sliding_window_view(self.good, (side, side))[rows, columns].all((-2, -1))
        return np.moveaxis(patches, 0, 2), corners, np.asarray(usable)

    def places(self, corners: NDArray, side: int) -> list[Region]:
        image, plane, *origin = self.region[:4]
        tops, lefts = (corners + origin).T.tolist()
        return [Region(image, plane, t, x, side, side) for t, x in zip(tops, lefts, strict=True)]


def starts(length: int, side: int, stride: int) -> NDArray:
    """Multiples of the stride, and one more start where they would miss the last pixels."""
    if length < side:
        return np.zeros(0, int)
    return np.unique([*range(0, length - side + 1, stride), length - side])
