"""The steps for one plane, in order. Arrays are (samples, height, width)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.keeping.detection import SPIKE, detect, upper_skew
from napari_gcbd.keeping.filters import ramp
from napari_gcbd.keeping.flux import above_floor, without_flux
from napari_gcbd.keeping.lattice import Lattice, lost_by_lattice
from napari_gcbd.keeping.light_curves import drawn, measured, spots_nearby
from napari_gcbd.keeping.sources import lost_by_sources
from napari_gcbd.keeping.spreads import Spreads
from napari_gcbd.network.trunk import STRIDE, padded


class Beside(NamedTuple):
    """The three planes before a plane and the three after: (samples, 6, height, width)."""

    planes: Tensor
    usable: Tensor
    fixed: float  # the share of the noise's variance that they have in common


def _around(plane: Tensor, others: Tensor) -> Tensor:
    before, after = padded(others).to(plane.dtype).chunk(2, 1)
    return torch.cat([before, plane[:, None], after], 1)


def _on_zeros(planes: Tensor) -> Tensor:
    """Out to whole strides."""
    return F.pad(planes.float(), (0, -planes.shape[2] % STRIDE, 0, -planes.shape[1] % STRIDE))


def _finished(
    noise: Tensor, values: Tensor, sigma: Tensor, good: Tensor, lattice: Lattice
) -> Tensor:
    noise = without_flux(noise - lost_by_lattice(noise, good, lattice), good * sigma.square())
    return above_floor(noise, values, good) * good


def noise_alone(
    noise: Tensor,
    values: Tensor,
    sigma: Tensor,
    good: Tensor,
    spreads: Spreads,
    lattice: Lattice,
    beside: Beside | None = None,
) -> Tensor:
    """The predicted noise, less what it holds of anything that the input shows.

    It is zero on bad pixels.
    """
    height, width = values.shape[1:]
    good, values, sigma = _on_zeros(good), padded(values), padded(sigma)
    noise = _on_zeros(noise) * good
    spikes = noise * ramp((noise / sigma).abs_(), SPIKE)
    skew = upper_skew(noise, sigma)
    found = detect(values - spikes, sigma, skew, spreads)
    noise = noise - spikes
    noise = (noise - lost_by_sources(noise, found)) * good
    if beside is not None:
        planes, usable = _around(values, beside.planes), _around(good, beside.usable)
        spots = good * spots_nearby(planes, usable, sigma, skew, beside.fixed, spreads)
        noise = noise - drawn(spots, measured(spots, noise))
    return _finished(noise + spikes, values, sigma, good, lattice)[:, :height, :width]


def frame_noise(
    noise: Tensor, values: Tensor, sigma: Tensor, spots: Tensor, lattice: Lattice
) -> Tensor:
    """The same for a movie's frame, with the templates of its spots. Bad pixels have no sigma."""
    height, width = values.shape[1:]
    noise, sigma, good = _on_zeros(noise), _on_zeros(sigma), _on_zeros(sigma > 0)
    spots = _on_zeros(spots) * good
    noise = noise - drawn(spots, measured(spots, noise))
    return _finished(noise, padded(values), sigma, good, lattice)[:, :height, :width]
