"""Things that users measure, to train on: stars, discs, cells and arcs, bright or dark.

Tensors are (stacks, planes, objects, side, side), or have ones where they do not vary.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.denoiser.draws import Draws, blurred

MOST = 8  # in a crop
OWN_NOISE = 1 / 3  # the share of an object's shot noise that a likelihood ratio counts against it
_EACH = (1, MOST, 1, 1)
_DARK = 0.35  # of the crops
_MOST_CLUTTER = 9  # times the noise's variance, that a texture counts for
_FLASHING = 0.5  # of the stacks that change. An object in one plane alone is the hardest to keep
_NARROWEST_DARK = 0.7  # pixels. A narrower dark spot is likelier to be a cold pixel
# The S/N from which an object must measure as in the input. A line's is that of 32 pixels.
_MEASURABLE, _MEASURABLE_LINE, _LINE = 6.0, 10.0, 32


class Objects(NamedTuple):
    light: Tensor  # (stacks, planes, samples, side, side), in sigmas of the background
    templates: Tensor  # (stacks, planes, objects, 6, pixels), orthonormal for each object
    strength: Tensor  # (stacks, planes, objects, samples): S/N, over that which is measurable

    def under(self, excess: Tensor) -> "Objects":
        """With their own shot noise: sigma is `excess` times the background's, at each pixel."""
        weights = self.templates[:, :, :, 0].square()
        return self._replace(strength=self.strength * (weights @ (1 / excess).flatten(3).mT))


def followed_by_zeros(part: Tensor, stacks: int) -> Tensor:
    """For so many more stacks, which have no objects."""
    return F.pad(part, (0, 0) * (part.ndim - 1) + (0, stacks))


def _paths(draws: Draws) -> Tensor:
    """Each one's x and y, along the fourth axis. Some stand, some diffuse and some are carried."""
    speed = draws.sometimes(0.45) * draws.sometimes(0.85, _EACH) * draws.scale(0.25, 2.2)
    wander, walked = draws.sometimes(0.75), draws.normal((draws.planes, MOST, 2, 1)).cumsum(1)
    carried = draws.time * draws.normal((1, MOST, 2, 1))
    start = draws.uniform(-1, draws.side, (1, MOST, 2, 1))
    return start + speed * draws.scale(0.7, 1.4, _EACH) * carried.lerp(walked, wander)


def _shapes(
    draws: Draws, x: Tensor, y: Tensor, focus: Tensor, dark: Tensor
) -> tuple[Tensor, Tensor]:
    """exp(−ρᵖ / 2) for an elliptical radius ρ, which may be bent; and the arcs' lengths."""
    kind = draws.uniform(0, 1).lerp(draws.uniform(0, 1, _EACH), draws.sometimes(0.2, _EACH))

    def by_kind(star: Tensor, disc: Tensor, cell: Tensor, arc: Tensor) -> Tensor:
        return star.where(kind < 0.5, disc.where(kind < 0.69, cell.where(kind < 0.85, arc)))

    def each(low: float, high: float) -> Tensor:
        return draws.scale(low, high, _EACH)

    # Many are nearly as narrow as a pixel, since those are the likeliest to be taken for noise.
    seeing = 0.45 * torch.exp(2.7 * draws.uniform(0, 1) ** 2) * each(0.92, 1.08)
    one = torch.ones_like(kind)
    width = by_kind(seeing, each(0.4, 3), each(2, 8), each(0.6, 2.2))
    width = focus * width.maximum(_NARROWEST_DARK * dark)
    length = width * by_kind(each(1, 1.2), each(1.2, 3.5), each(1, 1.5), each(10, 70) / width)
    power = by_kind(2 * one, each(0.9, 1.8), each(3, 9), 2 * one)
    is_arc, angle = kind >= 0.85, draws.uniform(0, torch.pi, _EACH)
    angle = angle * (1 - is_arc * draws.sometimes(0.15, _EACH))  # along a row
    bend = is_arc * draws.sometimes(0.5, _EACH) * each(0.001, 0.03)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    ends = (along / length).square()
    squared = ends.where(~is_arc, ends**3) + ((across - bend * along.square()) / width).square()
    fall = torch.exp(power / 2 * (squared + 0.1).log())
    wings = draws.uniform(-0.05, 0.12).clamp(min=0) * (kind < 0.5)
    core, near, far = (torch.exp(-(fall / (2 * n**2)).clamp(max=30)) for n in (1, 2, 4.5))
    shapes = core.lerp(near + far / 40, wings)
    return shapes, is_arc * (2 * length).clamp(max=draws.side)


def _templates(shape: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Itself, itself blurred, its two slopes and its two ellipticities, by Gram and Schmidt."""
    edged = F.pad(shape.flatten(0, 1), (1,) * 4, mode="replicate").unflatten(0, shape.shape[:2])
    dx = (edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2]) / 2
    dy = (edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1]) / 2
    found = [shape.flatten(3)]
    for image in (blurred(shape, 2.0), dx, dy, x * dx - y * dy, x * dy + y * dx):
        new = image.flatten(3)
        for old in found:
            new = new - old * (new * old).sum(3, keepdim=True)
        # What hardly changes the object, such as a slide along a line, is left short.
        found.append(new * (new.square().sum(3, keepdim=True) + 1e-3).rsqrt())
    return torch.stack(found, 3)


def _signal_to_noise(draws: Draws) -> Tensor:
    """Most lie just above the limit, where light is lost. Some reach to where rings are drawn."""
    kind = draws.uniform(0, 1, _EACH)
    decades = draws.random.exponential(draws.count, *_EACH).clamp(max=4)
    bright = 3 * torch.exp(math.log(10) * decades)
    faint = draws.scale(0.4, 1, _EACH).where(kind < 0.12, draws.scale(1, 3, _EACH))
    present = torch.arange(MOST, device=kind.device).view(_EACH) < draws.scale(0.8, 2 * MOST)
    return present * faint.where(kind < 0.75, bright)


def _clutter(ground: Tensor) -> Tensor:
    """The `rfft2` power of the ground's brightness, in the mean plane."""
    still = ground.mean((1, 2), keepdim=True)
    taper = torch.hann_window(ground.shape[-1], device=ground.device)
    taper = taper * taper[:, None]
    waves = torch.fft.rfft2(taper * (still - still.mean((3, 4), keepdim=True)))
    return torch.view_as_real(waves).square().sum(-1) * ground.shape[2] / taper.square().sum()


def objects(draws: Draws, ground: Tensor, power: Tensor, deepest: Tensor) -> Objects:
    """For noise of this `rfft2` power, on a ground in sigmas. Dark ones take at most `deepest`.

    To be measurable, one that stands still must stand out of the ground's texture too. To keep a
    fainter one, the network would have to sharpen every knot of the texture into a spot.
    """
    samples = ground.shape[2]
    centres, changing = _paths(draws), draws.sometimes(0.6) * draws.sometimes(0.8, _EACH)
    x, y = draws.pixels - centres[..., :1, :], draws.pixels[:, None] - centres[..., 1:, :]
    course = 1 - (draws.planes > 1) * changing * (1 - draws.course(_EACH, _FLASHING))
    dark = (draws.sometimes(_DARK) - draws.sometimes(0.08, _EACH)).abs() * (deepest > 1)
    shapes, lengths = _shapes(draws, x, y, 1 + draws.sometimes(0.25) * (1 - course), dark)
    norms = shapes.square().sum((3, 4), keepdim=True).sqrt().add_(1e-6)
    units = shapes / norms
    spectra = torch.view_as_real(torch.fft.rfft2(units)).square().sum(-1)
    clutter = _clutter(ground) * (1 - (draws.planes > 1) * changing)
    total, noise, clear = (
        (spectra * part).sum((3, 4), keepdim=True) + 1e-9
        for part in (1, power, power.square() / (power + clutter + 1e-9))
    )
    passed = noise / total * (noise / clear).clamp(max=_MOST_CLUTTER)
    least = _MEASURABLE_LINE * (lengths / _LINE).clamp(min=1).sqrt()
    least = least.where(lengths > 0, _MEASURABLE)
    scale = norms / (least * passed.sqrt().clamp(min=0.1))  # from a height to a strength

    heights = _signal_to_noise(draws) * course / scale.amax(1, keepdim=True).clamp(min=0.02)
    # Half are as strong in all their planes together as the others are in one.
    spread_out = course.square().sum(1, keepdim=True).clamp(min=1) ** (draws.sometimes(0.5) / 2)
    tints = draws.uniform(0.1, 1, (1, MOST, samples, 1)) ** draws.uniform(-0.7, 1.5).clamp(min=0)
    heights = heights / spread_out * F.normalize(tints, dim=3)
    heights = heights.lerp(-heights.minimum(deepest), dark)[..., 0]
    light = (heights.mT @ shapes.flatten(3)).unflatten(3, shapes.shape[3:])
    return Objects(light.maximum(-deepest), _templates(units, x, y), heights.abs() * scale[..., 0])
