"""Reading OME-Zarr (0.1 to 0.5) and bare Zarr arrays."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import colours
from napari_gcbd.files.image import NO_UNIT, Image, Origin, Provenance
from napari_gcbd.files.lazy import LazyArray
from napari_gcbd.files.limits import check_piece
from napari_gcbd.files.units import spacings
from napari_gcbd.files.zarr.attributes import ZarrFormat, ome_part
from napari_gcbd.files.zarr.contents import count_chunks

RECORD = "napari-gcbd"  # the attribute that holds the provenance
_TYPES = {"time": "T", "channel": "C"}

Parents = dict[str, dict[str, Any]]  # the attributes of the groups above an image, by their places


@dataclass(frozen=True)
class ZarrOrigin(Origin):
    place: str  # of the image's group or bare array in the store
    zarr_format: ZarrFormat
    attributes: dict[str, Any]
    bare: bool
    parents: Parents

    @property
    def folder(self) -> Path:
        return self.files[0] / self.place


def read(path: Path) -> list[Image]:
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [_bare(path, root)]
    groups = list(_image_groups(root, {}))
    if not groups:
        raise GCBDError(
            f"{path} holds no OME-Zarr image: no group in it has multiscales. If it has bare "
            "arrays, copy the one you want to a folder whose name ends in .zarr."
        )
    return [_ome(path, group, parents) for group, parents in groups]


def _image_groups(group: zarr.Group, parents: Parents) -> Iterator[tuple[zarr.Group, Parents]]:
    """The group itself, or the images of a plate or of a converted file with several."""
    if "multiscales" in ome_part(group.attrs):
        yield group, parents
        return
    parents = parents | {group.path: group.attrs.asdict()}
    for name, child in sorted(group.groups(), key=lambda item: (len(item[0]), item[0])):
        if name != "labels":
            yield from _image_groups(child, parents)


def _array(path: Path, array: Any) -> LazyArray:
    if array.ndim < 2 or 0 in array.shape:
        raise GCBDError(f"{path} holds no image: its shape is {array.shape}. Choose another.")
    check_piece(path, array.chunks, array.dtype.itemsize)
    return LazyArray(path, array.shape, array.dtype, array.__getitem__)


def _missing_chunks(path: Path, array: Any) -> tuple[str, ...]:
    """Zarr leaves out blank chunks, so it cannot tell them from those that a copy has lost."""
    sides = zip(array.shape, array.shards or array.chunks, strict=True)
    expected = math.prod(-(-length // side) for length, side in sides)
    if (missing := expected - count_chunks(path / array.path)) <= 0:
        return ()
    return (
        f"{missing:,} of its {expected:,} chunks are not on disk, and read as "
        f"{array.fill_value or 0}. Unless those parts are blank, copy the store again.",
    )


def _origin(
    path: Path, node: zarr.Array | zarr.Group, shape: tuple[int, ...], parents: Parents
) -> ZarrOrigin:
    bare, attributes = isinstance(node, zarr.Array), node.attrs.asdict()
    return ZarrOrigin(
        (path,), shape, node.path, node.metadata.zarr_format, attributes, bare, parents
    )


def _bare(path: Path, array: zarr.Array) -> Image:
    data, attributes = _array(path, array), dict[str, Any](array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS")
    return Image(
        data,
        axes_from_names(names or "Q" * data.ndim, data.shape),
        origin=_origin(path, array, data.shape, {}),
        provenance=Provenance.parse(attributes.get(RECORD)),
        notes=_missing_chunks(path, array),
    )


def _ome(path: Path, group: zarr.Group, parents: Parents) -> Image:
    ome = ome_part(group.attrs)
    pyramid = ome["multiscales"][0]
    data, *levels = (_array(path, group[level["path"]]) for level in pyramid["datasets"])
    listed = pyramid.get("axes", "tczyx"[-data.ndim :])  # names alone, or none, before 0.4
    entries = [entry if isinstance(entry, dict) else {"name": entry} for entry in listed]
    if len(entries) != data.ndim:
        raise ValueError(f"it names {len(entries)} axes of {data.ndim}")
    letters = [_TYPES.get(entry.get("type", ""), entry["name"]) for entry in entries]
    channels = ome.get("omero", {}).get("channels", ())
    names = tuple(str(channel.get("label", "")) for channel in channels)
    units = tuple(entry.get("unit", NO_UNIT) for entry in entries)
    return Image(
        data,
        axes_from_names(letters, data.shape, rgb=False),
        group.path,
        **_placement(pyramid, units),
        channel_names=names if any(names) else None,
        channel_colours=colours.complete(colours.from_text(c.get("color")) for c in channels),
        levels=tuple(levels),
        origin=_origin(path, group, data.shape, parents),
        provenance=Provenance.parse(group.attrs.get(RECORD)),
        notes=_missing_chunks(path, group[pyramid["datasets"][0]["path"]]),
    )


def _placement(pyramid: dict[str, Any], units: tuple[str, ...]) -> dict[str, Any]:
    """The finest level's transforms, and then those of the whole pyramid."""
    scale, shift = np.ones(len(units)), np.zeros(len(units))
    for holder in (pyramid["datasets"][0], pyramid):
        for transform in holder.get("coordinateTransformations", ()):
            factor = np.array(transform.get("scale", 1.0))
            scale, shift = scale * factor, shift * factor + transform.get("translation", 0.0)
    translate = tuple(shift.tolist()) if shift.any() else None
    return spacings(zip(scale, units, strict=True)) | {"translate": translate}
