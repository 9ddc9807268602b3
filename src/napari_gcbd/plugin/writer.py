"""Saving layers with their axes, pixel size and header, and channels as one hyperstack."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files import colours, formats
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.paths import check_not_a_source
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
from napari_gcbd.plugin.reader import SHOWN_ORDER, LayerData
from napari_gcbd.plugin.sources import UNFINISHED, WRONG_FITS
from napari_gcbd.progress import Update

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

FILE_KINDS = "Images (*.tif *.tiff *.fits *.fit *.fts *.fits.gz *.zarr *.h5 *.hdf5 *.mrc)"


def write_layers(path: str, layers: Sequence[LayerData]) -> list[str]:
    """napari's Save. Its dialog has already asked about replacing a file."""
    formats.write(path, _images(Path(path), layers), overwrite=True)
    return [path]


def save(targets: Sequence[tuple[Sequence[Any], Path, bool]]) -> "Job":
    """The same in the background. Each target is some layers, a path, and leave to replace it."""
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
            watched = [replace(image, data=_Watched(image.data, job)) for image in images]
            formats.write(path, watched, overwrite=overwrite)

    return Job(work, lambda _: [path for path, _, _ in files], writes=True)


def by_file(layers: Sequence[Any]) -> list[list[Any]]:
    """Layers, by the file that their input came from. An image that had none stands alone."""
    files: dict[Any, list[Any]] = {}
    for number, image in enumerate(as_opened(layers)):
        origin = image[0].metadata.get("origin")
        files.setdefault(origin.files if origin else number, []).extend(image)
    return list(files.values())


def usual_suffix(metadata: dict[str, Any]) -> str:
    """A suffix of the source's own format, which is the one that keeps its header."""
    origin = metadata.get("origin")
    suffix = formats.usual_suffix(origin.files[0]) if origin else ".ome.tif"
    return ".ome.tif" if suffix == ".png" else suffix


def _images(path: Path, layers: Sequence[LayerData]) -> list[Image]:
    opened = [state["metadata"].get("source_path") for _, state, _ in layers]
    check_not_a_source(path, [Path(file) for file in opened if file])
    return [image_of(group) for group in grouped(layers, map(_place, layers))]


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
    if metadata.get(UNFINISHED):
        raise GCBDError(
            f"Layer {state['name']!r} is a trial or an unfinished result. Denoise the whole "
            "image, and save that."
        )
    if metadata.get(WRONG_FITS):
        raise GCBDError(
            f"Layer {state['name']!r} comes from napari's built-in reader, which changes the "
            "values in FITS files. Open the file again with the GCBD reader."
        )
    full, *levels = data if state["multiscale"] else [data]
    if full.dtype == bool:  # which no format here holds
        full = np.asarray(full, np.uint8)
    names = metadata.get("axes")
    if not isinstance(names, str) or len(names) != len(full.shape):
        names = [*state["axis_labels"], *"S" * colour]
    kept = ("channel_names", "channel_colours", "origin", "provenance", "mosaic")
    return Image(
        full,
        axes_from_names(names, full.shape, rgb=bool(colour)),
        state["name"],
        scale=(*state["scale"], *[1.0] * colour),
        units=_units([*map(str, state["units"]), *[NO_UNIT] * colour], metadata.get("units")),
        translate=(*state["translate"], *[0.0] * colour),
        levels=tuple(levels),
        **{name: metadata.get(name) for name in kept},
    )


def _units(shown: list[str], in_file: Any) -> tuple[str, ...]:
    """The layer's units, and the file's where napari could not show them."""
    if not isinstance(in_file, tuple) or len(in_file) != len(shown):
        return tuple(shown)
    return tuple(b if a == NO_UNIT else a for a, b in zip(shown, in_file, strict=True))


class _Watched:
    """An array that reports how much of it has been read, and refuses once cancelled."""

    def __init__(self, data: Any, job: "Job") -> None:
        self._data, self._job, self._read = data, job, 0
        self.shape, self.dtype, self.ndim, self.size = data.shape, data.dtype, data.ndim, data.size

    def __getitem__(self, key: Any) -> NDArray:
        if self._job.stopping():
            raise Cancelled("Cancelled.")
        part = np.asanyarray(self._data[key])
        self._read = min(self._read + part.size, self.size)
        self._job.report(Update("save", self._read, self.size))
        return part

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[...], dtype)
