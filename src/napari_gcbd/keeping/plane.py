"""The steps for one plane, in order."""

import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.keeping.detection import detect, upper_skew
from napari_gcbd.keeping.filters import ramp
from napari_gcbd.keeping.flux import above_floor, without_flux
from napari_gcbd.keeping.lattice import Lattice, lost_by_lattice
from napari_gcbd.keeping.sources import lost_by_sources
from napari_gcbd.keeping.spreads import Spreads
from napari_gcbd.keeping.trails import lost_by_trails
from napari_gcbd.network.trunk import STRIDE, padded

# In sigmas. The network takes so much from no source: only from a hot pixel or a cosmic ray.
_SPIKE = (6.0, 8.0)


def noise_alone(
    noise: Tensor, values: Tensor, sigma: Tensor, good: Tensor, spreads: Spreads, lattice: Lattice
) -> Tensor:
    """The predicted noise, less what it holds of anything that the input shows.

    All are (samples, height, width). It is zero on bad pixels.
    """
    height, width = values.shape[1:]
    margins = 0, -width % STRIDE, 0, -height % STRIDE
    good = F.pad(good.float(), margins)
    noise, values, sigma = F.pad(noise, margins) * good, padded(values), padded(sigma)
    spikes = noise * ramp((noise / sigma).abs_(), _SPIKE)
    skew = upper_skew(noise.minimum(_SPIKE[1] * sigma), sigma)
    found = detect(values - spikes, sigma, skew, spreads)
    noise = noise - spikes
    noise = (noise - lost_by_sources(noise, found)) * good
    noise = (noise - lost_by_trails(noise, found, spreads)) * good
    noise = noise - lost_by_lattice(noise, good, lattice)
    noise = without_flux(noise + spikes, good * sigma.square())
    return (above_floor(noise, values, good) * good)[:, :height, :width]
