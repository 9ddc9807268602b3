"""Telling an image's denoisers of any lattice in it, before its first tile."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes, region_of
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.keeping.lattice import Lattice
from napari_gcbd.keeping.spectral_peaks import find_lattice, merged
from napari_gcbd.matching.sampling import planes_per_channel, surveyed_planes
from napari_gcbd.network.unet import UNet
from napari_gcbd.progress import Monitor

_SIDE = 2048  # of the middle of a plane, which stands for a larger one
_STRIP = TILE**2 // _SIDE  # rows
_LARGEST = 1e37  # within float32


def _middle(length: int) -> slice:
    start = max(0, (length - _SIDE) // 2)
    return slice(start, min(length, start + _SIDE))


def _grey(planes: Planes, plane: tuple[int, ...], channel: Channel) -> NDArray:
    """Read in strips, and less an offset so that float32 holds it."""
    rows, columns = _middle(planes.height), _middle(planes.width)
    strips, offset = [], np.nan
    for top in range(rows.start, rows.stop, _STRIP):
        region = region_of(plane, slice(top, min(top + _STRIP, rows.stop)), columns)
        strip = planes.read(region)[channel.span].mean(0, keepdims=True)
        if np.isnan(offset):
            offset = np.fmin.reduce(strip, None)
        strips.append((strip - offset).clip(-_LARGEST, _LARGEST).astype(np.float32))
    return np.concatenate(strips, axis=1)


def _lattice(planes: Planes, channel: Channel, monitor: Monitor) -> Lattice:
    """Of the first, middle and last planes; or of one, if they are large."""
    surveyed = list(surveyed_planes(planes, channel.index))
    large = planes.height * planes.width > TILE**2
    found = []
    for plane in [surveyed[len(surveyed) // 2]] if large else surveyed[::2]:
        monitor.check()
        found.append(find_lattice(_grey(planes, plane, channel)))
    return merged(found)


def with_lattices(
    denoisers: dict[Channel, ChannelDenoiser], planes: Planes, apart: bool, monitor: Monitor
) -> dict[Channel, ChannelDenoiser]:
    """From a few planes. With `apart`, each tile of a stack finds its own, and needs no other."""
    able = [c for c, denoiser in denoisers.items() if isinstance(denoiser.network, UNet)]
    lattices = {channel: _lattice(planes, channel, monitor) for channel in able}
    if strongest := next((lattice[0] for lattice in lattices.values() if lattice), None):
        period = (2 if planes.stored.is_mosaic else 1) / math.hypot(*strongest)
        monitor.note(
            f"A pattern that repeats every {period:.1f} pixels is kept. It cannot be told whether "
            "it is in the specimen or comes from the detector: look for it in a blank image."
        )
    if apart and planes_per_channel(planes) > 1:
        return denoisers | {c: replace(denoisers[c], lattice=None) for c in able}
    return denoisers | {c: replace(denoisers[c], lattice=lattices[c]) for c in able if lattices[c]}
