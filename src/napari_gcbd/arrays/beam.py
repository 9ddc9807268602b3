"""A radio map's beam, which is also the shape of its noise's autocorrelation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_gcbd.signal import bands

_SIDE = 128  # of the grid of frequencies


class Beam(NamedTuple):
    """The covariance of a Gaussian, in square pixels."""

    rows: float
    mixed: float
    columns: float

    @property
    def spectrum(self) -> NDArray:
        """The power in each band of a block's DCT, with a mean of one: (1, 16, 16)."""
        down, across = np.meshgrid(*[2 * np.pi * fft.fftfreq(_SIDE)] * 2, indexing="ij")
        exponent = self.rows * down**2 + 2 * self.mixed * down * across + self.columns * across**2
        power = bands.unpool(bands.pool(bands.block_power(np.exp(-exponent / 2)))) + 1e-12
        return power[None] / power.mean()
