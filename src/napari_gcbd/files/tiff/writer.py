"""Writing TIFF, uncompressed: as OME-TIFF, as an ImageJ hyperstack, or plain."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffWriter, tiffcomment

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import check_writable, whole_file
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_space
from napari_gcbd.files.stream import fill, without_unnamed
from napari_gcbd.files.tiff import imagej, ome_xml
from napari_gcbd.files.tiff.reader import TiffOrigin, ome_sources

_CLASSIC_BYTES = 2**32 - 2**26  # what 32-bit offsets reach, less room for the pages' headers
_PAGE_BYTES = 256  # allowed for each page's header
_EXACT_UP_TO = 2**53  # float64 holds every integer up to this
_JSON_FIELDS = ("scale", "units", "translate", "channel_names", "channel_colours")


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_writable(path, overwrite)
    flavour = _flavour(path, images)
    check_space(path, sum(_stored_bytes(image, flavour) for image in images))
    if flavour == "ome":
        for image in images:
            without_unnamed(image, "OME-TIFF")


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    flavour = _flavour(path, images)
    if flavour == "ome":
        images = [without_unnamed(image, "OME-TIFF") for image in images]
    large = sum(_bytes_with_pages(image, flavour) for image in images) > _CLASSIC_BYTES
    kind = {"ome": flavour == "ome", "imagej": flavour == "imagej"}
    with whole_file(path, overwrite) as scratch:
        with TiffWriter(scratch, bigtiff=large and flavour != "imagej", **kind) as file:  # type: ignore[arg-type]
            arrays = [_reserve(file, scratch, image, flavour, large) for image in images]
        if flavour == "ome":
            xml = tiffcomment(scratch) or ""
            tiffcomment(scratch, ome_xml.completed(xml, images, ome_sources(images)))
        for array, image in zip(arrays, images, strict=True):
            as_floats = array.dtype.kind == "f"
            fill(
                array, image, _order(image, flavour), _exact_as_floats if as_floats else np.asarray
            )


def _exact_as_floats(values: NDArray) -> NDArray:
    """Refuses 64-bit integers that the floats which stand in for them would round."""
    if values.dtype.kind != "f" and max(int(values.max()), -int(values.min())) > _EXACT_UP_TO:
        raise GCBDError(
            "OME-TIFF has no 64-bit integers, and these values are too large for its floats "
            "to hold exactly. Write a plain .tif or a .zarr."
        )
    return values


def _stored_type(image: Image, flavour: str) -> np.dtype:
    name = np.dtype(image.data.dtype).name
    return np.dtype(ome_xml.WIDER_TYPES.get(name, name) if flavour == "ome" else name)


def _stored_bytes(image: Image, flavour: str) -> int:
    return math.prod(image.shape) * _stored_type(image, flavour).itemsize


def _bytes_with_pages(image: Image, flavour: str) -> int:
    size = _stored_bytes(image, flavour)
    return size + _PAGE_BYTES * size // (image.length("Y") * image.length("X"))


def _flavour(path: Path, images: Sequence[Image]) -> str:
    """The name or the source decides; else the simplest kind that holds what is known."""
    if path.stem.lower().endswith(".ome"):
        return "ome"
    if not all(re.fullmatch("[TZC]*(YXS?|SYX)", image.axes) for image in images):
        return "plain"
    if any(np.dtype(image.data.dtype).name in ome_xml.WIDER_TYPES for image in images):
        return "plain"
    first, origin = images[0], images[0].origin_as(TiffOrigin)
    if origin and origin.ome is not None:
        return "ome"
    described = any(
        len(i.axes.strip("S")) > 2 or i.scale or i.channel_names or i.channel_colours
        for i in images
    )
    if not described and not (origin and origin.imagej):
        return "plain"
    return "imagej" if len(images) == 1 and _suits_imagej(first) else "ome"


def _suits_imagej(image: Image) -> bool:
    dtype = np.dtype(image.data.dtype).name
    if not re.fullmatch("T?Z?C?YXS?", image.axes) or (
        image.channel_names and image.length("C") < 2
    ):
        return False
    if "S" in image.axes:
        return dtype == "uint8" and image.length("S") == 3
    return dtype in ("uint8", "uint16", "int16", "float32")


def _order(image: Image, flavour: str) -> list[int]:
    """OME-TIFF has T, Z and C in any order, and then YXS or SYX."""
    axes = image.axes
    if flavour != "ome":
        return list(range(len(axes)))
    last = "SYX" if axes.endswith("SYX") and image.length("S") > 1 else "YXS"
    return sorted((i for i, a in enumerate(axes) if a != "Q"), key=lambda i: last.find(axes[i]))


def _reserve(file: TiffWriter, path: Path, image: Image, flavour: str, large: bool) -> RawArray:
    """Write an image's headers, and leave room for its pixels."""
    order, dtype = _order(image, flavour), _stored_type(image, flavour)
    axes, shape = "".join(image.axes[i] for i in order), tuple(image.shape[i] for i in order)
    options: dict[str, Any] = {"metadata": {"axes": axes}, **_tags(image)}
    if flavour == "imagej":
        origin = image.origin_as(TiffOrigin)
        same_axes = origin is not None and origin.axes == axes
        options = imagej.options(image, origin.imagej if origin else {}, same_axes)
        options["truncate"] = large  # ImageJ's own way past 4 GB: one page header for all planes
    elif flavour == "plain":
        known = {key: getattr(image, key) for key in _JSON_FIELDS if getattr(image, key)}
        if known:
            options["metadata"]["gcbd"] = known
    place = file.write(
        shape=shape,
        dtype=dtype,
        software=str(image.provenance or "napari-gcbd"),
        returnoffset=True,
        **_samples(image, axes, shape, flavour) | options,
    )
    assert place is not None  # uncompressed pixels are contiguous
    return RawArray(path, place[0], shape, dtype)


def _samples(image: Image, axes: str, shape: tuple[int, ...], flavour: str) -> dict[str, Any]:
    """Whether the pages are grey or colour, and where their samples lie."""
    origin = image.origin_as(TiffOrigin)
    as_it_came = flavour == "plain" and origin and origin.planar_rgb and origin.axes == axes
    if axes.endswith("YXS") and shape[-1] > 1:
        count, layout = shape[-1], "contig"
    elif (axes.endswith("SYX") or as_it_came) and shape[-3] > 1:
        count, layout = shape[-3], "separate"
    else:
        return {"photometric": "minisblack"}
    return {"photometric": "rgb" if count in (3, 4) else "minisblack", "planarconfig": layout}


def _tags(image: Image) -> dict[str, Any]:
    """The tags that every TIFF reader knows."""
    x, y, origin = image.step("X"), image.step("Y"), image.origin_as(TiffOrigin)
    kept = origin.tags if origin and min(origin.tags["resolution"]) > 0 else {}
    if x and y and x[1] == y[1] == "micrometer":
        resolution = 1e4 / abs(x[0]), 1e4 / abs(y[0])
        return kept | {"resolution": resolution, "resolutionunit": "centimeter"}
    return kept
