"""What the simulated detectors look at: clean crops and stacks, and how noisy each is to be."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from busy import busy_crop, fine_detail, formless
from clean_images import micrographs, photographs, random_crop, surfaces
from numpy.random import Generator
from scipy import ndimage
from textures import textured_scene
from volumes import DEPTH, random_volume

from napari_gcbd.denoiser.draws import Draws
from napari_gcbd.denoiser.scenes import coloured_scene, log_uniform
from napari_gcbd.denoiser.sequences import MARGIN, in_motion
from napari_gcbd.learning.randomness import RandomSource

_SCENE_SIDE, _TEXTURE_SIDE, _VOLUMES = 192, 160, 120
_TISSUE = (1.7, 10)  # pixels: the blur that makes its shapes
# The odds in grey planes, colour planes, stacks and movies, which are the stacks that have a guide;
# and the noise on a scene of height one.
_KINDS = {
    "sky": ((22, 11, 55, 62), (0.02, 0.5)),
    "tissue": ((12, 3, 16, 12), (0.03, 1.2)),
    "scenes": ((14, 4, 10, 14), (0.02, 1.3)),
    "textures": ((1, 1, 1, 1), (0.006, 0.15)),
    "surfaces": ((2, 1, 1, 1), (0.006, 0.15)),
    "micrographs": ((8, 2, 4, 6), (0.025, 0.4)),
    "photographs": ((4, 22, 2, 2), (0.005, 0.12)),
    "volumes": ((11, 1, 50, 16), (0.025, 1.7)),
}
# Specimen that looks like noise. Here the noise is over the scene's fine detail. The reader must
# tell it by its form. The denoiser must keep even a formless grain, unless told it is noise.
FOR_READER = _KINDS | {"busy": ((26, 9, 0, 0), (0.04, 1.2))}
FOR_DENOISER = _KINDS | {
    "busy": ((5, 2, 0, 0), (0.15, 1.2)),
    "grainy": ((4, 2, 2, 2), (0.2, 1.2)),
}
# Simulated scenes are soon learnt. A wider network has room for the variety of real ones.
FOR_WIDE = FOR_DENOISER | {
    "micrographs": ((12, 2, 6, 6), (0.025, 0.4)),
    "photographs": ((22, 22, 2, 2), (0.01, 0.15)),
}
# What lies under a sky's objects, its height in sigmas, and its share. Where nearly all are flat,
# the network learns to keep faint objects on a flat ground alone.
_GROUNDS = (
    ("tissue", (0.001, 0.01), 0.3),
    ("tissue", (0.08, 1.5), 0.22),
    ("haze", (0.3, 8), 0.2),
    ("scenes", (0.3, 12), 0.18),
    ("micrographs", (1, 12), 0.1),
)


class Scene(NamedTuple):
    clean: np.ndarray  # (planes, samples, side, side)
    sigma: float
    level: float  # at which that sigma holds


def dim_tissue(
    rng: Generator, side: int, planes: int = 1, sizes: tuple[float, float] = _TISSUE
) -> np.ndarray:
    """Of unit variance: soft, round shapes with no edge, line or spot that could be measured.

    It is (planes, side, side), and changes slowly from one to the next.
    """
    widths = log_uniform(rng, 1, 8), *[log_uniform(rng, *sizes)] * 2
    white = rng.standard_normal((3 * planes - 2, side, side), "f4")
    field = ndimage.gaussian_filter(white, widths, mode="wrap")[:planes]
    field = (field - field.mean()) / field.std()
    field = np.tanh(field * log_uniform(rng, 0.1, 1.5) + rng.uniform(-0.5, 0.5))
    return (field - field.mean()) / field.std()


class Content:
    def __init__(self, folder: Path, channels: int, rng: Generator, odds: dict) -> None:
        self.rng, self.channels, self.odds = rng, channels, odds
        # Enlarged ones stand for the soft pixels of a camera at full size, or of a microscope.
        scales = (1.6, 1, 0.8, 0.6, 0.4) if channels == 1 else (3, 2, 1.4, 1, 0.6)
        self.made = {
            "scenes": lambda: coloured_scene(rng, _SCENE_SIDE, channels),
            "textures": lambda: textured_scene(rng, _TEXTURE_SIDE, channels),
            "volumes": lambda: random_volume(rng),
        }
        counts = {"scenes": 400, "textures": 120, "volumes": _VOLUMES}
        self.images = {
            kind: [make() for _ in range(counts[kind] // channels)]
            for kind, make in self.made.items()
        } | {
            "surfaces": surfaces(folder, channels),
            "micrographs": micrographs(folder, channels),
            "photographs": photographs(folder, channels, scales),
        }

    def renew_one(self) -> None:
        kind = self.rng.choice(list(self.made), p=[0.7, 0.12, 0.18])
        if images := self.images[kind]:
            images[self.rng.integers(len(images))] = self.made[kind]()

    def kinds(self, count: int, planes: int, movies: bool) -> np.ndarray:
        """As near to their odds as so few can be."""
        column = 2 + movies if planes > 1 else int(self.channels == 3)
        ends = np.cumsum([odds[column] for odds, _ in self.odds.values()])
        places = (np.arange(count) + self.rng.random(count)) / count * ends[-1]
        return np.array(list(self.odds))[np.searchsorted(ends, places, "right")]

    def scene(self, kind: str, planes: int, side: int) -> Scene:
        rng, (low, high) = self.rng, self.odds[kind][1]
        if kind == "busy":
            clean = busy_crop(rng, self.images, side, self.channels) + 0.01
            sigma = (fine_detail(clean).std() + 1e-3) * log_uniform(rng, low, high)
            return Scene(clean[None], sigma, clean.mean())
        if kind == "grainy":
            under = self.scene(rng.choice(["tissue", "scenes", "micrographs"]), planes, side)
            grain = formless(rng, under.clean.shape) * under.sigma / log_uniform(rng, low, high)
            lift = max(0, -float((under.clean + grain).min()))
            return Scene(under.clean + grain + lift, under.sigma, under.level + lift)
        nearly_clean = kind != "micrographs" and rng.random() < 0.1
        sigma = log_uniform(rng, low / 5 if nearly_clean else low, high)
        if kind == "tissue":
            most = 2 if planes > 1 else 1  # sigmas
            contrast = min(0.3, sigma * log_uniform(rng, 0.08, most)) * (rng.random() < 0.88)
            return Scene((1 + contrast * self._stack(kind, planes, side)).clip(0.05), sigma, 1)
        if kind == "sky":
            sky = sigma * 10 ** rng.uniform(*((-0.9, 1) if rng.random() < 0.3 else (0.3, 2.3)))
            under, heights, _ = _GROUNDS[rng.choice(len(_GROUNDS), p=[g[2] for g in _GROUNDS])]
            ground = sigma * log_uniform(rng, *heights) * self._stack(under, planes, side)
            return Scene((sky + ground).clip(sky / 4), sigma, sky)
        clean = self._stack(kind, planes, side).clip(0)
        if kind != "photographs" and rng.random() < 0.15:  # bright-field, or haze
            clean = 1 + rng.choice([1, -1 / max(clean.max(), 1)]) * clean
        clean = clean + 10 ** rng.uniform(-2.5, -0.7)
        level = max(clean.mean(), 0.1)
        if kind != "photographs" and rng.random() < 0.06 * (1 + (planes > 1)):
            sigma = level * log_uniform(rng, 1, 5)  # under one photon in a pixel
        return Scene(clean, sigma, level)

    def _stack(self, kind: str, planes: int, side: int) -> np.ndarray:
        rng = self.rng
        if kind == "volumes":
            first = rng.integers(DEPTH - planes + 1)
            stains = [random_crop(rng, self.images[kind], side) for _ in range(2)]
            stains = np.stack(stains[: min(self.channels, 2)])[:, first : first + planes]
            tints = rng.uniform(0.1, 1, (self.channels, len(stains)))
            sections = np.einsum("cs,szyx->zcyx", tints / tints.sum(1).max(), stains)
            return sections[:: rng.choice([1, -1])]
        if planes == 1:
            return self._still(kind, side)[None]
        if kind == "tissue" and rng.random() < 0.7:
            return dim_tissue(rng, side, planes)[:, None] * np.ones((self.channels, 1, 1))
        stills = [self._still(kind, side + 2 * MARGIN)[None] for _ in range(2)]
        draws = Draws(1, planes, side, RandomSource.following(rng))
        return in_motion(draws, *(torch.tensor(s.astype("f4")) for s in stills))[0].numpy()

    def _still(self, kind: str, side: int) -> np.ndarray:
        if kind in ("tissue", "haze"):
            shapes = dim_tissue(self.rng, side, sizes=(7, 30) if kind == "haze" else _TISSUE)
            return shapes * self.rng.uniform(0.6, 1, (self.channels, 1, 1))
        crop = random_crop(self.rng, self.images[kind], side)
        return crop[self.rng.permutation(self.channels)] if self.rng.random() < 0.5 else crop
