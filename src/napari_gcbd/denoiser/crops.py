"""The clean crops and stacks that fine-tuning adds noise to."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.blocks.profile.noise_profile import NoiseProfile
from napari_gcbd.blocks.profile.table import NoiseTable
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.crop_pool import CropPool
from napari_gcbd.denoiser.draws import Draws
from napari_gcbd.denoiser.objects import OWN_NOISE, followed_by_zeros, objects
from napari_gcbd.denoiser.sequences import MARGIN, guide, in_motion
from napari_gcbd.learning.devices import uploaded
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.moments import fourier_power

SIDE = 64
BATCH, STACKS = 12, 2
_SKIES = 2  # of a batch's crops hold objects on a smooth ground
_PLANES, _STACK_SIDE = 6, SIDE - 2 * MARGIN
PLENTY = 2**20  # pixels of the user's clean images, from which little else is needed


def pixels_in(images: list[NDArray]) -> int:
    return sum(image[0].size for image in images)


class Clean(NamedTuple):
    """Stacks, or crops as stacks of one plane, with their `Objects`."""

    images: Tensor
    guide: Tensor  # of a movie; all zero for the others
    templates: Tensor
    strength: Tensor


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
            mix = [(scenes, 1), (clean, 8)]
        elif clean:
            mix = [(scenes, 1), (photos, 1), (clean, 4)]
        else:
            mix = [(scenes, 3), (photos, 3)]
        self._generic = [(CropPool(images, device), count) for images, count in mix]
        self._passed = CropPool(passed, device)
        # Where in a batch the crops lie that are neither skies nor the user's.
        self.generic_places = range(_SKIES, _SKIES + sum(count for _, count in mix))
        self.digests = [self._passed.digest, *((pool.digest, n) for pool, n in self._generic)]

        pixels = np.concatenate([image.reshape(len(image), -1) for image in passed], axis=1)
        low, sky, high = np.quantile(pixels, (0.01, 0.3, 0.997), axis=1)[..., None, None]
        span = np.maximum(high - low, 12 * profile.sigma(sky[None])[0])
        self._low, self._sky, self._span = uploaded((low, sky, span), device)
        self._table = NoiseTable(profile, device)
        self._power = uploaded(fourier_power(profile.spectrum)[0], device)

    def batch(self, random: RandomSource, times: int = 1) -> Clean:
        """`times` × `BATCH` crops."""
        skies = Draws(times * _SKIES, 1, SIDE, random)
        # Some grounds are bright, which leaves room for dark objects.
        ground = self._sky + self._span * skies.uniform(-0.7, 0.7).clamp(min=0)
        # Most have hills, or tuning would unlearn keeping objects that lie on one.
        hills = skies.sometimes(0.7) * skies.scale(0.2, 8) * F.softplus(skies.field())
        first = self._with_objects(skies, ground + hills * self._table.sigma(ground))
        generic = torch.cat([pool.crops(times * n, SIDE, random) for pool, n in self._generic])
        contrast = random.uniform(len(generic), 1, 1, 1, low=-1, high=0.4).exp()
        passed = self._passed.crops(times * (BATCH - self.generic_places.stop), SIDE, random)
        rest = torch.cat([self._low + contrast * self._span * generic, passed])[:, None]
        none = (followed_by_zeros(part, len(rest)) for part in first[1:])
        return Clean(torch.cat([first.images, rest]), *none)

    def stacks(self, random: RandomSource, times: int = 1) -> Clean:
        """`times` × `STACKS` small ones, so that tuning does not undo how planes borrow."""
        draws = Draws(times * STACKS, _PLANES, _STACK_SIDE, random)
        scenes = self._generic[0][0].crops(draws.count, SIDE, random)
        own = (self._passed.crops(draws.count, SIDE, random) - self._low) / self._span
        swap = draws.sometimes(0.5)[:, 0]
        moving = in_motion(draws, scenes.lerp(own, swap), own.lerp(scenes, swap))
        ground = self._low + self._span * draws.scale(0.2, 1.4) * moving
        clean = self._with_objects(draws, ground)
        model = guide(draws, ground, clean.images - ground, self._table.sigma(ground))
        return clean._replace(guide=model * draws.sometimes(0.5))

    def _with_objects(self, draws: Draws, ground: Tensor) -> Clean:
        sigma, step = self._table.sigma(ground), SIDE // draws.side
        room = ((ground - self._low) / sigma).mean((1, 2, 3, 4), keepdim=True).clamp(min=0)
        power = self._power[::step, : SIDE // 2 + 1 : step]
        drawn = objects(draws, ground / sigma.mean((1, 2, 3, 4), keepdim=True), power, room + 1)
        light = sigma * drawn.light
        drawn = drawn.under(self._table.sigma(ground + OWN_NOISE * light) / sigma)
        return Clean(ground + light, 0 * light, drawn.templates, drawn.strength)
