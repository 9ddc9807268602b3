"""The four sites of a raw colour mosaic, which the network takes as a stack of four planes.

Alone, a faint star would be kept in green and lost in red and blue. Each site stays in its own
working units, so its sky and its gain hardly differ from the others'.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from napari_gcbd.arrays.mosaic import SITES
from napari_gcbd.denoiser.channel import ChannelDenoiser, Prepared, mean_of
from napari_gcbd.denoiser.keeping.lattice import Lattice
from napari_gcbd.learning.devices import mixed_precision
from napari_gcbd.learning.network.inputs import Stack
from napari_gcbd.learning.network.unet import UNet


def go_together(denoisers: Sequence[ChannelDenoiser]) -> bool:
    able = [d for d in denoisers if d.can_borrow and d.options.neighbours == "known"]
    return len(able) == SITES


def passes(denoisers: Sequence[ChannelDenoiser]) -> list[range]:
    """One serves all, unless they were fine-tuned: that changes every layer, so one is compared."""
    first, *others = (d.network.get_parameter("head.weight") for d in denoisers)
    shared = all(map(first.equal, others))
    return [range(SITES)] if shared else [range(site, site + 1) for site in range(SITES)]


def noise_of_sites(
    denoisers: Sequence[ChannelDenoiser],
    planes: Sequence[Prepared],
    lattices: Sequence[Lattice],
    wanted: range,
) -> list[Tensor]:
    """In working units, by the first wanted site's network. `gcbd export` traces this."""
    leader, size, seen = denoisers[wanted[0]], planes[0].values.shape[1:], []
    assert isinstance(leader.network, UNet)
    for view in leader.views:
        exposures = [
            d.exposure(own, view)._replace(good=view.of(own.good.float())[None])
            for d, own in zip(denoisers, planes, strict=True)
        ]
        with mixed_precision(leader.device, leader.bf16):
            found = list(leader.network.along(Stack(exposures.__getitem__, SITES), wanted, 1))
        seen.append(view.undone(torch.cat(found), *size))
    return [
        denoisers[s].kept(noise, denoisers[s].sigma_of(planes[s]), planes[s], lattices[s])
        for s, noise in zip(wanted, mean_of(seen).unbind(), strict=True)
    ]
