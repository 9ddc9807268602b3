"""A science image's variance and bad pixels, from its error, weight and flag planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.files.fits.extensions import Extension, Role, companion
from napari_gcbd.files.fits.flags import bad_bits, flagged
from napari_gcbd.files.fits.source import Unpacked, cut, fetch, has_blanks
from napari_gcbd.files.lazy import LazyArray

_POWERS = {Role.VARIANCE: 1, Role.SIGMA: 2, Role.WEIGHT: -1}  # to variance, the best first
_SAMPLE_ROWS = 32  # that show whether a plane is blank, and how common a flag is


@dataclass(frozen=True)
class _Plane:
    unpacked: Unpacked
    index: int
    blanks: bool
    role: Role
    bits: int  # of flags, those that make a pixel bad

    def variance(self, box: Box) -> NDArray:
        values = fetch(self.unpacked, self.index, self.blanks, box).astype(float)
        with np.errstate(divide="ignore", over="ignore"):
            return np.where(values < 0, np.nan, np.abs(values) ** _POWERS[self.role])

    def bad(self, box: Box) -> NDArray:
        if self.role is not Role.FLAGS:
            return ~np.isfinite(self.variance(box))
        return flagged(fetch(self.unpacked, self.index, self.blanks, box), self.bits)


def quality(
    image: Extension, extensions: Sequence[Extension], hdus: fits.HDUList, unpacked: Unpacked
) -> tuple[dict[str, Any], list[str]]:
    """The fields `variance` and `bad`, and notes. The variance is finite wherever none is bad."""
    planes, notes = {}, []
    for role in (*_POWERS, Role.FLAGS):
        if (found := companion(image, role, extensions)) is None:
            continue
        sample, bits = _sample(hdus[found.index]), 0
        if role is Role.FLAGS:
            bits, said = bad_bits(found.header, image.header, hdus[0].header, sample)
        elif (np.isfinite(sample) & (sample > 0)).any():
            said = ""
        else:
            said = "is not used, because it appears to be blank"
        if said:
            notes.append(f"Extension {found.label} {said}.")
        if bits or not said:
            planes[role] = _Plane(unpacked, found.index, has_blanks(found.header), role, bits)
    fields = {}
    noise = next((planes[role] for role in _POWERS if role in planes), None)
    if noise:
        fields["variance"] = LazyArray(unpacked.source, image.shape, float, noise.variance)
    if judges := {noise, planes.get(Role.WEIGHT), planes.get(Role.FLAGS)} - {None}:
        fields["bad"] = LazyArray(unpacked.source, image.shape, bool, partial(_any_bad, judges))
    return fields, notes


def _any_bad(planes: Any, box: Box) -> NDArray:
    return np.logical_or.reduce([plane.bad(box) for plane in planes])


def _sample(hdu: Any) -> NDArray:
    """Rows from all over a plane or cube."""
    *leading, width = hdu.shape
    numbers = np.unique(np.linspace(0, np.prod(leading) - 1, _SAMPLE_ROWS + 2).astype(int))
    rows = (np.unravel_index(number, leading) for number in numbers)
    boxes = ((*(slice(int(i), int(i) + 1) for i in row), slice(0, width)) for row in rows)
    return np.concatenate([cut(hdu, box).ravel() for box in boxes])
