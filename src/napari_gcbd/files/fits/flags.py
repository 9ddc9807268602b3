"""Which bits of a flag plane make a pixel bad."""

import re

import numpy as np
from astropy.io import fits
from numpy.typing import NDArray

from napari_gcbd.errors import listed

_ALL_BITS = -1
_BIT_ZERO_SUMS_UP = ("JWST", "ROMAN", "EUCLID")  # their other bits only inform
_BAD_NAMES = {
    *("BAD", "NO_DATA", "SATURATED", "COSMIC_RAY", "INTERPOLATED", "UNMASKED_NAN"),  # Rubin's
    *("SAT", "CR", "INTRP", "UNMASKEDNAN"),  # and its older ones
    *("BPM", "SATURATION", "MINCOUNTS", "OFFSLITS", "IS_NAN", "IVAR0", "IVAR_NAN"),  # PypeIt's
    *("EXTRACT", "BADSCALE", "STCKMASK", "USER"),
}
# Choices. Faults are rare, so an unknown bit on more pixels likelier marks sources. But bit 0 is
# the whole of a plain mask, which may cover gaps and borders; on most pixels it may mark the good.
_MOST_FAULTS, _MOST_MASKED = 0.05, 0.5


def bad_bits(
    flags: fits.Header, science: fits.Header, primary: fits.Header, sample: NDArray
) -> tuple[int, str]:
    """The bits, or 0 if the plane is of no use. And the end of a note on what was assumed."""
    bad, unknown = _by_header(flags, science, primary)
    if not unknown:
        return bad, ""
    others = np.where(flagged(sample, unknown & 1), 0, sample)  # a plain mask may be of 255
    shares = {
        n: flagged(others if n else sample, 1 << n).mean() for n in range(63) if unknown >> n & 1
    }
    common = [n for n, share in shares.items() if share > (_MOST_FAULTS if n else _MOST_MASKED)]
    rare = [n for n, share in shares.items() if share and n not in common]
    assumed = unknown & ~sum(1 << n for n in common)
    if not bad and (0 in common or flagged(sample, assumed).mean() > _MOST_MASKED):
        return 0, "is not used, because it marks most pixels, and so may not mean that they are bad"
    if not common and rare in ([], [0]):
        return bad | assumed, ""
    said = "has bits of unknown meaning, which are taken to mark bad pixels"
    if common:
        many = listed([f"bit {n} on about {shares[n]:.0%}" for n in common])
        said += f", but for those that are set on many ({many})"
    return bad | assumed, said


def flagged(flags: NDArray, bits: int) -> NDArray:
    if bits == _ALL_BITS:
        return flags != 0
    whole = np.nan_to_num(flags, posinf=0, neginf=0).astype(np.int64)
    if flags.dtype.kind == "i" and flags.itemsize < 8:
        whole &= (1 << 8 * flags.itemsize) - 1  # or its top bit would stand for all above it
    return ~np.isfinite(flags) | (whole & bits != 0)


def _by_header(flags: fits.Header, science: fits.Header, primary: fits.Header) -> tuple[int, int]:
    """The bits that are known to be bad, and those of which nothing is known."""
    telescope = str(science.get("TELESCOP") or primary.get("TELESCOP")).strip().upper()
    if telescope in _BIT_ZERO_SUMS_UP:
        return 1, 0
    bad = harmless = 0
    for keyword in flags:
        if keyword.startswith("MP_"):
            name, bit = keyword[3:], flags[keyword]
        elif numbered := re.fullmatch(r"(?:MSKN|BIT)(\d+)", keyword):
            name, bit = str(flags[keyword]).upper(), int(numbered[1])
        else:
            continue
        if bit not in range(63):
            continue
        if name in _BAD_NAMES:
            bad |= 1 << int(bit)
        elif not keyword.startswith("BIT"):  # Rubin's others inform, but anyone may write BITn
            harmless |= 1 << int(bit)
    serious = science.get("SDQFLAGS", flags.get("QUALMASK"))  # Hubble's and ESO's
    if isinstance(serious, int) and serious > 0:
        return serious, 0
    return bad, ~(bad | harmless)
