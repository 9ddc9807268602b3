"""Clean sequences to train the merger on: scenes that drift, blink and pass through focus."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.arrays.neighbours import REACH
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.profile.fixed_pattern import FixedPattern

MARGIN = 16  # pixels round a crop, which drift brings into view
PLANES = 2 * REACH + 1
_PARTICLES, _FLASHES = 16, 2
_MARKED_FROM = 2.5  # sigmas


def _bell(x: Tensor) -> Tensor:
    return torch.exp(-0.5 * x.square().clamp(max=40))  # denormal numbers are slow


class Sequences:
    """Draws `count` of them at a time, as (count, 7, side, side), on the device of `random`."""

    def __init__(self, count: int, side: int, random: RandomSource) -> None:
        self.count, self.side, self.random = count, side, random
        self.time = torch.arange(-REACH, REACH + 1.0, device=random.device).view(1, -1, 1, 1)
        self.pixels = torch.arange(float(side), device=random.device)

    def _uniform(self, low: float, high: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        return self.random.uniform(self.count, *shape, low=low, high=high)

    def _normal(self, *shape: int) -> Tensor:
        return self.random.normal(self.count, *shape)

    def _scale(self, low: float, high: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        return self.random.log_uniform(self.count, *shape, low=low, high=high)

    def _sometimes(self, share: float, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        return (self._uniform(0, 1, shape) < share).float()

    def _field(self, fields: int = 1) -> Tensor:
        """Smooth, with features from a few pixels wide to the whole crop."""
        broad, fine = (
            F.interpolate(self._normal(fields, n, n), self.side, mode="bicubic") for n in (3, 9)
        )
        return broad.lerp(fine, self._uniform(0, 1) ** 2)

    def _course(self, shape: tuple[int, ...] = (1, 1, 1)) -> Tensor:
        """Brightness against time: one flash, a step up or down, a flash that fades, or flicker."""
        since = self.time - self._uniform(-2.5, 2.5, shape).round()
        kind = self._uniform(0, 1, shape)
        fading = torch.exp(-since.clamp(min=0) / self._scale(0.7, 8, shape))
        step = torch.where(kind < 0.6, since >= 0, since < 0) * torch.where(kind < 0.5, fading, 1)
        flicker = self._uniform(0, 1, (PLANES, *shape[1:]))
        return torch.where(kind < 0.35, since == 0, torch.where(kind < 0.88, step, flicker))

    def _moving(self, scene: Tensor, lively: Tensor) -> Tensor:
        speed = lively * self._sometimes(0.7) * self._scale(0.05, 2.5)
        flow = speed * self._normal(2, 1, 1).lerp(self._field(2), self._uniform(0, 1))
        jitter = lively * self._sometimes(0.25) * self._scale(0.04, 1)
        shift = (
            self.time[..., None] * flow[:, None] + (jitter * self._normal(PLANES, 2, 1))[..., None]
        )
        grid = torch.stack(torch.meshgrid(self.pixels, self.pixels, indexing="xy")) + MARGIN
        grid = (2 * (grid + shift) + 1) / scene.shape[-1] - 1
        grid = grid.permute(0, 1, 3, 4, 2).flatten(1, 2)
        finer = F.interpolate(scene, scale_factor=2, mode="bicubic")  # so that shifts blur little
        moved = F.grid_sample(finer, grid, "bilinear", "reflection", align_corners=False)
        return moved.view(self.count, PLANES, self.side, self.side)

    def _blurred(self, images: Tensor, width: Tensor) -> Tensor:
        window = _bell((self.pixels[:, None] - self.pixels) / width)
        window = window / window.sum(-1, keepdim=True)
        return window @ images @ window.mT

    def _through_focus(self, images: Tensor, deep: Tensor) -> Tensor:
        depth = self._normal(1, 1, 1) + self._scale(0.5, 5) * self._field()
        sharp = _bell((self.time - depth) / self._scale(0.8, 3))
        haze = self._uniform(0, 1) * self._blurred(images, self._scale(1.5, 5))
        return images.lerp(haze, deep * (1 - sharp))

    def _volume_field(self, depths: Tensor, size: Tensor) -> Tensor:
        """Of unit variance, with features `size` pixels across in every direction."""
        knots = size * torch.arange(-7.5, 8, device=size.device)
        bases = (
            _bell((at - knots) / size) for at in (depths, self.pixels[:, None] - self.side / 2)
        )
        deep, flat = (F.normalize(basis, dim=-1) for basis in bases)
        field = flat @ self._normal(16, 16, 16) @ flat.mT
        return (deep[:, 0] @ field.flatten(2)).unflatten(2, (self.side, self.side))

    def _sections(self) -> Tensor:
        """Optical sections through sheets, strands and lumps that wind in three dimensions."""
        slices = torch.linspace(-5, 5, 25, device=self.time.device)
        size, thin = self._scale(4.5, 13), self._scale(0.5, 1.3)
        depths = slices[:, None] * self._scale(1.5, 4.5)
        first, second = (self._volume_field(depths, size) for _ in range(2))
        sheets = _bell((first - self._uniform(0, 0.9)) * size / thin)
        strands = sheets * _bell((second - self._uniform(0, 0.6)) * size / thin)
        lumps = (
            torch.sigmoid((second - self._uniform(0.7, 1.8)) * size / thin) * (0.3 * first).exp()
        )
        shares = self._sometimes(0.45, (2, 1, 1, 1)) * self._scale(0.03, 0.5, (2, 1, 1, 1))
        volume = strands + shares[:, 0] * sheets + shares[:, 1] * lumps
        away, blur = (self.time - slices) / self._scale(0.8, 2.2), self._scale(0.6, 1.8)
        sharp, hazy = ((_bell(away / n)[:, :, 0] @ volume.flatten(2)) for n in (1, 2.2))
        sharp, hazy = (x.unflatten(2, (self.side, self.side)) for x in (sharp, hazy - sharp))
        seen = self._blurred(sharp, blur) + self._uniform(0, 1) ** 2 * self._blurred(
            hazy, 2.5 * blur
        )
        return seen / seen.amax((1, 2, 3), keepdim=True).clamp(min=0.1)

    def of(self, scenes: Tensor) -> Tensor:
        """Set stills of (count, 1, side + 32, side + 32), in about 0..1, in motion."""
        lively, deep = self._sometimes(0.85), self._sometimes(0.25)
        layers = []
        for scene in (scenes, scenes.roll(1, 0).mT):
            layer = self._through_focus(self._moving(scene, lively), lively * deep)
            blinking = lively * self._sometimes(0.2) * self._scale(0.1, 1)
            region = torch.sigmoid(self._scale(2, 20) * self._field())
            layers.append(layer * (1 - blinking * region * (1 - self._course())))
        images = layers[0].lerp(layers[1], self._sometimes(0.6) * self._uniform(0.1, 0.6))
        sections = Sequences(self.count // 3, self.side, self.random)._sections()
        images = torch.cat([sections, images[len(sections) :]])
        flicker = self._sometimes(0.3) * self._scale(0.005, 0.08) * self._normal(PLANES, 1, 1)
        step = self._sometimes(0.08) * self._uniform(-0.5, 0.5) * self._course()
        cut = self._sometimes(0.08) * (self._course() > 0.5)
        return (images * (1 + flicker + step)).lerp(images.roll(2, 0), cut)

    def particles(self) -> tuple[Tensor, Tensor]:
        """Spots in units of sigma, and a map of where the middle plane must keep its own flux."""
        each = (1, _PARTICLES, 1)
        present = self._uniform(0, 1, each) < self._sometimes(0.6) * self._scale(0.12, 1.5)
        peak = present * self._scale(1.5, 12) * self._scale(0.5, 5, each)
        sudden = self._sometimes(0.4, each) * self._sometimes(0.45)
        away = (
            (self.time - self._uniform(-3, 3, each)) / self._scale(0.8, 4) * self._sometimes(0.25)
        )
        brightness = (1 + sudden * (self._course(each) - 1)) / (1 + away.square())
        width = self._scale(0.7, 3) * self._scale(0.8, 1.3, each) * (1 + away.square() / 2) ** 0.5
        speed = self._sometimes(0.75, each) * self._scale(0.3, 2.2) * self._scale(0.6, 1.5, each)
        offsets = []
        for _ in "yx":
            wander = self._uniform(0, 1) ** 2 * self._normal(PLANES, _PARTICLES, 1).cumsum(1)
            path = speed * (self.time * self._normal(*each) + wander)
            offsets.append(self.pixels - self._uniform(0, self.side, each) - path)
        rows, columns = (_bell(o / width) for o in offsets)
        marked = (peak * brightness > _MARKED_FROM) * (sudden + (speed > 1.5 * width)).clamp(max=1)
        marks = ((rows * marked).mT @ columns).sum(1, keepdim=True).clamp(max=1)
        return (rows * peak * brightness).mT @ columns + self._hits(), marks

    def flashes(self) -> tuple[Tensor, Tensor]:
        """Faint spots that last one plane, in units of sigma, and a map of where they are."""
        each = (1, _FLASHES, 1)
        lit = self.time == self._normal(*each).round()
        width, peak = self._scale(1, 2.5, each), self._scale(1.5, 7, each)
        rows, columns = (
            _bell((self.pixels - self._uniform(0, self.side, each)) / width) for _ in "yx"
        )
        return (rows * lit * peak).mT @ columns, (rows.mT @ columns).clamp(max=1)

    def _hits(self) -> Tensor:
        """Cosmic rays, which are in one plane and a pixel or two."""
        side, rate = self.side, self._uniform(-0.002, 0.0006)
        struck = self._uniform(0, 1, (PLANES, side, side)) < rate
        hits = struck * self._scale(8, 100)
        return hits + self._uniform(-0.3, 0.5).clamp(min=0) * (hits.roll(1, 2) + hits.roll(-1, 3))

    def fixed(self, pattern: FixedPattern) -> Tensor:
        """In sigmas. A quarter have warm pixels too, which a mean lifts out of the noise."""
        side, pixels = self.side, (1, self.side, self.side)
        parts = self._normal(*pixels), self._normal(1, side, 1), self._normal(1, 1, side)
        warm = self._uniform(0, 1, pixels) < self._uniform(-0.012, 0.004)
        offsets = (share**0.5 * part for share, part in zip(pattern, parts, strict=True))
        return sum(offsets, warm * self._uniform(2, 9, pixels))

    def present(self) -> Tensor:
        """Which neighbours lie inside the stack."""
        before, after = (
            REACH - self._sometimes(0.25) * self._uniform(1, REACH + 1).floor() for _ in "ba"
        )
        inside = (self.time >= -before) & (self.time <= after.maximum(1 - before))
        return without_middle(inside.float())[..., 0, 0]


def without_middle(planes: Tensor) -> Tensor:
    """(..., 7, height, width) to the six neighbours."""
    return torch.cat([planes[..., :REACH, :, :], planes[..., REACH + 1 :, :, :]], dim=-3)
