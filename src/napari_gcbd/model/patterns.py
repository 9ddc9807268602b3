"""Telling an image's denoisers of its lattice and rolling bands, before its first tile."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.neighbours import moved, stack_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.regions import region_of
from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.denoiser import rolling_bands
from napari_gcbd.denoiser.channel import TRIED_SIDE, ChannelDenoiser
from napari_gcbd.denoiser.keeping.lattice import Lattice
from napari_gcbd.denoiser.keeping.spectral_peaks import find_lattice, merged
from napari_gcbd.learning.devices import within_memory
from napari_gcbd.learning.network.unet import UNet
from napari_gcbd.model.matching.sampling import planes_per_channel, surveyed_planes
from napari_gcbd.progress import Monitor

_SIDE = 2048  # of the middle of a plane, which stands for a larger one
_STRIP = TILE**2 // _SIDE  # rows
_LARGEST = 1e37  # within float32


def _middle(length: int, side: int = _SIDE) -> slice:
    start = max(0, (length - side) // 2)
    return slice(start, min(length, start + side))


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


def _searched(planes: Planes, channel: Channel) -> list[tuple[int, ...]]:
    """The first, middle and last planes; or one, if they are large."""
    surveyed = list(surveyed_planes(planes, channel.index))
    large = planes.height * planes.width > TILE**2
    return [surveyed[len(surveyed) // 2]] if large else surveyed[::2]


def _lattice(planes: Planes, channel: Channel, rolling: Lattice, monitor: Monitor) -> Lattice:
    found = []
    for plane in _searched(planes, channel):
        monitor.check()
        grey = _grey(planes, plane, channel)
        found.append(
            find_lattice(grey - rolling_bands.bands_in(grey, rolling) if rolling else grey)
        )
    return merged(found)


def _erased(
    planes: Planes, channel: Channel, denoiser: ChannelDenoiser, lattice: Lattice, monitor: Monitor
) -> Lattice:
    def tried(side: int) -> Lattice:
        found, spans = [], [_middle(length, side) for length in (planes.height, planes.width)]
        for plane in _searched(planes, channel):
            monitor.check()
            values = planes.read(region_of(plane, *spans))[channel.span]
            found.append(denoiser.erased(lattice, values))
        return merged(found)

    return within_memory(tried, TRIED_SIDE, TRIED_SIDE // 2)[0] if lattice else ()


def _rolling(planes: Planes, channel: Channel, monitor: Monitor) -> Lattice:
    """From a few planes, each with the one beside it."""
    if not (axes := stack_axes(planes)):
        return ()
    side, pairs = min(rolling_bands.SIDE, planes.height, planes.width), []
    for plane in surveyed_planes(planes, channel.index):
        monitor.check()
        region = region_of(plane, _middle(planes.height, side), _middle(planes.width, side))
        beside = next(filter(None, (moved(planes, region, axes[-1], step) for step in (1, -1))))
        pairs.append([planes.read(each)[channel.span].mean(0) for each in (region, beside)])
    return rolling_bands.find_rolling(np.array(pairs))


def with_patterns(
    denoisers: dict[Channel, ChannelDenoiser],
    planes: Planes,
    apart: bool,
    alone: bool,
    monitor: Monitor,
) -> dict[Channel, ChannelDenoiser]:
    """From a few planes. With `apart`, each tile of a stack finds its own lattice.

    Planes that must depend on themselves `alone` are told of nothing that others show.
    """
    told = {c: denoiser for c, denoiser in denoisers.items() if isinstance(denoiser.network, UNet)}
    is_stack, pitch = planes_per_channel(planes) > 1, 2 if planes.stored.is_mosaic else 1
    if not (alone and is_stack):
        told = {c: replace(own, rolling=_rolling(planes, c, monitor)) for c, own in told.items()}
    if bands := next((own.rolling[0] for own in told.values() if own.rolling), None):
        monitor.note(
            f"Bands {pitch / math.hypot(*bands):.1f} pixels apart roll from plane to plane, and do "
            "not follow the specimen. They are the detector's, and are removed."
        )
    lattices = {c: _lattice(planes, c, own.rolling, monitor) for c, own in told.items()}
    if strongest := next((lattice[0] for lattice in lattices.values() if lattice), None):
        monitor.note(
            f"A pattern that repeats every {pitch / math.hypot(*strongest):.1f} pixels is kept. It "
            "cannot be told whether it is in the specimen or comes from the detector: look for it "
            "in a blank image."
        )
    if apart and is_stack:
        return denoisers | {c: replace(own, lattice=None) for c, own in told.items()}
    return denoisers | {
        c: replace(own, lattice=_erased(planes, c, own, lattices[c], monitor))
        for c, own in told.items()
    }
