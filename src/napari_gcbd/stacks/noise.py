"""The noise to take from a stretch of planes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.stacks.movie import guides_for
from napari_gcbd.stacks.sites import noise_in_site
from napari_gcbd.stacks.slab import noise_in_slab
from napari_gcbd.stacks.stretch import Stretch


def noise_in(stretch: Stretch) -> NDArray:
    """Of the wanted planes, as (planes, samples, height, width) in the image's units."""
    wanted = stretch.wanted
    if stretch.sites:
        return noise_in_site(stretch, stretch.sites)
    if stretch.denoiser.rolling:
        planes = np.stack([stretch.values(plane) for plane in range(len(stretch.planes))])
        bands = stretch.denoiser.bands_in(planes)
        return _noise_in(replace(stretch, planes=list(planes - bands))) + bands[wanted]
    return _noise_in(stretch)


def _noise_in(stretch: Stretch) -> NDArray:
    denoiser = stretch.denoiser
    if stretch.pattern is not None:
        guides = stretch.movie and guides_for(stretch, stretch.movie)
        return noise_in_slab(stretch, guides) * denoiser.profile.units.scale[:, None, None]
    piles = (
        denoiser.noise_in_each(np.stack([stretch.values(plane) for plane in pile]))
        if len(pile) > 1
        else denoiser.noise_in(stretch.values(pile[0]), stretch.variance(pile[0]))[None]
        for pile in stretch.piles(stretch.wanted)
    )
    return np.concatenate(list(piles))
