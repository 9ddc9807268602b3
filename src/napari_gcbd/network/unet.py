"""The default denoiser: a small U-Net that works in units of the local noise."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_gcbd.blocks.bands import SIGNATURE_LENGTH

WIDTHS = (48, 80, 112)
STRIDE = 8
HALO = 72  # the receptive field's radius, rounded up to the stride
_FEATURES = 4
_LINEAR_RANGE = 6.0


class NoiseMaps(NamedTuple):
    """What the network is told about the noise."""

    sigma: Tensor  # standard deviation at each pixel
    slope: Tensor  # d(variance)/d(level) / sigma: 1/sqrt(photons) for shot noise
    signature: Tensor  # log power in each frequency band


def local_mean(image: Tensor) -> Tensor:
    """5×5 mean, at which the curve of noise against level is read."""
    padded = F.pad(image, (2, 2, 2, 2), mode="replicate")
    height, width = image.shape[-2:]
    rows = sum(padded[..., i : i + height, :] for i in range(1, 5)) + padded[..., :height, :]
    return (sum(rows[..., i : i + width] for i in range(1, 5)) + rows[..., :width]) / 25


def _compress(x: Tensor) -> Tensor:
    # Linear for noise, logarithmic for stars, so that five decades fit in 16-bit arithmetic.
    return _LINEAR_RANGE * torch.asinh(x / _LINEAR_RANGE)


class _Block(nn.Module):
    """Two convolutions round a skip; the noise spectrum scales and shifts what lies between."""

    def __init__(self, width: int, context: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.modulate = nn.Linear(context, 2 * width)
        for parameter in (self.second.weight, *self.modulate.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.modulate(context)[..., None, None].chunk(2, dim=1)
        if len(context) == 1:  # one spectrum for the batch folds into the convolution
            weight = self.first.weight * (1 + scale[0, :, None])
            hidden = F.conv2d(x, weight, shift.flatten(), padding=1)
        else:
            hidden = torch.addcmul(shift, self.first(x), 1 + scale)
        return self.second(F.relu_(hidden)).add_(x)


class UNet(nn.Module):
    """Predicts the noise in an image whose sides are multiples of `STRIDE`.

    It sees only differences divided by sigma, so gain and offset pass through exactly.
    """

    def __init__(self, channels: int = 1) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        context = 32
        self.channels = channels
        self.embed = nn.Sequential(nn.Linear(channels * SIGNATURE_LENGTH, context), nn.SiLU())
        self.stem = nn.Conv2d(4 * _FEATURES * channels, fine, 3, padding=1)
        self.encode = nn.ModuleList(_Block(w, context) for w in WIDTHS)
        self.decode = nn.ModuleList(_Block(w, context) for w in WIDTHS)
        steps = ((fine, middle), (middle, coarse))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2, bias=False) for a, b in steps)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2, bias=False) for a, b in steps)
        self.head = nn.Conv2d(fine, 4 * 2 * channels, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, noisy: Tensor, mean: Tensor, maps: NoiseMaps) -> Tensor:
        edged = F.pad(mean, (0, 1, 0, 1), mode="replicate")
        detail = _compress((noisy - mean) / maps.sigma)
        across = _compress(3 * (edged[..., :-1, 1:] - mean) / maps.sigma)
        down = _compress(3 * (edged[..., 1:, :-1] - mean) / maps.sigma)
        features = torch.cat([detail, across, down, torch.asinh(2 * maps.slope)], dim=1)
        gate, rest = self._trunk(features, self.embed(maps.signature)).float().chunk(2, dim=1)
        # The gate lets the network leave a bright source alone without having to reproduce it.
        return maps.sigma * (torch.sigmoid(gate) * detail + rest)

    def _trunk(self, features: Tensor, context: Tensor) -> Tensor:
        x = self.stem(F.pixel_unshuffle(features, 2).contiguous(memory_format=torch.channels_last))
        skips = []
        for block, down in zip(self.encode, self.down, strict=False):
            skips.append(block(x, context))
            x = down(skips[-1])
        x = self.decode[2](self.encode[2](x, context), context)
        for level in (1, 0):
            x = self.decode[level](self.up[level](x).add_(skips.pop()), context)
        return F.pixel_shuffle(self.head(x), 2).contiguous()
