"""One tile of a raw colour mosaic, whose planes borrow from no others: its sites go together."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.denoiser.sites import noise_of_sites, passes
from napari_gcbd.denoiser.transfer import download
from napari_gcbd.stacks.stretch import Sites, Stretch


def noise_in_site(stretch: Stretch, sites: Sites) -> NDArray:
    """In the image's units. The report's trials change its planes."""
    site, stretches = stretch.channel.index % SITES, list(sites.stretches)
    if stretch.planes is not stretches[site].planes:
        stretches[site] = stretch
        return _noise(stretches, range(site, site + 1))[0]
    if not sites.noises:
        wanted = passes([own.denoiser for own in stretches])
        sites.noises[:] = [noise for own in wanted for noise in _noise(stretches, own)]
    return sites.noises[site]


@torch.inference_mode()
def _noise(stretches: Sequence[Stretch], wanted: range) -> list[NDArray]:
    first, denoisers = stretches[0], [stretch.denoiser for stretch in stretches]

    def whole(values: NDArray) -> NDArray:
        """The other sites may lack the first one's last row or column."""
        lacking = np.subtract(first.planes[0].shape, values.shape)
        return np.pad(values, [(0, n) for n in lacking], constant_values=np.nan)

    found = []
    for plane in first.wanted:
        first.check()
        planes, lattices = [], []
        for stretch, denoiser in zip(stretches, denoisers, strict=True):
            values, variance = whole(stretch.values(plane)), stretch.variance(plane)
            variance = None if variance is None else whole(variance)
            planes.append(denoiser.read(*denoiser.prepared(values), variance))
            lattices.append(denoiser.lattice_of(values))
        found.append(download(torch.stack(noise_of_sites(denoisers, planes, lattices, wanted))))
    return [
        noise[..., : own.planes[0].shape[1], : own.planes[0].shape[2]]
        * own.denoiser.profile.units.scale[:, None, None]
        for own, noise in zip(stretches[wanted.start :], np.stack(found, 1), strict=False)
    ]
