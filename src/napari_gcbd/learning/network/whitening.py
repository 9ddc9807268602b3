"""Undoing a spectrum. Noise is white noise through a filter, so it has no form left after that."""

from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.signal import bands

_SQUARE = 4  # pixels along its side
_LAGS = np.arange(-4, 5)
_WAVES = np.cos(np.pi * np.outer(np.arange(bands.SIZE) + 0.5, _LAGS) / bands.SIZE)
_OF_BAND = np.eye(bands.BANDS)[:, bands.BAND_OF] @ _WAVES * np.cos(np.pi * _LAGS / 11) / bands.SIZE
_KERNELS = np.einsum("ay,bx->abyx", _OF_BAND, _OF_BAND).reshape(bands.BANDS**2, -1)
_KERNELS = _KERNELS - _KERNELS.mean(1, keepdims=True)  # so that the level does not pass


def _filtered(planes: Tensor, kernels: Tensor) -> Tensor:
    """A square of pixels at a time, since torch is five times as slow with one output channel."""
    spare, places = _SQUARE - 1, product(range(_SQUARE), repeat=2)
    shifted = torch.stack([F.pad(kernels, (x, spare - x, y, spare - y)) for y, x in places], 1)
    weight, groups = shifted.flatten(0, 1)[:, None], int(kernels.shape[0])
    return F.pixel_shuffle(F.conv2d(planes, weight, stride=_SQUARE, groups=groups), _SQUARE)


def whitened(opponent: Tensor, signature: Tensor) -> Tensor:
    """Of (n, samples, height, width), with one signature for all or one for each."""
    logs = signature.reshape(-1, bands.SIGNATURE_LENGTH)
    gains = torch.cat([logs[:, :1], logs], 1).neg().exp()  # a signature lacks the first band
    kernels = gains @ torch.from_numpy(_KERNELS.astype(np.float32)).to(gains.device)
    planes = F.pad(opponent, (4, 4, 4, 4), mode="reflect")
    if signature.shape[0] > 1:
        planes = planes.flatten(0, 1)[None]
    kernels = kernels.view(-1, len(_LAGS), len(_LAGS))
    return _filtered(planes, kernels).reshape(opponent.shape)
