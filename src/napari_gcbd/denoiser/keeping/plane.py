"""The steps after the network, in order. Arrays are (samples, height, width)."""

import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.denoiser.keeping.flux import above_floor, without_flux
from napari_gcbd.denoiser.keeping.lattice import Lattice, lost_by_lattice
from napari_gcbd.learning.network.trunk import STRIDE, padded


def _on_zeros(planes: Tensor) -> Tensor:
    """Out to whole strides."""
    return F.pad(planes.float(), (0, -planes.shape[2] % STRIDE, 0, -planes.shape[1] % STRIDE))


def noise_alone(
    noise: Tensor, values: Tensor, sigma: Tensor, good: Tensor, lattice: Lattice
) -> Tensor:
    """The predicted noise, less its local flux and what it holds of a lattice; zero where bad."""
    height, width = values.shape[1:]
    good, values = _on_zeros(good), padded(values)
    noise, variance = _on_zeros(noise) * good, _on_zeros(sigma).square() * good
    if lattice:
        noise = noise - lost_by_lattice(noise, values - noise, variance, good, lattice)
    return (above_floor(without_flux(noise, variance), values, good) * good)[:, :height, :width]
