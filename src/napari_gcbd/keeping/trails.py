"""Giving back the light that faint lines lost: trails, tidal tails and lone filaments."""

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_gcbd.arrays.sliding import sliding
from napari_gcbd.keeping.detection import Detection
from napari_gcbd.keeping.filters import doubled, highest, ramp
from napari_gcbd.keeping.segments import ahead, along_segments, matched_sums
from napari_gcbd.keeping.spreads import Spreads

_FOUND = (4.3, 5.0)  # S/N over 32 or 64 pixels. Lower, and faint galaxies grow false tails
# The S/N as a round source at which pixels stop counting, or each source would sprout tails.
# A line that is brighter than this is kept as a row of sources.
_ROUND = (6.5, 4.3)
_UNEVEN = 1.25  # by how many standard deviations a line's halves may differ at no cost
_NEAR_BEST = (0.75, 0.95)  # of the best slope's S/N, for another slope to count too
_BESIDE = 2  # cells of two pixels on each side of a line, over which the network smears it
_SKEW = 0.08  # Σk³ / (Σk²)^1.5 of the shorter line's kernel k


def lost_by_trails(noise: Tensor, found: Detection, spreads: Spreads) -> Tensor:
    """The noise's mean along each line that the input shows."""
    _, fine, middle, coarse = found.snr
    round_snr = highest(fine.maximum(doubled(middle.maximum(doubled(coarse)))), 5)
    as_gaussian = doubled((1 + _SKEW * _FOUND[0] / 3 * found.skew).rsqrt(), 2)
    maps = found.cells * as_gaussian * ramp(round_snr, _ROUND), found.isolated[1]
    across = along_segments(noise, _weights(*maps, spreads.trails[0]))
    left, *turned = (part.transpose(1, 2).flip(1) for part in (noise - across, *maps))
    down = along_segments(left, _weights(turned[0], turned[1], spreads.trails[1]))
    return across + down.flip(1).transpose(1, 2)


def _joined(first: Tensor, second: Tensor, spread: Tensor) -> Tensor:
    """Their sum, unless one half holds nearly all of it."""
    return torch.add(_UNEVEN * spread, first.minimum(second), alpha=2).minimum(first + second)


def _weights(cells: Tensor, isolated: Tensor, spreads: Tensor) -> Tensor:
    """For each segment, from the best line of two or four segments that it lies in or beside."""
    ones = matched_sums(cells)
    twos = _joined(ones, ahead(ones, 1), spreads[0])
    fours = _joined(twos, ahead(twos, 2), spreads[1]) / spreads[1]
    snr = (twos / spreads[0]).maximum(fours).maximum(ahead(fours, -2))
    snr = sliding(
        torch.maximum,
        F.pad(snr.maximum(ahead(snr, -1)), (0, 0, _BESIDE, _BESIDE)),
        (2 * _BESIDE + 1, 1),
    )
    best = snr.amax(1, keepdim=True).clamp(min=1)
    strength = ramp(best, _FOUND) * F.pad(isolated, (0, 1), mode="replicate")[:, None, :, ::4]
    weight = ramp(snr / best, _NEAR_BEST)
    return weight * (strength / weight.sum(1, keepdim=True).clamp(min=1))
