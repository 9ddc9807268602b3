"""The training loss: error in units of the noise, and the flux of point sources."""

import torch
from torch import Tensor

_APERTURE = 2.5  # pixels: the Gaussian width of the widest stars in `sources`
_FLUX_WEIGHT = 90.0  # about the aperture's area, so that flux counts in units of its noise


def _aperture_mean(image: Tensor) -> Tensor:
    position = torch.arange(image.shape[-1], device=image.device)
    window = torch.exp(-0.5 * ((position[:, None] - position) / _APERTURE).square().clamp(max=40))
    window = window / window.sum(1, keepdim=True)
    return window @ image @ window.T


def crop_loss(predicted: Tensor, noise: Tensor, sigma: Tensor, sources: Tensor) -> Tensor:
    """Mean over square crops of log(error + 0.01), so that every noise level counts alike.

    Squared error alone rewards erasing faint stars. So where `sources` marks one, any net flux
    in the predicted noise, which the result would lose, counts as error too.
    """
    error = ((predicted - noise) / sigma).square()
    lost_flux = sources * _aperture_mean(predicted / sigma).square()
    return torch.log((error + _FLUX_WEIGHT * lost_flux).mean((1, 2, 3)) + 0.01).mean()
