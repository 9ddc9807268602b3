"""Images that are full of specimen, with little noise: is a texture taken for noise?"""

from collections.abc import Iterator

import numpy as np
from data import FOLDER, clean_images
from scipy import ndimage
from skimage.io import imread

_SIDE = 160


def _detail(image: np.ndarray) -> np.ndarray:
    return image - ndimage.uniform_filter(image, 9)


def roughest_square(image: np.ndarray) -> np.ndarray:
    rough = ndimage.uniform_filter(np.sqrt(np.abs(_detail(image))), _SIDE)
    rough = rough[_SIDE // 2 : 1 - _SIDE // 2, _SIDE // 2 : 1 - _SIDE // 2]
    top, left = np.unravel_index(rough.argmax(), rough.shape)
    return image[top : top + _SIDE, left : left + _SIDE]


def textures(held_out: bool) -> Iterator[np.ndarray]:
    """Micrographs are made smaller, which averages most of their own noise away."""
    for folder in sorted(p for p in (FOLDER / "unpaired/textures").iterdir() if p.is_dir()):
        first, *others = sorted(folder.glob("*.png"))
        for path in others if held_out else [first]:
            for factor in (2, 3):
                yield ndimage.gaussian_filter(1.0 * imread(path), 0.35 * factor)[::factor, ::factor]
    yield from map(roughest_square, clean_images("bsd68")[held_out::2])


def with_noise(clean: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).normal(clean, 0.25 * _detail(clean).std())
