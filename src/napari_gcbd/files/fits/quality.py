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
from napari_gcbd.files.fits.source import Unpacked, cut, fetch, has_blanks
from napari_gcbd.files.lazy import LazyArray

_POWERS = {Role.VARIANCE: 1, Role.SIGMA: 2, Role.WEIGHT: -1}  # to variance, the best first
_ALL_BITS = -1
_BIT_ZERO_SUMS_UP = ("JWST", "ROMAN", "EUCLID")  # their other bits only inform
_RUBIN_BAD_BITS = ("MP_BAD", "MP_SAT", "MP_CR", "MP_INTRP", "MP_NO_DATA")
_SAMPLE_ROWS = 16  # that show whether a plane is blank
_MOST_FLAGGED = 0.5  # a mask that marks more may mark the good pixels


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
        return _flagged(fetch(self.unpacked, self.index, self.blanks, box), self.bits)


def quality(
    image: Extension, extensions: Sequence[Extension], hdus: fits.HDUList, unpacked: Unpacked
) -> tuple[dict[str, Any], list[str]]:
    """The fields `variance` and `bad`, and notes. The variance is finite wherever none is bad."""
    planes, notes = {}, []
    for role in (*_POWERS, Role.FLAGS):
        if (found := companion(image, role, extensions)) is None:
            continue
        bits = _bad_bits(found.header, image.header, hdus[0].header)
        if reason := _unusable(role, _sample(hdus[found.index]), bits):
            notes.append(f"Extension {found.label} is not used, because {reason}.")
        else:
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


def _bad_bits(flags: fits.Header, science: fits.Header, primary: fits.Header) -> int:
    telescope = str(science.get("TELESCOP") or primary.get("TELESCOP")).strip().upper()
    if telescope in _BIT_ZERO_SUMS_UP:
        return 1
    named = [flags[key] for key in _RUBIN_BAD_BITS if isinstance(flags.get(key), int)]
    if named:
        return sum(1 << bit for bit in set(named))
    serious = science.get("SDQFLAGS", flags.get("QUALMASK"))  # Hubble's and ESO's
    return serious if isinstance(serious, int) and serious > 0 else _ALL_BITS


def _flagged(flags: NDArray, bits: int) -> NDArray:
    if bits == _ALL_BITS:
        return flags != 0
    return ~np.isfinite(flags) | (np.nan_to_num(flags, posinf=0).astype(np.int64) & bits != 0)


def _sample(hdu: Any) -> NDArray:
    """Rows from all over a plane or cube."""
    *leading, width = hdu.shape
    numbers = np.unique(np.linspace(0, np.prod(leading) - 1, _SAMPLE_ROWS + 2).astype(int))
    rows = (np.unravel_index(number, leading) for number in numbers)
    boxes = ((*(slice(int(i), int(i) + 1) for i in row), slice(0, width)) for row in rows)
    return np.concatenate([cut(hdu, box).ravel() for box in boxes])


def _unusable(role: Role, sample: NDArray, bits: int) -> str:
    if role is not Role.FLAGS:
        return "" if (np.isfinite(sample) & (sample > 0)).any() else "it appears to be blank"
    if bits == _ALL_BITS and np.mean(sample != 0) > _MOST_FLAGGED:
        return "it marks most pixels, and so may not mean that they are bad"
    return ""
