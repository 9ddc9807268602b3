"""The plane-by-plane denoiser as one torch module, from the image's units to the image's units."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from napari_gcbd.arrays.mosaic import SITES, site_index
from napari_gcbd.arrays.tiles import HALO
from napari_gcbd.blocks.profile.cells import reader_on
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.denoiser.sites import go_together, noise_of_sites, passes
from napari_gcbd.errors import GCBDError
from napari_gcbd.export.bad_pixels import fill_values, filled, good_pixels
from napari_gcbd.learning.devices import CPU
from napari_gcbd.learning.network.trunk import STRIDE
from napari_gcbd.model.model import Model

_SMALLEST = 64  # side that is sure to take the branches that were traced


class PlaneGraph(nn.Module):
    """Takes and gives (1, channels, height, width). Samples count as channels: R, G, B, R, ..."""

    def __init__(self, model: Model, mosaic: bool = False) -> None:
        super().__init__()
        if mosaic and model.samples > 1:
            raise GCBDError(
                "This model is for colour images, not for raw mosaics. Export it without --mosaic."
            )
        if mosaic and model.channels % SITES:
            model = model.for_each_site()
        self.model, self.mosaic = model, mosaic
        self.channels = model.channels // SITES if mosaic else model.channels * model.samples
        cell = 2 if mosaic else 1
        self.step, self.halo, self.smallest = (cell * n for n in (STRIDE, HALO, _SMALLEST))
        # A trace finds weights only in its modules, and would record the making of a table.
        networks = (denoiser.network for denoiser in model.denoisers.values())
        self.networks = nn.ModuleList([reader_on(CPU), *networks])
        self.tables = [denoiser.table for denoiser in model.denoisers.values()]
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        values = image.reshape(self.channels, *image.shape[2:])  # fails for any other count
        (top, bottom), (left, right) = (self._mirrored_ends(values, axis) for axis in (1, 2))
        inside = values[:, top : values.shape[1] - bottom, left : values.shape[2] - right]
        noise = self._noise_in_mosaic(inside) if self.mosaic else self._noise(inside.split(1))
        return image - F.pad(torch.cat(noise), (left, right, top, bottom))  # type: ignore[arg-type]

    def _mirrored_ends(self, values: Tensor, axis: int) -> list[Tensor]:
        """For each end of an axis, the halo if it is a mirror image of what follows; else zero.

        Programs pad an image so, some with its last row twice and some with it once. But mirrored
        noise looks like detail, and a mirrored mosaic may have its colours swapped: the result is
        better without, and quicker.
        """
        length = values.shape[axis]
        has_room = torch.ones(()) * length >= 2 * self.halo + self.smallest
        places, ends = torch.arange(2 * self.halo + 1) % length, []
        for end in (places, length - 1 - places):
            twice, once = (
                _is_mirrored(values.index_select(axis, at), axis) for at in (end[:-1], end)
            )
            ends.append(self.halo * (has_room & (twice | once)).long())
        return ends

    def _noise(self, planes: Sequence[Tensor]) -> list[Tensor]:
        """Of each (1, height, width); none in a plane that has no denoiser."""
        noise = [torch.zeros_like(plane) for plane in planes]
        for channel, denoiser in self.model.denoisers.items():
            first = channel.index * self.model.samples + channel.samples[0]
            span = slice(first, first + len(channel.samples))
            noise[span] = _noise_in(torch.cat(tuple(planes[span])), denoiser).split(1)
        return noise

    def _noise_in_mosaic(self, values: Tensor) -> list[Tensor]:
        height, width = values.shape[1:]
        even = F.pad(values, (0, width % 2, 0, height % 2), value=torch.nan)
        sites = [plane[site_index(s, "SYX")] for plane in even.split(1) for s in range(SITES)]
        denoisers = list(self.model.denoisers.values())
        noise = _noise_in_sites(sites, denoisers) if go_together(denoisers) else self._noise(sites)
        return [F.pixel_shuffle(torch.cat(noise)[None], 2)[0, :, :height, :width]]


def _is_mirrored(margin: Tensor, axis: int) -> Tensor:
    return ((margin == margin.flip(axis)) | margin.isnan()).float().min() > 0


def _noise_in(values: Tensor, denoiser: ChannelDenoiser) -> Tensor:
    """`ChannelDenoiser.noise_in`, for a tensor."""
    noise = denoiser.working_noise(*_prepared(values, denoiser))
    return _per_sample(denoiser.profile.units.scale) * noise


def _noise_in_sites(sites: list[Tensor], denoisers: list[ChannelDenoiser]) -> list[Tensor]:
    planes = [d.with_field(*_prepared(own, d)) for own, d in zip(sites, denoisers, strict=True)]
    return [
        _per_sample(denoisers[site].profile.units.scale) * noise
        for wanted in passes(denoisers)
        for site, noise in enumerate(
            noise_of_sites(denoisers, planes, [()] * SITES, wanted), wanted[0]
        )
    ]


def _prepared(values: Tensor, denoiser: ChannelDenoiser) -> tuple[Tensor, Tensor]:
    profile = denoiser.profile
    offset, scale = _per_sample(profile.units.offset), _per_sample(profile.units.scale)
    working = (values - offset) / scale
    values = torch.where(fill_values(working), torch.nan, values)
    good = good_pixels(values, profile.sparse, _per_sample(profile.saturation_drops))
    return filled(working.clamp(-1e9, 1e9), good), good


def _per_sample(numbers: NDArray) -> Tensor:
    return torch.tensor(numbers, dtype=torch.float32)[:, None, None]
