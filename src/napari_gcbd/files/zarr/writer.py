"""Writing OME-Zarr chunk by chunk. A result that was killed midway goes on where it stopped."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_gcbd.arrays.tiles import tile_shape
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import pyramid
from napari_gcbd.files.image import Image
from napari_gcbd.files.limits import check_free_space, size_in_bytes
from napari_gcbd.files.stream import Computed, fill, reordered, without_unnamed
from napari_gcbd.files.zarr.attributes import (
    Version,
    ZarrFormat,
    axis_name,
    multiscales,
    omero,
    versioned,
    zarr_format_of,
)
from napari_gcbd.files.zarr.layout import layout_of
from napari_gcbd.files.zarr.reader import RECORD, ZarrOrigin
from napari_gcbd.files.zarr.staging import Stage, check_replaceable, partial_folder, staged

_OME_KEYS = ("ome", "multiscales", "omero", RECORD)
_EVERY_CHUNK: Any = {"write_empty_chunks": True}  # or one of zeros looks like one that was lost


def check(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    check_replaceable(path, images, overwrite)
    if not partial_folder(path).exists():  # noisy pixels seldom compress to less than half
        check_free_space(path, sum(size_in_bytes(image.data) for image in images) // 2)
    if not _stays_bare(path, images):
        for image in images:
            _ome_order(without_unnamed(image, "OME-Zarr"))


def write(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    origin = images[0].origin_as(ZarrOrigin)
    version: Version = origin.version if origin else "0.5"
    zarr_format = zarr_format_of(version)
    with staged(path, images, _ticket(images), overwrite) as stage:
        if _stays_bare(path, images):
            return _write_bare(stage, images[0], zarr_format)
        images = [without_unnamed(image, "OME-Zarr") for image in images]
        layout = layout_of(images, version)
        for number, (image, place) in enumerate(zip(images, layout.places, strict=True)):
            _write_ome(stage, number, stage.store / place, image, version)
        for place, attributes in layout.groups.items():
            _make_group(stage.store / place, attributes, zarr_format)
        for place, content in layout.files.items():
            (stage.store / place).write_bytes(content)


def _stays_bare(path: Path, images: Sequence[Image]) -> bool:
    origin = images[0].origin_as(ZarrOrigin)
    asks_for_ome = path.stem.lower().endswith(".ome")
    return len(images) == 1 and origin is not None and origin.bare and not asks_for_ome


def _ticket(images: Sequence[Image]) -> str:
    tickets = [i.data.ticket() if isinstance(i.data, Computed) else "" for i in images]
    return "\n".join(tickets) if any(tickets) else ""


def _ome_order(image: Image) -> list[int]:
    """The format fixes the order TCZYX, and has one axis for channels or colours."""
    if image.length("C") > 1 and image.length("S") > 1:
        raise GCBDError("OME-Zarr cannot hold both channels and colours (C and S). Write a .tif.")
    letters = "TSZYX" if image.length("S") > 1 else "TCZYX"
    return [image.axes.index(letter) for letter in letters if letter in image.axes]


def _names(image: Image, order: Sequence[int], bare: bool) -> list[str | None]:
    """The source's own, where they still hold: the Y of a side view is its z."""
    origin = image.origin_as(ZarrOrigin)
    if origin and origin.names and (origin.axes, origin.bare) == (image.axes, bare):
        return [origin.names[axis] for axis in order]
    return [axis_name(image.axes[axis]) for axis in order]


def _create(
    folder: Path,
    axes: str,
    names: Sequence[str | None],
    shape: Sequence[int],
    dtype: Any,
    zarr_format: ZarrFormat,
) -> Any:
    options: dict[str, Any] = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
    if zarr_format == 3:
        options = {"dimension_names": names}
    return zarr.create_array(
        folder,
        shape=tuple(shape),
        dtype=np.dtype(dtype).newbyteorder("="),
        chunks=tile_shape(axes, shape),
        zarr_format=zarr_format,
        overwrite=True,
        config=_EVERY_CHUNK,
        **options,
    )


def _finest(
    stage: Stage,
    number: int,
    folder: Path,
    image: Image,
    order: list[int],
    names: Sequence[str | None],
    zarr_format: ZarrFormat,
) -> Any:
    """Write the full-resolution array, or the tiles that it lacks."""
    axes, shape = "".join(image.axes[i] for i in order), [image.shape[i] for i in order]
    array: Any = None
    with suppress(FileNotFoundError, ValueError):  # there is none to resume
        array = zarr.open_array(folder, mode="r+").with_config(_EVERY_CHUNK)
    if not (start := stage.verified(number, array)):
        array = _create(folder, axes, names, shape, image.data.dtype, zarr_format)
    if not isinstance(image.data, Computed):
        fill(array, image, order)
        return array
    for box, values in image.data.tiles(start):
        stage.put(number, array, *reordered(box, values, order))
    return array


def _other_attributes(image: Image) -> dict[str, Any]:
    """The source's attributes that are not OME's, and the provenance."""
    origin = image.origin_as(ZarrOrigin)
    kept = {k: v for k, v in (origin.attributes if origin else {}).items() if k not in _OME_KEYS}
    return kept | ({RECORD: str(image.provenance)} if image.provenance else {})


def _write_bare(stage: Stage, image: Image, zarr_format: ZarrFormat) -> None:
    order = list(range(len(image.axes)))
    array = _finest(
        stage, 0, stage.store, image, order, _names(image, order, bare=True), zarr_format
    )
    array.attrs.update(_other_attributes(image))


def _write_ome(stage: Stage, number: int, folder: Path, image: Image, version: Version) -> None:
    order, origin = _ome_order(image), image.origin_as(ZarrOrigin)
    names, zarr_format = _names(image, order, bare=False), zarr_format_of(version)
    axes = "".join(image.axes[axis] for axis in order)
    array = _finest(stage, number, folder / "0", image, order, names, zarr_format)
    factors = [np.ones(len(order))]
    for level, coarse in enumerate(image.levels, 1):
        shape, step = pyramid.plan_level(array.shape, [coarse.shape[axis] for axis in order])
        fine = array
        array = _create(folder / str(level), axes, names, shape, fine.dtype, zarr_format)
        pyramid.shrink(fine, array, axes, step)
        factors.append(factors[-1] * step)
    if origin and origin.version == version and (origin.folder / "labels").is_dir():
        shutil.copytree(origin.folder / "labels", folder / "labels", dirs_exist_ok=True)
    ome = multiscales(image, order, names, factors)
    ome |= omero(image, array, axes, origin.attributes if origin else {})
    _make_group(folder, _other_attributes(image) | versioned(ome, version), zarr_format)


def _make_group(folder: Path, attributes: dict[str, Any], zarr_format: ZarrFormat) -> None:
    """Last of all, so that no reader takes an unfinished store for an image."""
    zarr.open_group(folder, mode="a", zarr_format=zarr_format).attrs.update(attributes)
