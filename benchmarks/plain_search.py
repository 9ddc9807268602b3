"""The paper's block search as a plain loop, and an image to search."""

from itertools import product

import numpy as np
from data import clean_images, gaussian

from napari_gcbd import Paper


def photographs() -> np.ndarray:
    """4096² of BSD68's crops, with the paper's Gaussian noise of σ 25."""
    crops = np.resize([image[:256, :256] for image in clean_images("bsd68")], (16, 16, 256, 256))
    # Rolled, so that the crops' edges do not hide the edges of the windows that are searched.
    clean = np.roll(np.block([list(row) for row in crops]), (128, 128), (0, 1))
    return clean + gaussian(np.random.default_rng(0), clean.shape, 25)


def plain_loop(image: np.ndarray, settings: Paper, give_up: bool = False) -> list[list[int]]:
    """Corners of the smooth patches. With `give_up`, a patch is left at its first failure."""
    d, h, found = settings.d, settings.h, []
    for top, left in product(*(range(0, length - d + 1, settings.s_g) for length in image.shape)):
        p = image[top : top + d, left : left + d]
        mean, var, smooth = p.mean(), p.var(), True
        for y, x in product(range(0, d - h + 1, settings.s_l), repeat=2):
            q = p[y : y + h, x : x + h]
            smooth &= (
                abs(q.mean() - mean) <= settings.mu * mean
                and abs(q.var() - var) <= settings.gamma * var
            )
            if give_up and not smooth:
                break
        if smooth:
            found.append([top, left])
    return found
