"""The noise to take from a stretch of planes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.stacks.movie import guides_for
from napari_gcbd.stacks.slab import noise_in_slab
from napari_gcbd.stacks.stretch import Stretch


def noise_in(stretch: Stretch) -> NDArray:
    """Of the wanted planes, as (planes, samples, height, width) in the image's units."""
    wanted = stretch.wanted
    if stretch.sites:
        return stretch.sites.noise_in(stretch)
    if stretch.denoisers[0].rolling:
        planes = np.stack([stretch.values(plane) for plane in range(len(stretch.planes))])
        bands = stretch.denoisers[0].bands_in(planes)
        return _noise_in(replace(stretch, planes=list(planes - bands))) + bands[wanted]
    return _noise_in(stretch)


def _noise_in(stretch: Stretch) -> NDArray:
    if stretch.pattern is None:
        return stretch.noise_apart(stretch.wanted)
    guides = stretch.movie and guides_for(stretch, stretch.movie)
    return noise_in_slab(stretch, guides) * stretch.scales(stretch.wanted)
