"""Giving back the light that stars, spots, cells and galaxies lost."""

from torch import Tensor

from napari_gcbd.keeping.detection import Detection
from napari_gcbd.keeping.filters import (
    LEVELS,
    blurred,
    doubled,
    halved,
    highest,
    highest_in_cells,
    pyramid,
    ramp,
)

_BRIGHT = (50.0, 30.0)  # S/N. From here up the network keeps a source's shape by itself
_EVEN_IN_A_CROWD = (40.0, 80.0)  # S/N. These lose so little that giving it back costs nothing
# A level must see a source nearly as well as the next does. The finest must see it better.
_OVER_COARSER = ((0.95, 1.15), (0.7, 0.9), (0.65, 0.85))
_OVER_FINER = (0.5, 0.7)
_SHAPED = (7.0, 10.0)  # S/N, from where the next finer level is given back too, for ellipticity
# Factors on a blurred weight: at 4 a lone cell is covered, and at 8 those beside it.
_COVER, _SHAPE_COVER, _WINGS_COVER = (5.0, 6.0, 9.0, 9.0), 3.4, 4.0


def _covering(weight: Tensor, cover: float) -> Tensor:
    return blurred(weight).mul_(cover).clamp_(max=1)


def _weights(found: Detection, peaks: list[Tensor]) -> list[Tensor]:
    """From 0 to 1: whether each cell lies in a source of about its level's size."""
    weights = []
    for k, peak in enumerate(peaks):
        weight = found.significant(k).mul_(found.isolated[k])
        if k > 0:
            weight *= ramp(peak / highest_in_cells(peaks[k - 1], 2), _OVER_FINER)
        if k + 1 < LEVELS:
            weight *= ramp(peak / doubled(peaks[k + 1]), _OVER_COARSER[k])
        weights.append(weight)
    return weights


def lost_by_sources(noise: Tensor, found: Detection) -> Tensor:
    """The part of the noise that lies on a source, and is no finer than that source.

    From coarse to fine, lost += mask × blur(noise − lost).
    """
    peaks = [highest(snr, 3).clamp_(min=1) for snr in found.snr]
    weights, levels = _weights(found, peaks), pyramid(noise)
    lost = blurred(levels[-1]) * _covering(weights[-1], _COVER[-1])
    for k in reversed(range(LEVELS - 1)):
        shaped = ramp(peaks[k + 1], _SHAPED).mul_(ramp(peaks[k + 1], _BRIGHT))
        mask = doubled(_covering(weights[k + 1] * shaped, _SHAPE_COVER))
        if k == 1:
            weights[k] = weights[k].maximum(ramp(peaks[k], _EVEN_IN_A_CROWD))
        if k > 0:
            mask = mask.maximum(_covering(weights[k], _COVER[k]))
        lost = doubled(lost)
        lost = lost.addcmul(blurred(levels[k] - lost), mask)
    narrowest = weights[0] * ramp(peaks[0], _BRIGHT)
    lost = lost.lerp(noise, _covering(narrowest, _COVER[0]))
    # The network spreads such a source, so what it put in the wings would now count twice.
    wings = _covering(highest_in_cells(narrowest, 2), _WINGS_COVER)
    return lost + doubled(halved(noise - lost) * wings)
