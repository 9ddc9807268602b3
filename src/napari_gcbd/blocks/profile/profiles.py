"""The profile of each channel of some images, where no blocks are needed."""

from collections.abc import Sequence

from napari_gcbd.arrays.channels import Channel, read_sample, sample_groups, select
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks.profile.measure import measure
from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.learning.network.trunk import STRIDE
from napari_gcbd.presets import Grain
from napari_gcbd.progress import Monitor


def read_profiles(
    images: Sequence[Planes], pixels: int, monitor: Monitor, grain: Grain = "auto"
) -> dict[Channel, NoiseProfile]:
    """From about `pixels` pixels of each channel. One with no noise is left out."""
    profiles = {}
    for index in range(images[0].channels):
        sample = read_sample(images, index, pixels, STRIDE, monitor)
        for samples in sample_groups(sample) if sample else []:
            if found := measure(select(sample, samples), monitor, grain):
                profiles[Channel(index, samples)] = found.profile
    return profiles
