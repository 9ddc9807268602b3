"""Events of a single frame: flashes and voltage spikes. Arrays are (frames, samples, h, w).

Pairs of limits are where a test starts to count, and where it counts fully.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.arrays.tiles import widened, with_halo
from napari_gcbd.keeping.filters import (
    blurred,
    box,
    doubled,
    highest,
    highest_in_cells,
    pyramid,
    ramp,
)
from napari_gcbd.network.trunk import padded
from napari_gcbd.stacks.filters import along_time, chunks, filter_matrix
from napari_gcbd.stacks.scores import Scores, each, levels, unit_rows, without_jumps

_BASELINE = 8  # frames on each side that a flash is compared with
# Standard errors, at each level. Noise reaches the middle about once in 10 million pixels.
_FLASH = ((5.1, 5.5), (4.9, 5.3), (4.6, 5.0), (4.3, 4.7))
_FLASH_SIDES = (9, 5, 5, 5)  # cells of each level: twice the sigma that it is matched to
_FAINT = (12.0, 9.0)  # standard errors. From the first up, the network keeps a flash's height
_LONE = (0.3, 0.5)  # of a flash's height, by which it exceeds both frames beside it
_LASTING = (0.45, 0.25)  # of its height, in the three frames on either side: then it is a step
_OVER_FINER = (0.7, 0.9)  # of its S/N at the next finer level
_SKEWS = (0.31, 0.2, 0.1, 0.05)  # Σk³ / (Σk²)^1.5 of each level's kernel k


def _without_flicker(changes: Tensor, mean: Tensor) -> Tensor:
    """Less the offset and the multiple of the mean image that fit them over 70 pixels."""

    def local(frames: Tensor) -> Tensor:
        *_, cells = levels(frames)
        return each(lambda planes: box(planes, 9), cells)

    offset, level = local(changes), local(mean)
    gain = (local(changes * mean) - offset * level) / (local(mean * mean) - level * level + 1)
    gain, offset = (each(lambda p: doubled(p, 3), part) for part in (gain, offset - gain * level))
    return changes - gain * mean - offset


def _baselines(frames: int) -> NDArray:
    return filter_matrix([1] * _BASELINE + [0] + [1] * _BASELINE, frames)


class Flash(NamedTuple):
    """The events of one size in one frame."""

    frame: int
    level: int
    cells: Tensor  # from 0 to 1: where they lie, and where the faint ones do

    def masks(self) -> Tensor:
        return doubled(self.cells, self.level)

    def smoothed(self, residual: Tensor) -> Tensor:
        """One frame's, without what is finer than these events. Twice, which keeps their height."""

        def blur(image: Tensor) -> Tensor:
            if self.level == 0:
                return blurred(image)  # twice, it keeps 91% of the height of a spot of FWHM 3
            return doubled(pyramid(image)[self.level], self.level)

        once = blur(padded(residual))
        return (2 * once - blur(once))[:, : residual.shape[1], : residual.shape[2]]


def _brevity(scores: Tensor, wanted: slice, sign: Tensor, size: Tensor, side: int) -> Tensor:
    """From 0 to 1: how surely an event of this size is in no other frame, within `side` cells."""
    frames, near = np.arange(len(scores)), partial(each, partial(highest, side=side))
    # The first and last frames have one frame beside them.
    before, after = np.abs(frames[wanted] - 1), frames[-1] - np.abs(frames[-2] - frames[wanted])
    rise = scores[wanted] - near(scores[before].maximum(scores[after]))
    fall = -scores[wanted] - near(-scores[before].minimum(scores[after]))
    offsets = frames - frames[wanted, None]
    runs = [(way * offsets > 0) & (way * offsets <= 3) for way in (-1, 1)]
    means = [along_time(run / run.sum(1, keepdims=True).clip(1), scores) * sign for run in runs]
    lone = ramp(torch.where(sign > 0, rise, fall) / size, _LONE)
    return lone * ramp(torch.maximum(*means) / size, _LASTING)


def _flash_masks(scores_of: Scores, changes: Tensor, skew: Tensor, wanted: slice) -> list[Tensor]:
    """For each level, `Flash.cells` of each wanted frame."""
    excess = unit_rows((np.eye(len(changes)) - _baselines(len(changes)))[wanted])
    masks, finer = [], None
    for level, (scores, skews) in enumerate(zip(scores_of(changes), levels(skew), strict=True)):
        z = along_time(excess, scores)
        size = z.abs().clamp_(min=1)
        # As rare as a Gaussian's, by Bernstein's bound: single photons stand high by chance.
        mask = ramp(
            size * (z.clamp(min=0) * skews * (_SKEWS[level] / 3) + 1).rsqrt_(), _FLASH[level]
        )
        if mask.any():
            mask *= _brevity(scores, wanted, z.sign(), size, 3 if level else 5)
            if finer is not None:  # a small bright flash stands out at every level
                mask *= ramp(
                    size / highest(highest_in_cells(finer.amax(1), 2), 5)[:, None], _OVER_FINER
                )
            side = _FLASH_SIDES[level]
            found = blurred(highest(mask.amax(1), side))
            faint = found * ramp(blurred(highest(size.amax(1), 2 * side - 1)), _FAINT)
            masks.append(torch.stack([found, faint], 1))
        else:
            masks.append(mask)
        finer = size
    return masks


def take_flashes(
    scores_of: Scores,
    frames: Tensor,
    mean: Tensor,
    sigma: Tensor,
    skew: Tensor,
    check: Callable[[], None],
) -> list[Flash]:
    """Events of a single frame are found, and painted over, so that no other frame gets any.

    `mean`, `sigma` and the noise's `skew` are one frame each.
    """
    height, width = frames.shape[2:]
    mean, sigma, skew = (padded(image[None]) for image in (mean, sigma, skew))
    typical = sigma.mean((2, 3), keepdim=True)
    scene, flashes = (mean - mean.mean((2, 3), keepdim=True)) / typical, []
    for at in chunks(frames):
        check()
        (outer,), (inner,) = with_halo((at,), (_BASELINE,), (len(frames),))
        changes = _without_flicker((padded(frames[outer]) - mean) / typical, scene)
        masks = _flash_masks(scores_of, without_jumps(changes.mul_(typical / sigma)), skew, inner)
        for level, found in reversed(list(enumerate(masks))):
            flashes += [
                Flash(at.start + t, level, found[t].clone())
                for t in found.flatten(1).any(1).nonzero().flatten().tolist()
            ]
    baselines = _baselines(len(frames))
    for flash in flashes:
        around = widened(slice(flash.frame, flash.frame + 1), _BASELINE, len(frames))
        frames[flash.frame].lerp_(
            along_time(baselines[flash.frame, around], frames[around]),
            flash.masks()[:1, :height, :width],
        )
    return flashes
