"""The clean crops that fine-tuning adds noise to."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.crop_pool import CropPool
from napari_gcbd.denoiser.sources import point_sources
from napari_gcbd.devices import uploaded
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.profile.noise_profile import NoiseProfile

SIDE = 64
BATCH = 12
_STAR_FIELDS = 1
PLENTY = 2**20  # pixels of the user's clean images, from which little else is needed


def pixels_in(images: list[NDArray]) -> int:
    return sum(image[0].size for image in images)


class Levels(NamedTuple):
    """Those of the user's image, in working units. Each is (samples, 1, 1)."""

    low: Tensor
    span: Tensor
    sky: Tensor
    sky_sigma: Tensor

    @staticmethod
    def of(profile: NoiseProfile, passed: list[NDArray], device: torch.device) -> "Levels":
        pixels = np.concatenate([image.reshape(len(image), -1) for image in passed], axis=1)
        low, sky, high = np.quantile(pixels, (0.01, 0.3, 0.997), axis=1)[..., None, None]
        sky_sigma = profile.sigma(sky[None])[0]
        return Levels(
            *uploaded((low, np.maximum(high - low, 12 * sky_sigma), sky, sky_sigma), device)
        )


class Crops:
    """Clean batches at the levels of the user's image: the base weights' mix, and a first pass."""

    def __init__(
        self,
        profile: NoiseProfile,
        passed: list[NDArray],
        clean: list[NDArray],
        scenes: list[NDArray],
        device: torch.device,
    ) -> None:
        photos = content.photographs(len(profile.curves))
        if pixels_in(clean) >= PLENTY:
            mix = [(scenes, 1), (clean, 9)]
        elif clean:
            mix = [(scenes, 1), (photos, 2), (clean, 4)]
        else:
            mix = [(scenes, 3), (photos, 4)]
        self._generic = [(CropPool(images, device), count) for images, count in mix]
        self._passed = CropPool(passed, device)
        # Where in a batch the crops lie that are neither star fields nor the user's.
        self.generic_places = range(_STAR_FIELDS, _STAR_FIELDS + sum(count for _, count in mix))
        self.levels = Levels.of(profile, passed, device)
        self.digests = [self._passed.digest, *((pool.digest, n) for pool, n in self._generic)]

    def batch(self, random: RandomSource, times: int = 1) -> tuple[Tensor, Tensor]:
        """`times` × `BATCH` clean crops, and the map of their point sources."""
        stars, measurable = point_sources(random, times * _STAR_FIELDS, SIDE)
        generic = torch.cat([pool.crops(times * n, SIDE, random) for pool, n in self._generic])
        contrast = random.uniform(len(generic), 1, 1, 1, low=-1, high=0.4).exp()
        passed = self._passed.crops(times * (BATCH - self.generic_places.stop), SIDE, random)
        low, span, sky, sky_sigma = self.levels
        clean = torch.cat([sky + sky_sigma * stars, low + contrast * span * generic, passed])
        unmarked = measurable.new_zeros(len(clean) - len(stars), 1, SIDE, SIDE)
        return clean, torch.cat([measurable, unmarked])
