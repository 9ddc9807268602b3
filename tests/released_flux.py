"""The step that followed the network when the results in `core/saved` were made."""

import numpy as np
import torch
from scipy import ndimage


def _box(values, side, times=1):
    for _ in range(times):
        values = ndimage.uniform_filter(values, side, axes=(1, 2))
    return values


def _local_flux(noise, weight, side):
    return _box(noise / _box(weight, side, 2).clip(1e-30), side, 2) * weight


def without_flux(*tensors):
    noise, values, sigma, good = (tensor.double().numpy() for tensor in tensors[:4])
    weight, smooth = good * sigma**2, _box(values - noise, 5)
    height = ndimage.maximum_filter((smooth - _box(smooth, 15)) / sigma, 9, axes=(1, 2))
    noise = noise * good
    noise -= _local_flux(noise * np.interp(height, (2, 4), (0, 1)), weight, 5)
    return torch.from_numpy((noise - _local_flux(noise, weight, 31)) * good).float()
