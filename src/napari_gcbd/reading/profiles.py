"""The profile of each channel of some images, where no blocks are needed."""

from collections.abc import Sequence

from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.channels import Channel, read_sample, sample_groups, select
from napari_gcbd.blocks.profile import Profile
from napari_gcbd.network.trunk import STRIDE
from napari_gcbd.progress import Monitor
from napari_gcbd.reading.measure import measure


def read_profiles(
    images: Sequence[Planes], pixels: int, monitor: Monitor
) -> dict[Channel, Profile]:
    """From about `pixels` pixels of each channel. One with no noise is left out."""
    profiles = {}
    for index in range(images[0].channels):
        sample = read_sample(images, index, pixels, STRIDE, monitor)
        for samples in sample_groups(sample) if sample else []:
            if found := measure(select(sample, samples), monitor):
                profiles[Channel(index, samples)] = found.profile
    return profiles
