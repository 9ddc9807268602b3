"""Writing MRC2014. A result from MRC keeps its header, and its extended header."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mrcfile import utils
from mrcfile.constants import MAP_ID, VOLUME_STACK_SPACEGROUP
from mrcfile.dtypes import HEADER_DTYPE

from napari_gcbd.arrays.tiles import boxes, tile_shape
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import check_writable, whole_file
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_space, size_in_bytes
from napari_gcbd.files.stream import fill
from napari_gcbd.files.units import length_in
from napari_gcbd.files.vendors import mrc

# The standard has no unsigned bytes and no doubles.
STORED_TYPES = {
    **{"int8": "i1", "uint8": "u2", "int16": "i2", "uint16": "u2"},
    **{"float16": "f2", "float32": "f4", "float64": "f4"},
}
_VERSION = 20141  # MRC2014, revision 1
# float32 will do if its steps are under this share of the values' spread, or this many counts.
# Choices: either is far below any noise.
_FINE_SHARE, _FINE_ENOUGH = 0.01, 1e-3


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_writable(path, overwrite)
    image, dtype = images[0], np.dtype(images[0].data.dtype)
    if len(images) > 1 or image.length("C") * image.length("S") > 1 or len(_order(image)) > 4:
        raise GCBDError(
            f"{path} can hold one grey image, stack, volume or stack of volumes. Write a .ome.tif."
        )
    if dtype.name not in STORED_TYPES:
        raise GCBDError(f"{path} cannot hold {dtype.name} values. Write floats, or a .tif.")
    check_space(path, math.prod(image.shape) * np.dtype(STORED_TYPES[dtype.name]).itemsize)


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    (image,) = images
    origin = image.origin_as(mrc.MrcOrigin)
    byte_order = origin.byte_order if origin else "<"  # which the extended header is in
    content = bytearray(origin.header if origin else HEADER_DTYPE.itemsize)
    header, order = mrc.header_in(content, byte_order), _order(image)
    dtype = np.dtype(byte_order + STORED_TYPES[np.dtype(image.data.dtype).name])
    if not origin or (origin.axes, origin.scale) != (image.axes, image.scale):
        _set_geometry(header, image, order)
    if bytes(header.map)[:3] != MAP_ID[:3]:
        header.origin = (0, 0, 0)  # before the year 2000, these bytes meant something else
    header.mode, header.map, header.nversion = utils.mode_from_dtype(dtype), MAP_ID, _VERSION
    header.machst = utils.machine_stamp_from_byte_order(byte_order)
    if (imod := mrc.imod_words(content, byte_order))[0] == mrc.IMOD_STAMP:
        imod[1] |= mrc.IMOD_SIGNED_BYTES
    _add_label(header, str(image.provenance or ""))
    with whole_file(path, overwrite) as scratch:
        array = RawArray(scratch, len(content), tuple(image.shape[a] for a in order), dtype)
        with scratch.open("wb") as file:
            file.truncate(array.offset + size_in_bytes(array))
        fill(array, image, order)
        header.dmin, header.dmax, header.dmean, header.rms = _statistics(array)
        if np.dtype(image.data.dtype).itemsize > dtype.itemsize:
            _check_precision(path, header)
        with scratch.open("r+b") as file:
            file.write(content)


def _check_precision(path: Path, header: Any) -> None:
    step = np.spacing(max(abs(header.dmin), abs(header.dmax)))
    if step > max(_FINE_SHARE * header.rms, _FINE_ENOUGH):
        raise GCBDError(
            f"{path} can hold only float32, which would round these values in steps of {step:.2g}. "
            "Write a .tif or .h5."
        )


def _order(image: Image) -> list[int]:
    """The axes that are written, with Z, Y and X last."""
    kept = [i for i, letter in enumerate(image.axes) if letter in "YX" or image.shape[i] > 1]
    return sorted(kept, key=lambda axis: "ZYX".find(image.axes[axis]))


def _set_geometry(header: Any, image: Image, order: Sequence[int]) -> None:
    *leading, header.ny, header.nx = (image.shape[axis] for axis in order)
    header.nz = math.prod(leading)
    if len(leading) == 2:
        header.ispg, header.mz = VOLUME_STACK_SPACEGROUP, leading[1]
    elif image.length("Z") > 1:
        header.ispg, header.mz = 1, leading[0]
    else:
        header.ispg, header.mz = 0, 1
    header.mx, header.my = header.nx, header.ny
    header.mapc, header.mapr, header.maps = 1, 2, 3
    x, y, z = (length_in("angstrom", image.step(letter)) for letter in "XYZ")
    header.cella = (x * header.mx, y * header.my, (z or x) * header.mz)
    header.cellb = (90, 90, 90)


def _add_label(header: Any, text: str) -> None:
    """A full label runs on into the next. The first label stays, then the newest."""
    labels = [label for label in mrc.labels_of(header) if label.strip()]
    new = [text[i : i + mrc.LABEL_TEXT].encode() for i in range(0, len(text), mrc.LABEL_TEXT)]
    if labels[len(labels) - len(new) :] != new:
        labels += new
    labels = labels[:1] + labels[1:][1 - mrc.LABELS :]
    header.label, header.nlabl = labels + [b""] * (mrc.LABELS - len(labels)), len(labels)


def _statistics(array: RawArray) -> tuple[float, float, float, float]:
    """The least, greatest and mean finite value, and their standard deviation."""
    tile, parts = tile_shape("QQYX"[-len(array.shape) :], array.shape), []
    for box in boxes(array.shape, tile):
        values = array[box].astype(float)
        if (values := values[np.isfinite(values)]).size:
            parts.append((values.size, values.min(), values.max(), values.mean(), values.var()))
    if not parts:
        return 0, -1, -2, -1  # the standard's marks for "not determined"
    counts, least, greatest, means, variances = np.transpose(parts)
    mean = np.average(means, weights=counts)
    variance = np.average(variances + (means - mean) ** 2, weights=counts)
    return least.min(), greatest.max(), mean, math.sqrt(variance)
