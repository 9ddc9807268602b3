"""Clean training images from the open photographs and micrographs."""

from collections.abc import Sequence
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from skimage import color, transform, util


def _load(path: Path, channels: int) -> np.ndarray:
    image = util.img_as_float32(iio.imread(path))
    image = color.gray2rgb(image) if image.ndim == 2 else image[..., :3]
    return image if channels == 3 else color.rgb2gray(image)[..., None]


def _rescale(image: np.ndarray, scale: float) -> np.ndarray:
    scaled = transform.rescale(image, scale, order=3, channel_axis=-1) if scale != 1 else image
    return scaled.transpose(2, 0, 1).astype(np.float32)


def photographs(
    folder: Path, channels: int, scales: tuple[float, ...] = (1, 0.7, 0.5)
) -> list[np.ndarray]:
    """Each photograph at each scale, as (channels, height, width) in 0..1."""
    paths = sorted([*(folder / "gb82").iterdir(), *(folder / "skimage").iterdir()])
    images = [_load(path, channels) for path in paths]
    return [_rescale(image, scale) for image in images for scale in scales]


def micrographs(folder: Path, channels: int) -> list[np.ndarray]:
    """BBBC038 at half size, which averages most of its own noise away."""
    images = [
        _rescale(_load(path, channels), 0.5) for path in sorted((folder / "bbbc038").iterdir())
    ]
    return [image / image.max() for image in images]


def random_crop(rng: Generator, images: Sequence[NDArray], side: int) -> NDArray:
    """A square from one of the images (samples, height, width), turned and mirrored at random."""
    image = images[int(rng.integers(len(images)))]
    if min(image.shape[1:]) < side:
        image = np.pad(
            image, [(0, 0), *((0, max(0, side - n)) for n in image.shape[1:])], "reflect"
        )
    top, left = (rng.integers(length - side + 1) for length in image.shape[1:])
    crop = np.rot90(image[:, top : top + side, left : left + side], int(rng.integers(4)), (1, 2))
    return crop[..., :: rng.choice([1, -1])]
