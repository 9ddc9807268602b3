"""A movie's guide: what all the frames of a window show, which the network need not find in a few.

    guide = the mean, denoised + changes that recur + the still things' brightness

The network is given each frame less its guide. Where things move, the guide is only their level.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.denoiser.channel import ChannelDenoiser, Prepared
from napari_gcbd.denoiser.transfer import upload
from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.network.inputs import NoiseMaps, local_mean
from napari_gcbd.learning.network.trunk import padded
from napari_gcbd.signal import bands
from napari_gcbd.signal.filters import blurred, ramp
from napari_gcbd.stacks.brightness import Brightness, broad
from napari_gcbd.stacks.low_rank import PATCH, recurring
from napari_gcbd.stacks.windows import Movie

_MAP_MARGIN = 1.1  # on a map's sigma: its course was chosen partly for the noise that it gathers
_VIEWS = 4  # of the mean, since it is in every frame
_OUTLYING = 3.0  # sigmas, beyond which a change is no noise
_NOISIER = (1.5, 2.5)  # a frame's changes over the mean's noise, in variance, for a guide to help


def _still(denoiser: ChannelDenoiser, mean: Prepared, frames: int, pattern: FixedPattern) -> Tensor:
    spectrum = pattern.left_in_mean(denoiser.profile.spectrum, frames)
    options = replace(denoiser.options, views=max(_VIEWS, denoiser.options.views))
    own = replace(denoiser, profile=replace(denoiser.profile, spectrum=spectrum), options=options)
    return mean.values - own.alone(mean, denoiser.lattice or ())


def _denoised_maps(denoiser: ChannelDenoiser, maps: Tensor) -> Tensor:
    images = padded(maps)
    told = NoiseMaps(torch.full_like(images, _MAP_MARGIN), 0 * images, denoiser.table.signature)
    with mixed_precision(denoiser.device, denoiser.bf16):
        noise = denoiser.network(images, local_mean(images), told).float()
    return maps - noise[..., : maps.shape[2], : maps.shape[3]]


def _strengths(changes: Tensor, good: Tensor) -> Tensor:
    """Of each frame's noise against that of all, from the finest changes. Bleaching lowers it."""
    fine = (frame - blurred(frame) for frame in changes)
    powers = torch.stack([own.square_().clamp_(max=_OUTLYING**2).sum() for own in fine])
    powers = (powers + 1) / (good.flatten(1).sum(1) + 1)
    return (powers / powers.mean()).sqrt()[:, None, None, None]


def guide_of(
    denoiser: ChannelDenoiser,
    frames: Prepared,
    movie: Movie,
    corner: tuple[int, int],
    check: Callable[[], None],
) -> Tensor:
    """Of registered frames, which it overwrites, and which have one field between them."""
    (values, good, field), pattern = frames, movie.pattern
    count, seen = len(values), good.sum(0)
    # A filled pixel counts only if no frame has a good one there.
    mean = (values * good).sum(0).add_(values.mean(0), alpha=1e-3) / (seen + 1e-3)
    left = pattern.left_of(seen.clamp(min=1)).sqrt()
    still = _still(denoiser, Prepared(mean, seen > 0, field * left), count, pattern)[None]
    sigma = denoiser.table.sigma(still.maximum(local_mean(still))) * field
    sigma *= (1 - pattern.share) ** 0.5
    changes = values.sub_(mean).mul_(good).div_(sigma)
    strengths = _strengths(changes, good)
    changes /= strengths

    rng, spectrum = np.random.default_rng(0), denoiser.profile.spectrum
    noise = np.split(bands.gaussian_field(spectrum, (PATCH, count * PATCH), rng), count, 2)
    chance, denoise = upload(np.stack(noise), values.device), partial(_denoised_maps, denoiser)
    brightness = Brightness(changes, still / sigma, sigma, chance, movie.spectral)
    parts = (still / sigma)[0], ((mean - still) / sigma)[0]
    model = recurring(changes, *parts, chance, corner, denoise, check)
    model += brightness.in_(changes.sub_(model))
    # Each window loses the same faint detail: at most a quarter of its mean's noise, if it is as
    # good as a Wiener filter. So much of that noise stays that the movie's mean is no worse for it.
    ratio = pattern.left_of(count) / pattern.left_of(movie.windows.frames)
    model.mul_(strengths).mul_(sigma).add_(still.lerp(mean, max(0.0, (ratio - 4) / (ratio + 4))))
    helps = ramp((count - 1) * strengths.square(), _NOISIER)
    return broad(model).lerp_(model, helps * brightness.stillness())
