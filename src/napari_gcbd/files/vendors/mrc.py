"""Reading MRC and CCP4 maps, with mrcfile's description of the header."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile import utils
from mrcfile.dtypes import HEADER_DTYPE

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin, Provenance
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.units import calibration

IMOD_STAMP = int.from_bytes(b"IMOD", "little")
IMOD_SIGNED_BYTES = 1  # a bit of its flags
LABELS, LABEL_TEXT = 10, 80  # the header has room for ten of 80 letters
_IMOD_OFFSET = 152  # of its stamp, in the header
_RGB_MODE = 16
_MODES = {0: "i1", 1: "i2", 2: "f4", 6: "u2", 12: "f2", _RGB_MODE: "u1"}
_REFUSED_MODES = {3: "complex values", 4: "complex values", 101: "4-bit values"}


@dataclass(frozen=True)
class MrcOrigin(Origin):
    header: bytes  # with the extended header
    byte_order: str
    axes: str
    scale: tuple[float, ...] | None


def header_in(content: bytes | bytearray, byte_order: str) -> Any:
    """A view, which can be edited if the content can."""
    dtype = HEADER_DTYPE.newbyteorder(byte_order)
    return np.frombuffer(content, dtype, count=1).reshape(()).view(np.recarray)


def imod_words(content: bytes | bytearray, byte_order: str) -> Any:
    """IMOD's stamp and flags, as such a view."""
    return np.frombuffer(content, f"{byte_order}i4", count=2, offset=_IMOD_OFFSET)


def labels_of(header: Any) -> list[bytes]:
    return [bytes(label) for label in header.label[: max(0, int(header.nlabl))]]


def read(path: Path) -> list[Image]:
    with path.open("rb") as file:
        content = file.read(HEADER_DTYPE.itemsize)
        order = _byte_order(content)
        header = header_in(content, order)
        mode, shape = int(header.mode), utils.data_shape_from_header(header)
        if mode in _REFUSED_MODES:
            raise GCBDError(f"{path} holds {_REFUSED_MODES[mode]}. Convert it to mode 1, 2 or 6.")
        axes = "QYX" if len(shape) == 3 and header.ispg == 0 else "QZYX"[-len(shape) :]
        if mode == _RGB_MODE:
            axes, shape = axes + "S", (*shape, 3)
        code = "u1" if mode == 0 and _bytes_are_unsigned(content, order) else _MODES[mode]
        data = RawArray(path, len(content) + int(header.nsymbt), shape, order + code).lazy()
        content += file.read(int(header.nsymbt))
    fields = calibration(axes, _steps(header))
    origin = MrcOrigin((path,), data.shape, content, order, axes, fields.get("scale"))
    record = b"".join(label.ljust(LABEL_TEXT) for label in labels_of(header)).decode("latin-1")
    return [Image(data, axes, **fields, origin=origin, provenance=Provenance.parse(record))]


def _byte_order(content: bytes) -> str:
    """The one in which the header makes most sense. Machine stamps are often blank or wrong."""
    claims = {}
    for order in "<>":
        header = header_in(content, order)
        sides = [int(header[key]) for key in ("nx", "ny", "nz")]
        if int(header.mode) in _MODES | _REFUSED_MODES and min(sides) > 0 and header.nsymbt >= 0:
            claims[order] = math.prod(sides)
    if not claims:
        raise ValueError("not an MRC file")
    return min(claims, key=claims.__getitem__)


def _bytes_are_unsigned(content: bytes, byte_order: str) -> bool:
    """The standard's are signed. IMOD flags its own; older programs show it by their range."""
    stamp, flags = imod_words(content, byte_order)
    if stamp == IMOD_STAMP:
        return not flags & IMOD_SIGNED_BYTES
    header = header_in(content, byte_order)
    return bool(header.dmin >= 0 and 127 < header.dmax <= 255)


def _steps(header: Any) -> dict[str, tuple[str | None, str]]:
    sizes = {
        n: str(np.float32(header.cella[a] / header[f"m{a}"]))
        for n, a in enumerate("xyz", 1)
        if header[f"m{a}"] > 0
    }
    # Columns, rows and sections may each run along any of the cell's axes.
    along = [int(header[key]) for key in ("mapc", "mapr", "maps")]
    if sorted(along) != [1, 2, 3]:
        along = [1, 2, 3]
    return {a: (sizes.get(n), "Å") for a, n in zip("XYZ", along, strict=True)}
