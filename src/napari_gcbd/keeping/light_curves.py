"""Keeping light curves: a source is found on many frames, and measured on each.

Its template t is its denoised image, less the background. A frame gets back t ⟨w r⟩ / ⟨w t⟩ of its
noise r, where ⟨ ⟩ is a mean with a sigma of four pixels. So whatever brightens or dims the source
is kept whole, at the cost of one measurement's noise. The window w is t blurred, so that the flux
is right even where t is a little too wide.
"""

from typing import NamedTuple

from torch import Tensor

from napari_gcbd.keeping.detection import detect, isolation, significant
from napari_gcbd.keeping.filters import (
    blurred,
    box,
    doubled,
    halved,
    highest,
    highest_in_cells,
    ramp,
)

# A mean of many frames shows the faintest texture, which is no crowd beside a source. So S/N is
# scaled until the highest nearby is this.
_LIKE_ONE_FRAME, _NEARBY = 7.0, 9
_NARROW = (0.95, 1.05)  # S/N at the second level over that at the third: 1 for a FWHM of 6.5
_BACKGROUND = 11  # cells of four pixels
# Of √(⟨w²⟩ ⟨t²⟩), the most that ⟨w t⟩ can be. A choice: a spot is like its window, while
# dividing by the small ⟨w t⟩ of a template with hollows would amplify the noise.
_LEAST_MATCH = 0.6
_FAINTEST = 0.002  # of ⟨w t⟩, where half is given back. A source of S/N 7 has 0.2


class Templates(NamedTuple):
    """In units of the noise of the image that they were found on."""

    spots: Tensor  # up to a FWHM of about 6 pixels
    cells: Tensor  # whatever is wider


def templates(
    values: Tensor, clean: Tensor, sigma: Tensor, skew: Tensor, spreads: Tensor
) -> Templates:
    """Of (planes, height, width), whose sides are multiples of 8. `clean` is `values` denoised."""
    found = detect(values, sigma, skew, spreads)
    peaks = [highest(snr, _NEARBY) for snr in found]
    finest, fine, wide, widest = (
        significant(snr, k) * isolation(snr / (peak / _LIKE_ONE_FRAME).clamp_(min=1), k)
        for k, (snr, peak) in enumerate(zip(found, peaks, strict=True))
    )
    fine = fine.maximum(highest_in_cells(finest, 2))
    narrow = ramp(peaks[1] / doubled(highest(found[2], 3)).clamp_(min=1), _NARROW)
    spots = blurred(highest(fine * narrow, 5)).square_()
    wide = wide.maximum(doubled(widest)).maximum(highest_in_cells(fine, 2))
    cells = doubled(blurred(highest(wide, 3))).square_()
    empty = (1 - halved(spots.maximum(cells))).square_().add_(1e-3)
    background = box(halved(halved(clean)) * empty, _BACKGROUND) / box(empty, _BACKGROUND)
    light = (clean - doubled(background, 2)).div_(sigma)
    return Templates(light * doubled(spots), light * doubled(cells * (1 - spots)))


def spots_in(mean: Tensor, shape: Tensor, sigma: Tensor, skew: Tensor, spreads: Tensor) -> Tensor:
    """The same for a mean of a few planes, with no denoised image but a noisy `shape`."""
    spots, _ = templates(mean, blurred(blurred(shape)), sigma, skew, spreads)
    return spots * spots.abs().sqrt_()  # as narrow as a spot of FWHM 3 was before the blur


def measured(template: Tensor, planes: Tensor) -> Tensor:
    """⟨w r⟩, in cells of four pixels."""
    window = blurred(halved(template)).clamp_(min=0)
    return blurred(halved(window * halved(planes)))


def drawn(template: Tensor, measures: Tensor) -> Tensor:
    """The light that these stand for."""
    cells = halved(template)
    window = blurred(cells).clamp_(min=0)
    overlap, *powers = (blurred(halved(a)) for a in (window * cells, window**2, cells**2))
    overlap = overlap.maximum(_LEAST_MATCH * (powers[0] * powers[1]).sqrt_()).add_(_FAINTEST)
    return template * doubled(measures, 2) / doubled(overlap, 2)
