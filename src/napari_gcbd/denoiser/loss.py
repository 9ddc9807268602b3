"""The training loss: the error, what it does to measurements, and what it invents.

Images are (stacks, planes, samples, side, side), and each term is a mean over one stack's pixels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.denoiser.draws import blurred
from napari_gcbd.signal.filters import highest

_MEASURED, _INVENTED = 20.0, 15.0  # weights, beside the squared error's 1
_SHAPED = 1.5  # the strength from which ellipticity can be measured too
_TRACKED = 0.5  # the strength from which an object that moves is placed in each plane
_MOVING = 0.01  # a mean squared step, over twice the square of the object's width
_BACKGROUNDS = (1.5, 4.0)  # pixels. Detail is what lies over each of these blurs
_NEARBY, _EXCESS = 7, 1.5  # pixels; and how many times the truth's detail there is not invented
# Weights, beside that of other invented detail. With none on a halo, faint stars gain 3% of flux;
# with that of a rim, narrow ones lose 10%.
_RIM, _HALO = 4.0, 1.0
_UNSEEN, _FAINT = 0.03, 0.2  # sigmas. Below the second, a square alone would hardly count a wisp


def _news(templates: Tensor, strength: Tensor) -> Tensor:
    """Each object's strength in each plane, as far as the planes beside do not show the same."""
    if strength.shape[1] == 1:
        return strength
    light = strength * templates[:, :, :, 0]
    beside = torch.cat([light[:, 1:2], light, light[:, -2:-1]], 1)
    news = (light - (beside[:, :-2] + beside[:, 2:]) / 2).norm(dim=3, keepdim=True)
    # A path that is smoothed would seem to diffuse too slowly.
    return news.minimum(strength).maximum(_followed(templates, strength))


def _followed(templates: Tensor, strength: Tensor) -> Tensor:
    """The planes in which an object can be tracked: it moves, and all planes together show it."""
    steps = templates[:, :-1, :, 2:4] @ templates[:, 1:, :, :1].mT
    moves = steps.square().sum((1, 3)) > _MOVING * (templates.shape[1] - 1)
    return (moves & (strength.norm(dim=1) >= _SHAPED))[:, None] & (strength >= _TRACKED)


def mismeasured(removed: Tensor, templates: Tensor, strength: Tensor) -> Tensor:
    """Σ⟨r, t⟩² over the templates t of each measurable object, for a predicted noise r in sigmas.

    At zero, the result measures as the input does. An object is measured in each plane where it is
    news, and in the others together: to keep the noise of each on a steady one, the network would
    stop borrowing. Its shape is measured in its own colour, so that none is added.
    """
    lost = templates @ removed.flatten(3).mT[:, :, None]  # (stacks, planes, objects, 6, samples)
    colour, in_plane = F.normalize(strength, dim=3), strength.norm(dim=3, keepdim=True)
    in_colour, news = (lost @ colour[..., None])[..., 0], _news(templates, in_plane)
    is_shape = torch.arange(6, device=lost.device) >= 4
    needed = 1 + (_SHAPED - 1) * is_shape
    each = in_colour.square() * (news >= needed) * (1 + is_shape)
    # The flux in each colour that shows it, less what the line above has counted.
    colours = (lost[:, :, :, 0] - in_colour[..., :1] * colour).square() * (news * colour >= 1)
    together = (in_colour * F.normalize(in_plane * (news < 1), dim=1)).sum(1).square()
    together = together * (in_plane.norm(dim=1) >= needed)
    total = each.sum((1, 2, 3)) + colours.sum((1, 2, 3)) + together.sum((1, 2))
    return total / removed[0].numel()


def _extremes(images: Tensor) -> Tensor:
    """The highest value nearby, of the images and of their negatives."""
    both = torch.stack([images, -images])
    return highest(both.flatten(0, -3), _NEARBY).view_as(both)


def _cost(beyond: Tensor) -> Tensor:
    beyond = F.relu(beyond - _UNSEEN)
    return beyond * (beyond + _FAINT)


def invented(error: Tensor, clean: Tensor, sigma: Tensor) -> Tensor:
    """How far the result's detail goes beyond what the truth has nearby.

    A star's own detail has a dark ring, which would excuse a dark rim. So beside an object, the
    error must also be under the truth's height over its ground.
    """
    total = torch.zeros_like(error)
    for width in _BACKGROUNDS:
        true = (clean - blurred(clean, width)) / sigma
        added, (bright, dark) = error - blurred(error, width), _extremes(true).relu()
        shown = true + added
        total = total + _cost(shown.abs() - _EXCESS * bright.where(shown > 0, dark))
    up, down = (_extremes(clean) + torch.stack([-clean, clean])) / sigma
    lopsided = (bright - dark) / (bright + dark + _FAINT)
    rim = _cost(added.abs().minimum(error.abs()) - down.where(lopsided > 0, up))
    weight = torch.where(lopsided * added < 0, _RIM, _HALO)
    return (total + weight * lopsided.square() * rim).mean((1, 2, 3, 4))


def stack_loss(
    predicted: Tensor, noisy: Tensor, clean: Tensor, sigma: Tensor, *objects: Tensor
) -> Tensor:
    """The mean over stacks of a logarithm, so that every noise level counts alike.

    `objects` are the templates and strengths of `Objects`.
    """
    error = (noisy - clean - predicted) / sigma
    rest = error.square().mean((1, 2, 3, 4)) + _INVENTED * invented(error, clean, sigma) + 0.01
    lost = _MEASURED * mismeasured(predicted / sigma, *objects)
    # This is log(rest + lost) while little is lost. But a logarithm would give up on a stack whose
    # objects are all erased, and the narrowest stars would never be learned.
    return (rest.log() + 2 * (1 + lost / rest).sqrt() - 2).mean()
