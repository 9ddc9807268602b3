"""Images that are full of specimen, with little noise: is a texture taken for noise?"""

from collections.abc import Iterator

import numpy as np
from data import FOLDER, clean_images, header, quiet, row, simulated
from scipy import ndimage
from skimage.io import imread
from stored import BASE

import napari_gcbd as gcbd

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


def _gains(clean: np.ndarray) -> tuple[float, float]:
    pair = simulated("texture", with_noise(clean), clean)
    result = gcbd.denoise(pair.noisy, preset=BASE, verdict=False, progress=quiet)
    return pair.gain(result), pair.gain(pair.best_blur())


def erased() -> None:
    header("Gain in dB", "Images", "Median", "Best blur", "Worst", "Losing over 0.5", "Over 2")
    for name, held_out in (("Used in development", False), ("Held out", True)):
        ours, blur = np.transpose([_gains(clean) for clean in textures(held_out)])
        losing = sum(ours < -0.5), sum(ours < -2)
        row(name, len(ours), np.median(ours), np.median(blur), ours.min(), *losing)
