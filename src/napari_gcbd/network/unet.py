"""The default denoiser: a small U-Net that works in units of the local noise."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.arrays.bands import SIGNATURE_LENGTH
from napari_gcbd.network.trunk import Trunk

WIDTHS = {"narrow": (32, 48, 64), "base": (48, 80, 112), "wide": (80, 112, 144)}
_LINEAR_RANGE = 6.0


class NoiseMaps(NamedTuple):
    """What the network is conditioned on."""

    sigma: Tensor  # standard deviation at each pixel
    slope: Tensor  # d(variance)/d(level) / sigma: 1/sqrt(photons) for shot noise
    signature: Tensor  # log power in each frequency band


def local_mean(image: Tensor) -> Tensor:
    """5×5 mean, at which the curve of noise against level is read."""
    padded = F.pad(image, (2, 2, 2, 2), mode="replicate")
    height, width = image.shape[-2:]
    rows = sum(padded[..., i : i + height, :] for i in range(1, 5)) + padded[..., :height, :]
    return (sum(rows[..., i : i + width] for i in range(1, 5)) + rows[..., :width]) / 25


def differences(image: Tensor, mean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel less its local mean, and that mean's slopes across and down."""
    edged = F.pad(mean, (0, 1, 0, 1), mode="replicate")
    return image - mean, 3 * (edged[..., :-1, 1:] - mean), 3 * (edged[..., 1:, :-1] - mean)


def asinh(x: Tensor) -> Tensor:
    """Ten times as fast on the CPU as torch's own, which is not vectorised."""
    return torch.log(x.abs() + torch.sqrt(x * x + 1)).copysign(x)


class UNet(Trunk):
    """Predicts the noise in an image whose sides are multiples of 8.

    It sees only differences divided by sigma, so gain and offset pass through exactly.
    """

    def __init__(self, channels: int = 1, widths: tuple[int, ...] = WIDTHS["base"]) -> None:
        super().__init__(4 * channels, widths, 2 * channels, channels * SIGNATURE_LENGTH)
        self.channels = channels

    def forward(self, noisy: Tensor, mean: Tensor, maps: NoiseMaps) -> Tensor:
        # Linear for noise, logarithmic for stars, so that five decades fit in 16-bit arithmetic.
        unit = _LINEAR_RANGE * maps.sigma
        detail, *slopes = (_LINEAR_RANGE * asinh(d / unit) for d in differences(noisy, mean))
        features = torch.cat([detail, *slopes, asinh(2 * maps.slope)], dim=1)
        gate, rest = self.convolve(features, maps.signature).chunk(2, dim=1)
        # The gate lets the network leave a bright source alone without having to reproduce it.
        return maps.sigma * (torch.sigmoid(gate) * detail + rest)
