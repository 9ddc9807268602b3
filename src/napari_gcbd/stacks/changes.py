"""What the low-rank model of a movie misses: things that move, and events of a single frame.

Arrays are (frames, samples, height, width). Pairs of limits are where a test starts to count, and
where it counts fully.
"""

from collections.abc import Callable, Iterator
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
    halved,
    highest,
    highest_in_cells,
    ramp,
)
from napari_gcbd.network.trunk import padded
from napari_gcbd.stacks.filters import along_time, chunks, filter_matrix

CONTEXT = 4  # frames on each side that `unexplained` looks at
_BASELINE = 8  # and that a flash is compared with

# The next four were searched on 14 simulated and real movies, for the least error.
_PEAKS = {1: (5.5, 6.5), 3: (5.0, 6.0), 9: (4.5, 5.5)}  # standard errors, in a mean of such frames
_EXCESS = (0.3, 0.65)  # of the noise's power, over 22 pixels and 9 frames
_MARGIN = 11  # cells of two pixels. Where one thing is seen to move, fainter ones are near
_CROWDING = 1.5  # on the share of the surroundings that moves
# Standard errors, at each level. Noise reaches the middle about once in 10 million pixels.
_FLASH = ((5.1, 5.5), (4.9, 5.3), (4.6, 5.0), (4.3, 4.7))
_FLASH_SIDES = (9, 5, 5, 5)  # cells of each level: twice the sigma that it is matched to
_SPIKE = 3.0  # sigmas over the pixels around it, which a spot of S/N 7 hardly reaches
_LONE = (0.3, 0.5)  # of a flash's height, by which it exceeds both frames beside it
_LASTING = (0.45, 0.25)  # of its height, in the three frames on either side: then it is a step
_OVER_FINER = (0.7, 0.9)  # of its S/N at the next finer level
_SKEWS = (0.31, 0.2, 0.1, 0.05)  # Σk³ / (Σk²)^1.5 of each level's kernel k


def _each(spatial: Callable[[Tensor], Tensor], frames: Tensor) -> Tensor:
    return spatial(frames.flatten(0, 1)).unflatten(0, frames.shape[:2])


def _levels(frames: Tensor) -> Iterator[Tensor]:
    yield frames
    for _ in range(len(_SKEWS) - 1):
        yield (frames := _each(halved, frames))


def _bands(frames: Tensor) -> Iterator[Tensor]:
    """Matched to spots whose sigma is 1, 1.7, 3.4 and 7 pixels; each half the size of the last."""
    for level, cells in enumerate(_levels(frames)):
        yield _each(blurred, cells if level else _each(blurred, cells))


def _unit(matrix: NDArray) -> NDArray:
    """Rows that leave noise as strong as it was."""
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _without_flicker(changes: Tensor, mean: Tensor) -> Tensor:
    """Less the offset and the multiple of the mean image that fit them over 70 pixels."""

    def local(frames: Tensor) -> Tensor:
        *_, cells = _levels(frames)
        return _each(lambda planes: box(planes, 9), cells)

    offset, level = local(changes), local(mean)
    gain = (local(changes * mean) - offset * level) / (local(mean * mean) - level * level + 1)
    gain, offset = (_each(lambda p: doubled(p, 3), part) for part in (gain, offset - gain * level))
    return changes - gain * mean - offset


def _without_spikes(changes: Tensor) -> Tensor:
    """Pixels of sCMOS cameras jump by ten sigmas, each alone. Light never does."""
    around = _each(blurred, changes).mul_(4 / 3).sub_(changes, alpha=1 / 3)
    return changes.sub_(around).clamp_(-_SPIKE, _SPIKE).add_(around)


def _baselines(frames: int) -> NDArray:
    return filter_matrix([1] * _BASELINE + [0] + [1] * _BASELINE, frames)


class Flash(NamedTuple):
    """The events of one size in one frame."""

    frame: int
    level: int
    cells: Tensor  # from 0 to 1

    def mask(self) -> Tensor:
        return doubled(self.cells[None], self.level)

    def smoothed(self, residual: Tensor) -> Tensor:
        """One frame's, without what is much finer than these events."""
        once = blurred(padded(residual))
        smooth = 2 * once - blurred(once)  # it keeps 91% of the height of a spot of FWHM 3
        if self.level > 2:
            smooth = doubled(halved(smooth))
        return smooth[:, : residual.shape[1], : residual.shape[2]]


class Tests:
    """`chance` is a sample of the noise, which shows how far each band strays by itself."""

    def __init__(self, chance: Tensor) -> None:
        self._errors = [band.std((0, 2, 3), keepdim=True) for band in _bands(chance)]

    def _scores(self, frames: Tensor) -> list[Tensor]:
        return [band.div_(error) for band, error in zip(_bands(frames), self._errors, strict=True)]

    def unexplained(self, residual: Tensor, wanted: slice) -> Tensor:
        """From 0 to 1, where more than noise is left in a residual whose sigma is 1."""
        fine, middle, wide, _ = self._scores(padded(residual))
        means = {n: filter_matrix(np.ones(n), len(residual))[wanted] for n in _PEAKS}
        power = (halved(fine.square().mean(1)) + middle.square().mean(1)) / 2
        weight = ramp(box(along_time(means[9], power), 11) - 1, _EXCESS)
        for frames, limits in _PEAKS.items():
            peaks = [
                along_time(_unit(means[frames]), s).abs_().amax(1) for s in (fine, middle, wide)
            ]
            peak = highest_in_cells(peaks[0], 2).maximum(peaks[1]).maximum(doubled(peaks[2]))
            weight = weight.maximum(ramp(peak, limits))
        weight = box(highest(weight, _MARGIN), 3)
        weight = weight.maximum(_CROWDING * box(weight, 15)).clamp_(max=1)
        return doubled(weight)[:, None, : residual.shape[2], : residual.shape[3]]

    def _flash_masks(self, changes: Tensor, skew: Tensor, wanted: slice) -> list[Tensor]:
        """For each level, from 0 to 1 in its cells: (wanted frames, height, width)."""
        frames = np.arange(len(changes))
        excess = _unit((np.eye(len(frames)) - _baselines(len(frames)))[wanted])
        # The first and last frames have one frame beside them.
        before, after = np.abs(frames[wanted] - 1), frames[-1] - np.abs(frames[-2] - frames[wanted])
        offsets = frames - frames[wanted, None]
        sides = [(sign * offsets > 0) & (sign * offsets <= 3) for sign in (-1, 1)]
        sides = [side / np.maximum(side.sum(1, keepdims=True), 1) for side in sides]
        masks, finer = [], None
        for level, (scores, skews) in enumerate(
            zip(self._scores(changes), _levels(skew), strict=True)
        ):
            z = along_time(excess, scores)
            size = z.abs().clamp_(min=1)
            # As rare as a Gaussian's, by Bernstein's bound: single photons stand high by chance.
            mask = ramp(
                size * (z.clamp(min=0) * skews * (_SKEWS[level] / 3) + 1).rsqrt_(), _FLASH[level]
            )
            if mask.any():
                # What has only moved is still near its place in a frame beside.
                near = partial(_each, partial(highest, side=3 if level else 5))
                rise = scores[wanted] - near(scores[before].maximum(scores[after]))
                fall = -scores[wanted] - near(-scores[before].minimum(scores[after]))
                mask *= ramp(torch.where(z > 0, rise, fall) / size, _LONE)
                lasting = torch.maximum(*(along_time(side, scores) * z.sign() for side in sides))
                mask *= ramp(lasting / size, _LASTING)
                if finer is not None:  # a small bright flash stands out at every level
                    mask *= ramp(
                        size / highest(highest_in_cells(finer.amax(1), 2), 5)[:, None], _OVER_FINER
                    )
                mask = blurred(highest(mask.amax(1), _FLASH_SIDES[level]))[:, None]
            masks.append(mask[:, 0])
            finer = size
        return masks

    def take_flashes(
        self, frames: Tensor, mean: Tensor, sigma: Tensor, skew: Tensor, check: Callable[[], None]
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
            masks = self._flash_masks(_without_spikes(changes.mul_(typical / sigma)), skew, inner)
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
                flash.mask()[:, :height, :width],
            )
        return flashes
