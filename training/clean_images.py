"""Clean training images from the open photographs and micrographs."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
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
