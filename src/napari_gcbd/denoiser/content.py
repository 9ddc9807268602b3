"""Clean images to train on: built in, given by the user, or from a first pass over the user's."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays.bad_pixels import filled
from napari_gcbd.arrays.channels import Channel, read_sample
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.denoiser.scenes import coloured_scene
from napari_gcbd.errors import GCBDError
from napari_gcbd.progress import Monitor

ASSETS = Path(__file__).with_name("assets")
PATCH = 96
SMALLEST_CLEAN = 16


@cache
def photographs(samples: int) -> list[NDArray]:
    """The shipped patches of open photographs and micrographs, as (samples, 96, 96) in 0..1."""
    strip = iio.imread(ASSETS / "patches.png").astype(np.float32) / 255
    patches = strip.reshape(-1, PATCH, PATCH, 3).transpose(0, 3, 1, 2)
    return list(patches if samples == 3 else patches.mean(1, keepdims=True))


def scenes(rng: Generator, count: int, samples: int, monitor: Monitor) -> list[NDArray]:
    made = []
    for _ in range(count):
        monitor.check()
        made.append(coloured_scene(rng, 128, samples))
    return made


def users_clean(
    images: Sequence[Planes], channel: Channel, pixels: int, monitor: Monitor
) -> list[NDArray]:
    """A sample of the user's clean images, stretched to 0..1: their units need not match."""
    found = []
    for image in images:
        if min(image.height, image.width) < SMALLEST_CLEAN:
            raise GCBDError(
                f"A clean image of shape {image.shape} is too small: use 16×16 or more."
            )
        index = min(channel.index, image.channels - 1)
        windows = [w.values for w in read_sample([image], index, pixels // len(images), 8, monitor)]
        samples = [min(sample, image.samples - 1) for sample in channel.samples]
        known = np.concatenate([[], *(w[samples][~np.isnan(w[samples])] for w in windows)])
        if not known.size or not np.ptp(known):
            raise GCBDError("A clean image is blank or has no valid pixel. Leave it out.")
        low, high = np.quantile(known, (0.001, 0.999))
        span = high - low or np.ptp(known)
        stretched = [((w[samples] - low) / span).clip(0, 100) for w in windows]
        found += [filled(w, ~np.isnan(w)).astype(np.float32) for w in stretched]
    return found
