"""Noise that is the same in every plane of a stack, which no mean of planes reduces."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.signal import bands


class FixedPattern(NamedTuple):
    """Shares of a plane's noise variance."""

    pixels: float = 0.0
    rows: float = 0.0
    columns: float = 0.0

    @property
    def share(self) -> float:
        return self.pixels + self.rows + self.columns

    @property
    def spectrum(self) -> NDArray:
        power = np.full((bands.SIZE, bands.SIZE), self.pixels)
        power[:, 0] += bands.SIZE * self.rows
        power[0, :] += bands.SIZE * self.columns
        return power

    def at_most(self, share: float) -> "FixedPattern":
        return FixedPattern(*(part * share / max(self.share, share) for part in self))

    def left_of(self, planes: Any) -> Any:
        """The share of a plane's variance that is left in a mean of so many."""
        return self.share + (1 - self.share) / planes

    def left_in_mean(self, spectrum: NDArray, planes: float) -> NDArray:
        """The spectrum of a mean of planes whose noise, pattern included, has this one."""
        fixed = np.minimum(self.spectrum, spectrum)
        left = fixed + (spectrum - fixed) / planes
        return left / left.mean()
