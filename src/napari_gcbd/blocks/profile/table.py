"""A network's conditioning on the noise, looked up on the network's device."""

import numpy as np
import torch
from torch import Tensor

from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.learning.network.inputs import NoiseMaps
from napari_gcbd.signal import bands

_ENTRIES = 2**16  # for each sample, so many that the nearest will do without interpolation


class NoiseTable:
    """A profile's curves, on a grid that is fine near the usual level and logarithmic beyond."""

    def __init__(self, profile: NoiseProfile, device: torch.device) -> None:
        ends = np.array([curve.levels[[0, -1]] for curve in profile.curves])
        low, high = np.sign(ends.T) * np.log1p(np.abs(ends.T))
        step = (high - low) / (_ENTRIES - 2)  # the last entry stands for all beyond the curve
        places = low[:, None] + step[:, None] * np.arange(_ENTRIES)
        levels = (np.sign(places) * np.expm1(np.abs(places)))[None]
        sigma = profile.sigma(levels)

        def placed(values: np.ndarray, *shape: int) -> Tensor:
            return torch.tensor(values, dtype=torch.float32).reshape(shape).to(device)

        self._sigma, self._slope = placed(sigma, -1), placed(profile.slope(levels) / sigma, -1)
        pairs = zip(profile.curves, levels[0], strict=True)
        self._uncertainty = placed(
            np.array([np.interp(x, c.levels, c.uncertainty) for c, x in pairs]), -1
        )
        self._scale, self._start = placed(1 / step, -1, 1, 1), placed(0.5 - low / step, -1, 1, 1)
        self._first = placed(_ENTRIES * np.arange(len(low)), -1, 1, 1)
        self.signature = placed(bands.signature(profile.spectrum), 1, -1)

    def _entries(self, level: Tensor) -> Tensor:
        level = level.detach().float().reshape(-1, len(self._first), *level.shape[-2:])
        place = level.abs().add_(1).log_().copysign_(level).mul_(self._scale).add_(self._start)
        return place.clamp_(0, _ENTRIES - 1).add_(self._first).int().flatten()

    def sigma(self, level: Tensor) -> Tensor:
        """Standard deviation at finite levels of shape (..., samples, height, width).

        The samples of several planes may also follow each other along one axis.
        """
        return self._sigma.index_select(0, self._entries(level)).view(level.shape)

    def uncertainty(self, level: Tensor) -> Tensor:
        return self._uncertainty.index_select(0, self._entries(level)).view(level.shape)

    def maps(self, level: Tensor, field: Tensor | None = None) -> NoiseMaps:
        """`field` is a factor on sigma. It scales the gain by its square, and so the slope too."""
        entries = self._entries(level)
        sigma, slope = (
            t.index_select(0, entries).view(level.shape) for t in (self._sigma, self._slope)
        )
        if field is None:
            return NoiseMaps(sigma, slope, self.signature)
        return NoiseMaps(sigma.mul_(field), slope.mul_(field), self.signature)
