"""Changes that recur: a few maps that each follow one time course, in overlapping patches.

The courses are orthonormal, so the projection of the frames on one holds one frame's noise and the
signal of many. The plane network denoises those maps. All is in sigmas.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from napari_gcbd.arrays.tiles import spans
from napari_gcbd.signal.filters import halved, ramp

Denoise = Callable[[Tensor], Tensor]  # of maps, (n, samples, height, width)

PATCH, _STRIDE = 48, 32  # pixels: a few cells. Patches of 32 or 64 do no better
_FRAMES_FOR_A_COURSE = 10  # at the least
_SMOOTHING = (1, 4, 10, 4, 1)  # favours lasting changes, and still sees brief ones
_ABOVE_CHANCE = (1.0, 1.3)  # eigenvalues over noise's largest, between which a course fades in
_RIDGE = 1.0  # variances a frame. A map with less energy than this is mostly what noise left in it
_NOISE_POWER = 6.0  # variances, at which a change over time is kept by half
_TIME_SCALES = (1, 2, 4, 8, 16)


def _patch_starts(length: int, origin: int) -> list[int]:
    """On a grid that is the whole plane's, so that tiles agree; moved inwards at the edges."""
    starts = range(-(origin % _STRIDE), length - PATCH + _STRIDE, _STRIDE)
    return sorted({max(min(start, length - PATCH), 0) for start in starts} or {0})


def _taper(length: int, device: torch.device) -> Tensor:
    return torch.sin(torch.pi * (torch.arange(length, device=device) + 0.5) / length).square()


def _rows(images: Tensor) -> Tensor:
    """Each image less its mean, as a row."""
    return (images - images.mean((-2, -1), keepdim=True)).flatten(1)


def _coarse(frames: Tensor) -> Tensor:
    """At half the size, where there is less noise and nearly all that changes."""
    return halved(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])


class Courses:
    """Finds the time courses of a patch that stand out of noise, of which `chance` is a sample."""

    def __init__(self, chance: Tensor) -> None:
        self._smoothing = torch.from_numpy(ndimage.convolve1d(np.eye(len(chance)), _SMOOTHING))
        self._most = max(1, len(chance) // _FRAMES_FOR_A_COURSE)
        self._chance = self._principal(self._products(chance - chance.mean(0)))[0]

    @staticmethod
    def _products(changes: Tensor) -> Tensor:
        rows = _rows(_coarse(changes))
        return (rows @ rows.T).cpu().double()

    def _principal(self, products: Tensor) -> tuple[Tensor, Tensor]:
        powers, vectors = torch.linalg.eigh(self._smoothing @ products @ self._smoothing.T)
        return powers.flip(0), vectors.flip(1)

    def __call__(self, changes: Tensor) -> tuple[Tensor, Tensor]:
        """Orthonormal rows (courses, frames), and from 0 to 1 how far each counts."""
        products = self._products(changes)
        powers, vectors = self._principal(products)
        weights = ramp(powers[: self._most] / self._chance[0], _ABOVE_CHANCE)
        weights = weights[weights > 0]
        # The smoothed frames show where a change is. When it is, is read from the frames.
        courses = torch.linalg.qr(products @ self._smoothing.T @ vectors[:, : len(weights)]).Q
        return courses.T.float().to(changes.device), weights.float().to(changes.device)


def _patch(
    changes: Tensor, mean: Tensor, lost: Tensor, find: Courses, denoise: Denoise
) -> tuple[Tensor, Tensor]:
    """The changes from the mean, denoised; and the share of a pixel's variance that they keep."""
    courses, weights = find(changes)
    basis, amounts = mean[None], changes.new_zeros(1, len(changes))
    if len(courses):
        maps = torch.tensordot(courses, changes, 1)
        # A course's sign is arbitrary, and the network knows bright things on a dark ground.
        signs = _rows(maps).pow(3).sum(1).sign()
        maps = denoise(maps * signs[:, None, None, None])
        basis = torch.cat([basis, maps * weights[:, None, None, None]])
        amounts = torch.cat([amounts, courses * signs[:, None]])
    # Each frame is fitted again with the clean maps, the mean too, which keeps flicker.
    rows, changes = _rows(basis), changes.flatten(1)
    products = (rows @ rows.T).cpu().double()
    ridge = _RIDGE * len(changes) * torch.eye(len(rows))
    ridge[0, 0] = 1
    inverse = torch.linalg.inv(products + ridge).float().to(rows.device)
    amounts += inverse @ (rows @ changes.T - rows @ rows.T @ amounts)
    # What shines briefly is too faint in the mean to be kept there. Without it, it would sink.
    surer = torch.linalg.inv(products + ridge / len(changes)).float().to(rows.device)
    amounts[1:] += (surer @ rows @ lost.flatten())[1:, None]
    fitted = (amounts.T @ rows).unflatten(1, mean.shape)
    fitted += changes.unflatten(1, mean.shape).mean((2, 3), keepdim=True)
    leverage = (rows * (inverse @ rows)).sum(0).view(mean.shape) + 1 / mean[0].numel()
    return fitted, leverage


def _steadied(series: Tensor, variance: Tensor) -> Tensor:
    """Haar wavelets along time, at every shift: steps and spikes stay, and the jitter goes."""
    kept = []
    for scale in (scale for scale in _TIME_SCALES if 2 * scale <= len(series)):
        padded = torch.cat([series[:scale].flip(0), series, series[-scale:].flip(0)])
        step = (padded[scale:] - padded[:-scale]).div_(2)
        noise = variance * (_NOISE_POWER / (2 * scale))
        series = series + (step[scale:] - step[:-scale]).div_(2)
        power = step.square().square_()
        step *= power / (power + noise.square_() + 1e-30)
        kept.append((step[:-scale] - step[scale:]).div_(2))
    return sum(kept, series)


def recurring(
    changes: Tensor,
    mean: Tensor,
    lost: Tensor,
    chance: Tensor,
    origin: tuple[int, int],
    denoise: Denoise,
    check: Callable[[], None],
) -> Tensor:
    """`changes` are frames less their mean, `mean` is that denoised, and `lost` the rest of it.

    `chance` is a patch of noise alone, and `origin` where the frames lie in the whole plane.
    """
    height, width = changes.shape[-2:]
    rows, columns = min(PATCH, height), min(PATCH, width)
    find = Courses(chance[..., :rows, :columns])
    taper = torch.outer(_taper(rows, mean.device), _taper(columns, mean.device))
    result, leverage, weight = (torch.zeros_like(like) for like in (changes, mean, mean))
    for top, left in product(*map(_patch_starts, (height, width), origin)):
        check()
        at = ..., slice(top, top + rows), slice(left, left + columns)
        fitted, share = _patch(changes[at], mean[at], lost[at], find, denoise)
        result[at].addcmul_(fitted, taper)
        leverage[at].addcmul_(share, taper)
        weight[at] += taper
    result /= weight
    leverage /= weight
    for strip in spans(height, max(1, 2**18 // changes[..., 0, :].numel())):  # within the cache
        at = ..., strip, slice(None)
        result[at] = _steadied(result[at], leverage[at])
    return result
