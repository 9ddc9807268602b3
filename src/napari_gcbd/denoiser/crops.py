"""The clean crops that fine-tuning adds noise to."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.blocks.profile import Profile
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.sources import point_sources

SIDE = 64
_STAR_FIELDS, _SCENES, _PHOTOGRAPHS, _OWN = 1, 3, 4, 4
BATCH = _STAR_FIELDS + _SCENES + _PHOTOGRAPHS + _OWN
_PLENTY = 2**20  # pixels of the user's clean images, from which little else is needed


class Crops:
    """Clean batches at the levels of the user's image, in the base weights' mix plus their own."""

    def __init__(
        self, profile: Profile, own: list[NDArray], clean: list[NDArray], scenes: list[NDArray]
    ) -> None:
        self.profile, self.own = profile, own
        photos = content.photographs(len(profile.curves))
        self.generic = [scenes] * _SCENES + [photos] * _PHOTOGRAPHS
        self.own_crops = _OWN
        if sum(image[0].size for image in clean) >= _PLENTY:
            self.generic, self.own_crops = [scenes] + [clean] * (BATCH - _STAR_FIELDS - 2), 1
        elif clean:
            self.generic[::2] = [clean] * len(self.generic[::2])
        pixels = np.concatenate([image.reshape(len(image), -1) for image in own], axis=1)
        self.low, self.sky, high = np.quantile(pixels, (0.01, 0.3, 0.997), axis=1)[..., None, None]
        self.sky_sigma = profile.sigma(self.sky[None])[0]
        self.span = np.maximum(high - self.low, 12 * self.sky_sigma)

    @property
    def generic_places(self) -> range:
        """Where in a batch the crops lie that are neither star fields nor the user's own."""
        return range(_STAR_FIELDS, _STAR_FIELDS + len(self.generic))

    def batch(self, rng: Generator) -> tuple[NDArray, Tensor]:
        """Clean crops, and the map of their point sources."""
        stars, measurable = point_sources(rng, _STAR_FIELDS, SIDE)
        crops = [self.sky + self.sky_sigma * field for field in stars.numpy()]
        for images in self.generic:
            contrast = np.exp(rng.uniform(-1, 0.4))
            crops.append(self.low + contrast * self.span * content.random_crop(rng, images, SIDE))
        crops += [content.random_crop(rng, self.own, SIDE) for _ in range(self.own_crops)]
        sources = torch.cat([measurable, torch.zeros(len(crops) - _STAR_FIELDS, 1, SIDE, SIDE)])
        return np.stack(crops, dtype=np.float32), sources
