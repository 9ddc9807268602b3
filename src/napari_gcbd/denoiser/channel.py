"""One channel's denoiser, applied to one tile."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from napari_gcbd.arrays.bad_pixels import filled, plateaus, saturated_cores
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.blocks.windows import Window
from napari_gcbd.denoiser.flux import without_flux
from napari_gcbd.network.base import network_inputs
from napari_gcbd.network.unet import STRIDE, UNet
from napari_gcbd.presets import MOST_VIEWS

# The network's strides make its errors depend on where the pixel grid starts.
_SHIFTS = ((0, 0), (3, 5), (6, 3), (5, 6), (1, 4), (4, 1), (2, 2), (7, 7))


@dataclass(frozen=True)
class Options:
    """How a network is applied. A model file that does not name one has its default."""

    views: int = 1  # the result is the mean over this many shifted copies of the image

    def __post_init__(self) -> None:
        if self.views not in range(1, MOST_VIEWS + 1):
            raise ValueError(f"views must be 1 to {MOST_VIEWS}")


@dataclass(frozen=True)
class ChannelDenoiser:
    profile: Profile
    network: nn.Module
    options: Options = Options()

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def on(self, device: torch.device) -> "ChannelDenoiser":
        """A copy on another device; the model itself stays on the CPU, and can be shared."""
        return (
            self
            if device == self.device
            else replace(self, network=deepcopy(self.network).to(device))
        )

    def arrays(self) -> dict[str, NDArray]:
        """Every number that decides the result."""
        profile = self.profile
        arrays = {f"network.{name}": w.numpy() for name, w in self.network.state_dict().items()}
        arrays |= {"offset": profile.units.offset, "scale": profile.units.scale}
        arrays |= {
            f"curve.{s}": np.stack([c.levels, c.variances]) for s, c in enumerate(profile.curves)
        }
        return arrays | {"spectrum": profile.spectrum}

    def noise_in(self, values: NDArray) -> NDArray:
        """The noise to take from (samples, height, width), in its units; zero on bad pixels."""
        units = self.profile.units
        good = ~np.isnan(values)
        for sample, (plane, curve) in enumerate(zip(values, self.profile.curves, strict=True)):
            good[sample] &= ~plateaus(plane, self.profile.sparse)
            drop = 8 * np.sqrt(curve.variances.max()) * units.scale[sample]
            good[sample] &= ~saturated_cores(plane, drop)
        if not good.any():
            return np.zeros(values.shape, np.float32)
        known = filled(units.convert(values).clip(-1e9, 1e9), good)
        shifts = _SHIFTS[: self.options.views]
        noise, sigma = np.mean([self._predict(known, *shift) for shift in shifts], axis=0)
        if isinstance(self.network, UNet):
            noise = without_flux(noise, known, sigma, good)
        return good * noise * units.scale[:, None, None]

    def preview(self, window: Window) -> tuple[NDArray, NDArray]:
        """The middle of a window's first sample, before and after."""
        top, left = (max(0, length // 2 - 64) for length in window.values.shape[1:])
        before = window.values[:, top : top + 128, left : left + 128]
        return before[0], (before - self.noise_in(before))[0]

    @torch.inference_mode()
    def _predict(self, values: NDArray, top: int, left: int) -> NDArray:
        """The network's noise, stacked on the curve's sigma."""
        height, width = values.shape[1:]
        padding = (0, 0), (top, -(top + height) % STRIDE), (left, -(left + width) % STRIDE)
        padded = np.pad(values.astype(np.float32), padding, mode="reflect")
        image, mean, maps = network_inputs(padded[None], self.profile, self.device)
        both = torch.cat([self.network(image, mean, maps), maps.sigma])
        return both[..., top : top + height, left : left + width].cpu().numpy()
