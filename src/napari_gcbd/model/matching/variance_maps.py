"""Checking an image's map of variance against its noise, once for each channel."""

from collections.abc import Mapping

from napari_gcbd.arrays.channels import Channel, read_sample, select
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.profile.cells import SMALLEST_SIDE
from napari_gcbd.blocks.profile.known_variance import MapMeaning, meaning_of
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.learning.network.trunk import STRIDE
from napari_gcbd.progress import Monitor

_PIXELS = 2**19  # bounds the time
NOT_BELIEVED = (
    "The map of variance does not agree with the image's noise, so it is not used. Check that it "
    "belongs to this image, and holds variances: not errors or weights."
)


def map_meanings(
    profiles: Mapping[Channel, NoiseProfile], planes: Planes, monitor: Monitor
) -> dict[Channel, MapMeaning | None]:
    """None for a channel whose map is not believed. One with nothing to read is left out."""
    meanings = {}
    for channel, profile in profiles.items():
        sample = read_sample([planes], channel.index, _PIXELS, STRIDE, monitor)
        if windows := [w for w in sample if min(w.values.shape[1:]) >= SMALLEST_SIDE]:
            maps = (planes.read_variance(window.region) for window in windows)
            variances = [part[channel.span] for part in maps if part is not None]
            meanings[channel] = meaning_of(select(windows, channel.samples), variances, profile)
    return meanings
