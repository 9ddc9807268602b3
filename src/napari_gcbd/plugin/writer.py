"""Saving layers with their axes, pixel size and header, and channels as one hyperstack."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files import colours, formats
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.paths import check_not_a_source
from napari_gcbd.files.suffixes import stem_of
from napari_gcbd.plugin.axis_order import as_in_file
from napari_gcbd.plugin.channels import (
    ACROSS,
    CHANNEL,
    Stacked,
    as_opened,
    grouped,
    inserted,
    place_of,
)
from napari_gcbd.plugin.reader import DESCRIBING, SHOWN_ORDER, LayerData
from napari_gcbd.plugin.sources import INPUT_TYPE, check_values
from napari_gcbd.progress import Update

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

FILE_KINDS = "Images (*.tif *.tiff *.fits *.fit *.fts *.fits.gz *.zarr *.h5 *.hdf5 *.mrc)"


def write_layers(path: str, layers: Sequence[LayerData]) -> list[str]:
    """napari's Save. Its dialog has already asked about replacing a file."""
    formats.write(path, [image for image, _ in _images(Path(path), layers)], overwrite=True)
    return [path]


def save(targets: Sequence[tuple[Sequence[Any], Path, bool]], rounded: bool = False) -> "Job":
    """The same in the background. Each target is some layers, a path, and leave to replace it.

    With `rounded`, results take the type of their inputs.
    """
    from napari_gcbd.plugin.jobs import Job

    files = [
        (path, _images(path, [layer.as_layer_data_tuple() for layer in layers]), overwrite)
        for layers, path, overwrite in targets
    ]
    if len({path for path, _, _ in files}) < len(files):
        raise GCBDError("Two results were given the same file name. Give each its own.")

    def work(job: Job) -> None:
        job.report(Update("save"))
        for path, images, overwrite in files:
            watched = [
                replace(image, data=_Watched(image.data, job, own_type if rounded else None))
                for image, own_type in images
            ]
            formats.write(path, watched, overwrite=overwrite)

    return Job(work, lambda _: [path for path, _, _ in files], writes=True)


def by_file(layers: Sequence[Any]) -> list[list[Any]]:
    """Layers, by the file that their input came from. An image that had none stands alone."""
    files: dict[Any, list[Any]] = {}
    for number, image in enumerate(as_opened(layers)):
        origin = image[0].metadata.get("origin")
        files.setdefault(origin.files if origin else number, []).extend(image)
    return list(files.values())


def source_file(metadata: dict[str, Any]) -> Path | None:
    """That a layer, or its input, was opened from."""
    if origin := metadata.get("origin"):
        return origin.files[0]
    return Path(path).absolute() if (path := metadata.get("source_path")) else None


def beside_source(layers: Sequence[Any]) -> Path:
    """In their input's folder, and taken by nothing there."""
    if (source := source_file(layers[0].metadata)) is None:
        raise GCBDError("This result's input came from no file. Press Save result….")
    stem, suffix = f"{stem_of(source)}_denoised", usual_suffix(layers[0].metadata)
    paths = (source.with_name(f"{stem}_{n}{suffix}" if n > 1 else stem + suffix) for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def usual_suffix(metadata: dict[str, Any]) -> str:
    """A suffix of the source's own format, which is the one that keeps its header."""
    origin = metadata.get("origin")
    suffix = formats.usual_suffix(origin.files[0]) if origin else ".ome.tif"
    return ".ome.tif" if suffix == ".png" else suffix


def _images(path: Path, layers: Sequence[LayerData]) -> list[tuple[Image, np.dtype | None]]:
    """Each with its input's type, if it is a result."""
    opened = [state["metadata"].get("source_path") for _, state, _ in layers]
    check_not_a_source(path, [Path(file) for file in opened if file])
    groups = grouped(layers, map(_place, layers))
    return [(image_of(group), group[0][1]["metadata"].get(INPUT_TYPE)) for group in groups]


def _place(layer: LayerData) -> tuple[Hashable, int]:
    """One file's channels have one record of how they were made."""
    data, state, kind = layer
    metadata = state["metadata"] if kind == "image" else {}  # labels inherit their image's
    return place_of(metadata, (data.shape, *state["scale"], metadata.get("provenance")))


def image_of(layers: Sequence[LayerData], **changes: Any) -> Image:
    """Of one layer, or of the layers of its channels. `changes` go by the axes as shown."""
    images, (_, first, kind) = [_image(data, state) for data, state, _ in layers], layers[0]
    image, metadata = images[0], first["metadata"]
    if CHANNEL in metadata and kind == "image":
        image = _joined(images, [state for _, state, _ in layers])
    return as_in_file(replace(image, **changes), metadata.get(SHOWN_ORDER))


def _joined(images: Sequence[Image], states: Sequence[dict[str, Any]]) -> Image:
    first, metadata = images[0], states[0]["metadata"]
    names = tuple(state["metadata"][CHANNEL].name for state in states)
    letter, channel = metadata.get(ACROSS, "C"), metadata[CHANNEL]
    if letter == "C":
        shown = tuple(colours.brightest(255 * state["colormap"]["colors"]) for state in states)
        first = replace(first, channel_names=names if any(names) else None, channel_colours=shown)
    if len(images) == 1:
        return first
    axis = min(channel.axis, len(first.axes) - 2)
    pyramids = zip(*((image.data, *image.levels) for image in images), strict=False)
    data, *levels = (Stacked(arrays, axis) for arrays in pyramids)
    return replace(
        first,
        data=data,
        levels=tuple(levels),
        name=channel.image,
        axes="".join(inserted(first.axes, axis, letter)),
        scale=inserted(first.scale or (), axis, 1.0),
        units=inserted(first.units or (), axis, NO_UNIT),
        translate=inserted(first.translate or (), axis, 0.0),
    )


def _image(data: Any, state: dict[str, Any]) -> Image:
    metadata, colour = state["metadata"], int(state.get("rgb", False))
    check_values(state["name"], metadata)
    full, *levels = data if state["multiscale"] else [data]
    if full.dtype == bool:  # which no format here holds
        full = np.asarray(full, np.uint8)
    names = metadata.get("axes")
    if not isinstance(names, str) or len(names) != len(full.shape):
        names = [*state["axis_labels"], *"S" * colour]
    return Image(
        full,
        axes_from_names(names, full.shape, rgb=bool(colour)),
        state["name"],
        scale=(*state["scale"], *[1.0] * colour),
        units=_units([*map(str, state["units"]), *[NO_UNIT] * colour], metadata.get("units")),
        translate=(*state["translate"], *[0.0] * colour),
        levels=tuple(levels),
        **{name: metadata[name] for name in DESCRIBING if name in metadata},
    )


def _units(shown: list[str], in_file: Any) -> tuple[str, ...]:
    """The layer's units, and the file's where napari could not show them."""
    if not isinstance(in_file, tuple) or len(in_file) != len(shown):
        return tuple(shown)
    return tuple(b if a == NO_UNIT else a for a, b in zip(shown, in_file, strict=True))


class _Watched:
    """An array that reports how much of it has been read, and refuses once cancelled."""

    def __init__(self, data: Any, job: "Job", dtype: np.dtype | None) -> None:
        self._data, self._job, self._read = data, job, 0
        self.shape, self.ndim, self.size = data.shape, data.ndim, data.size
        self.dtype = data.dtype if dtype is None else dtype

    def __getitem__(self, key: Any) -> NDArray:
        if self._job.stopping():
            raise Cancelled("Cancelled.")
        part = np.asanyarray(self._data[key])
        self._read = min(self._read + part.size, self.size)
        self._job.report(Update("save", self._read, self.size))
        if self.dtype == self._data.dtype:
            return part
        from napari_gcbd.model.tile import cast  # it imports torch

        # In float32, the largest 32-bit integer rounds up, and would wrap.
        return cast(part.astype(np.float64), self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[...], dtype)
