"""Which HDUs of a FITS file are science, and which describe them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from astropy.io import fits


class Role(Enum):
    """What an HDU holds. The value lists the words that say so; the first role to match wins."""

    FLAGS = (
        "DQ PIXELDQ GROUPDQ DQMASK QUAL QUALITY MASK BADMASK BITMASK MSK BPM BADPIX FLAG FLAGS FLG"
    )
    WEIGHT = "WHT WGT WEIGHT WEIGHTS WMAP WTMAP IVAR INVVAR"
    VARIANCE = "VAR VARIANCE STAT"
    SIGMA = "ERR ERRS ERROR ERRORS UNC UNCERT UNCERTAINTY SIG SIGMA STD STDDEV RMS NOISE"
    OTHER = (
        "CON CTX SAMP TIME EXP EXPOSURE EXPMAP COV COVERAGE AREA PSF KERNEL WAVELENGTH SEG SEGMAP "
        "IMARR WCSDVARR READNOISE RDNOISE GAIN APERTURE BKG BACKGROUND SKYFIT WAVE TILTS SCALE "
        "SKYMODEL OBJMODEL IVARMODEL"
    )
    SCIENCE = "SCI SCIENCE"
    IMAGE = "DATA IMAGE FLUX"  # or no name at all
    UNKNOWN = ""

    @property
    def describes(self) -> bool:
        return self not in (Role.SCIENCE, Role.IMAGE, Role.UNKNOWN)


_NO_NAME = ("", "PRIMARY", "COMPRESSED_IMAGE")
_ROLE_WORDS = {word for role in Role for word in role.value.split()}
# How astropy's UTYPE and ESO's HDUCLAS3 tell the kinds of uncertainty apart.
_UNCERTAINTIES = {
    **dict.fromkeys(("VARIANCEUNCERTAINTY", "MSE"), Role.VARIANCE),
    **dict.fromkeys(("STDDEVUNCERTAINTY", "RMSE"), Role.SIGMA),
    **dict.fromkeys(("INVERSEVARIANCE", "INVMSE"), Role.WEIGHT),
    **dict.fromkeys(("UNKNOWNUNCERTAINTY", "INVRMSE"), Role.OTHER),
}


@dataclass(frozen=True, eq=False)
class Extension:
    """An HDU that holds pixels."""

    index: int
    label: str
    header: fits.Header
    shape: tuple[int, ...]
    role: Role
    stem: tuple[str, ...]  # its name, less the words for its role: a chip's planes share it
    version: object


def extensions_of(hdus: fits.HDUList) -> list[Extension]:
    return [
        _extension(index, hdu)
        for index, hdu in enumerate(hdus)
        if hdu.is_image
        and not isinstance(hdu, fits.GroupsHDU)
        and len(hdu.shape) > 1
        and 0 not in hdu.shape
    ]


def _extension(index: int, hdu: Any) -> Extension:
    header = hdu.header.copy()
    label = f"{hdu.name},{hdu.ver}" if "EXTVER" in header else hdu.name or str(index)
    name = [] if hdu.name.upper() in _NO_NAME else _words(hdu.name)
    stem = tuple(word for word in name if word not in _ROLE_WORDS)
    return Extension(index, label, header, hdu.shape, _role(name, header), stem, hdu.ver)


def _words(text: object) -> list[str]:
    """Those for a role are often run together with another, as in SCIIMG and BPMMASK."""
    words = re.findall(r"[A-Z]+|\d+", str(text).upper())
    roots = ("MASK" if "MASK" in w else re.sub("(IMG|IMAGE|MAP|RAW)$", "", w) for w in words)
    return [root if root in _ROLE_WORDS else word for root, word in zip(roots, words, strict=True)]


def _role(name: Sequence[str], header: fits.Header) -> Role:
    for keyword in ("UTYPE", "HDUCLAS3"):
        if role := _UNCERTAINTIES.get(str(header.get(keyword)).upper()):
            return role
    kind = _named(_words(f"{header.get('EXTTYPE', '')} {header.get('HDUCLAS2', '')}"))
    named = _named(name)
    if kind.describes or kind is Role.SCIENCE:
        return kind
    if named.describes or named is Role.SCIENCE:
        return named
    plain = all(word.isdigit() or word in Role.IMAGE.value.split() for word in name)
    return Role.IMAGE if plain or kind is Role.IMAGE else Role.UNKNOWN


def _named(words: Sequence[str]) -> Role:
    return next((role for role in Role if set(words) & set(role.value.split())), Role.UNKNOWN)


def science_among(extensions: Sequence[Extension]) -> list[Extension]:
    """Those that say so most clearly. Integers beside floats are likely flags, unless they do."""
    for role in (Role.SCIENCE, Role.IMAGE, Role.UNKNOWN):
        if found := [one for one in extensions if one.role is role]:
            if role is Role.SCIENCE or not _holds_floats(found[0]):
                return found
            return [one for one in found if _holds_floats(one)]
    return []


def _holds_floats(extension: Extension) -> bool:
    return extension.header["BITPIX"] < 0 or extension.header.get("BSCALE", 1) != 1


def companion(image: Extension, role: Role, extensions: Sequence[Extension]) -> Extension | None:
    """The plane of that role which belongs to an image: by name and EXTVER, then by order."""
    science = science_among(extensions)
    if image not in science:
        return None
    offers = [one for one in extensions if one.role is role]
    key = image.stem, image.version
    peers = [one for one in science if (one.stem, one.version) == key]
    matches = [one for one in offers if (one.stem, one.version) == key]
    if not matches and len(science) == 1:
        matches = [one for one in offers if not one.stem]
    if len(matches) != len(peers):
        return None
    found = matches[peers.index(image)]
    return found if found.shape == image.shape else None
