"""Clean training images from the open photographs and micrographs."""

from collections.abc import Sequence
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from skimage import color, util

_PHOTOGRAPHS = ("gb82", "skimage")
_SURFACES = "texture_*"
_PER_FOLDER = 100


def _load(path: Path, channels: int) -> np.ndarray:
    image = util.img_as_float32(iio.imread(path))
    image = color.gray2rgb(image) if image.ndim == 2 else image[..., :3]
    return image if channels == 3 else color.rgb2gray(image)[..., None]


def _rescale(image: np.ndarray, scale: float) -> np.ndarray:
    planes = torch.from_numpy(image.astype(np.float32)).permute(2, 0, 1)[None]
    return F.interpolate(planes, scale_factor=scale, mode="bicubic", antialias=True)[0].numpy()


def photographs(
    folder: Path, channels: int, scales: tuple[float, ...] = (1, 0.7, 0.5)
) -> list[np.ndarray]:
    """Each photograph at each scale, as (channels, height, width) in 0..1."""
    paths = sorted(path for name in _PHOTOGRAPHS for path in (folder / name).iterdir())
    images = [_load(path, channels) for path in paths]
    return [_rescale(image, scale) for image in images for scale in scales]


def surfaces(folder: Path, channels: int) -> list[np.ndarray]:
    """Sand, rock, brick, metal and planets. Made smaller, they lose most of their own noise."""
    rng, paths = np.random.default_rng(0), sorted(folder.glob(f"{_SURFACES}/*.png"))
    return [_rescale(_load(path, channels), rng.uniform(0.5, 0.9)) for path in paths]


def micrographs(folder: Path, channels: int) -> list[np.ndarray]:
    """Microscopy and sky, with each folder about as often as any other.

    They are made smaller, which averages most of their own noise away.
    """
    rng, found = np.random.default_rng(0), []
    others = {*folder.glob(_SURFACES), *(folder / name for name in _PHOTOGRAPHS)}
    for source in sorted(p for p in folder.iterdir() if p.is_dir() and p not in others):
        images = []
        for path in sorted(source.glob("*.png")):
            image = _rescale(_load(path, channels), rng.uniform(0.45, 0.7)).clip(0)
            image = (image / np.quantile(image, 0.999)).clip(0, 4)
            # Pictures of the sky have been stretched for the eye.
            images.append(image ** rng.uniform(1, 2.5) if source.name == "deep_sky" else image)
        found += images * max(1, round(_PER_FOLDER / len(images)))
    return found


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
