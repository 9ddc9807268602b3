"""Reading OME-Zarr (0.1 to 0.6) and bare Zarr arrays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zarr

from napari_gcbd.arrays.axes import axes_from_names, side_view_notes
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files import colours
from napari_gcbd.files.image import Image, Origin, Provenance
from napari_gcbd.files.lazy import LazyArray
from napari_gcbd.files.limits import check_piece
from napari_gcbd.files.zarr import geometry
from napari_gcbd.files.zarr.attributes import Version, ome_part
from napari_gcbd.files.zarr.contents import count_chunks

RECORD = "napari-gcbd"  # the attribute that holds the provenance
_TYPES = {"time": "T", "channel": "C"}

Parents = dict[str, dict[str, Any]]  # the attributes of the groups above an image, by their places


@dataclass(frozen=True)
class ZarrOrigin(Origin):
    place: str  # of the image's group or bare array in the store
    version: Version  # that a result is written in
    attributes: dict[str, Any]
    bare: bool
    parents: Parents
    axes: str
    names: Sequence[str | None]  # of those axes in the store; empty if it has none

    @property
    def folder(self) -> Path:
        return self.files[0] / self.place


def read(path: Path) -> list[Image]:
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [_bare(path, root)]
    groups = list(_image_groups(path, root, {}))
    if not groups:
        raise GCBDError(
            f"{path} holds no OME-Zarr image: no group in it has multiscales. If it has bare "
            "arrays, copy the one you want to a folder whose name ends in .zarr."
        )
    return [_ome(path, group, parents) for group, parents in groups]


def _image_groups(
    path: Path, group: zarr.Group, parents: Parents
) -> Iterator[tuple[zarr.Group, Parents]]:
    """The group itself, or the images of a plate or of a converted file with several."""
    geometry.version_of(path, ome_part(group.attrs))  # a later one may list its images otherwise
    if "multiscales" in ome_part(group.attrs):
        yield group, parents
        return
    parents = parents | {group.path: group.attrs.asdict()}
    for name, child in sorted(group.groups(), key=lambda item: (len(item[0]), item[0])):
        if name != "labels":
            yield from _image_groups(path, child, parents)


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
    path: Path, node: Any, shape: tuple[int, ...], parents: Parents, axes: str, names: Sequence
) -> ZarrOrigin:
    bare, attributes = isinstance(node, zarr.Array), node.attrs.asdict()
    version: Version = "0.4" if node.metadata.zarr_format == 2 else "0.5"
    if not bare and geometry.version_of(path, ome_part(attributes)) == "0.6":
        version = "0.6"
    names = names if any(names) and (bare or all(names)) else ()
    return ZarrOrigin((path,), shape, node.path, version, attributes, bare, parents, axes, names)


def _bare(path: Path, array: zarr.Array) -> Image:
    data, attributes = _array(path, array), dict[str, Any](array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS")
    names = names or [None] * data.ndim
    axes = axes_from_names(names, data.shape)
    return Image(
        data,
        axes,
        origin=_origin(path, array, data.shape, {}, axes, names),
        axes_named=any(names),
        provenance=Provenance.parse(attributes.get(RECORD)),
        notes=(*side_view_notes(names, axes), *_missing_chunks(path, array)),
    )


def _ome(path: Path, group: zarr.Group, parents: Parents) -> Image:
    ome = ome_part(group.attrs)
    pyramid, *other_pyramids = ome["multiscales"]
    arrays = [group[level["path"]] for level in pyramid["datasets"]]
    data, *levels = (_array(path, array) for array in arrays)
    entries = geometry.axes_of(pyramid, arrays[0])
    letters = [_TYPES.get(entry.get("type", ""), entry["name"]) for entry in entries]
    axes = axes_from_names(letters, data.shape, rgb=False)
    fields, omitted = geometry.placement(pyramid, entries)
    unread = [f"its {kind} transform" for kind in omitted]
    if any("scene" in ome_part(attributes) for attributes in parents.values()):
        unread.append("its place in the scene")
    if other_pyramids:
        unread.append("its multiscales after the first")
    notes = [*side_view_notes(letters, axes), *_missing_chunks(path, arrays[0])]
    if unread:
        notes.append(f"Not read, and so not in a result: {listed(unread)}.")
    channels = ome.get("omero", {}).get("channels", ())
    labels = tuple(str(channel.get("label", "")) for channel in channels)
    return Image(
        data,
        axes,
        group.path,
        **fields,
        channel_names=labels if any(labels) else None,
        channel_colours=colours.complete(colours.from_text(c.get("color")) for c in channels),
        levels=tuple(levels),
        origin=_origin(path, group, data.shape, parents, axes, [e["name"] for e in entries]),
        provenance=Provenance.parse(group.attrs.get(RECORD)),
        notes=tuple(notes),
    )
