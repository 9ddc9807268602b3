"""Where the low-rank model of a movie fails, because things move.

Pairs of limits are where a test starts to count, and where it counts fully.
"""

import numpy as np
from torch import Tensor

from napari_gcbd.keeping.filters import (
    box,
    doubled,
    halved,
    highest,
    highest_in_cells,
    ramp,
)
from napari_gcbd.network.trunk import padded
from napari_gcbd.stacks.filters import along_time, filter_matrix
from napari_gcbd.stacks.scores import Scores, unit_rows

CONTEXT = 4  # frames on each side that `unexplained` looks at

_CLIP = 5.0  # sigmas, which noise hardly reaches
_LONE = (10.0, 14.0)  # sigmas in one pixel. Those of sCMOS cameras jump by up to about ten
# The next four were searched on 14 simulated and real movies, for the least error. But one frame's
# peaks count from a standard error lower, which costs under 0.1 dB and keeps more of faint events.
_PEAKS = {1: (4.5, 5.5), 3: (5.0, 6.0), 9: (4.5, 5.5)}  # standard errors, in a mean of such frames
_EXCESS = (0.3, 0.65)  # of the noise's power, over 22 pixels and 9 frames
_MARGIN = 11  # cells of two pixels. Where one thing is seen to move, fainter ones are near
_CROWDING = 1.5  # on the share of the surroundings that moves


def unexplained(scores_of: Scores, residual: Tensor, wanted: slice) -> Tensor:
    """From 0 to 1, where more than noise is left in a residual whose sigma is 1."""
    residual, (height, width) = padded(residual), residual.shape[2:]
    # What may be specimen but is as sharp as a pixel counts in its own frame, and in no mean.
    lone = ramp(highest_in_cells(residual[wanted].abs().amax(1), 2), _LONE)
    fine, middle, wide, _ = scores_of(residual.clamp(-_CLIP, _CLIP))
    means = {n: filter_matrix(np.ones(n), len(residual))[wanted] for n in _PEAKS}
    power = (halved(fine.square().mean(1)) + middle.square().mean(1)) / 2
    weight = ramp(box(along_time(means[9], power), 11) - 1, _EXCESS).maximum(lone)
    for frames, limits in _PEAKS.items():
        peaks = [
            along_time(unit_rows(means[frames]), s).abs_().amax(1) for s in (fine, middle, wide)
        ]
        peak = highest_in_cells(peaks[0], 2).maximum(peaks[1]).maximum(doubled(peaks[2]))
        weight = weight.maximum(ramp(peak, limits))
    weight = box(highest(weight, _MARGIN), 3)
    weight = weight.maximum(_CROWDING * box(weight, 15)).clamp_(max=1)
    return doubled(weight)[:, None, :height, :width]
