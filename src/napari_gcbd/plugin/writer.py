"""Saving layers with their axes, pixel size and header."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files import formats
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.paths import check_not_a_source
from napari_gcbd.plugin.axis_order import as_in_file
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


def save(layer: Any, path: Path, overwrite: bool) -> "Job":
    """The same in the background, with progress and Cancel."""
    from napari_gcbd.plugin.jobs import Job

    (image,) = _images(path, [layer.as_layer_data_tuple()])

    def work(job: Job) -> None:
        job.report(Update("save"))
        formats.write(path, replace(image, data=_Watched(image.data, job)), overwrite=overwrite)

    return Job(work, lambda _: path, writes=True)


def usual_suffix(metadata: dict[str, Any]) -> str:
    """A suffix of the source's own format, which is the one that keeps its header."""
    origin = metadata.get("origin")
    suffix = formats.usual_suffix(origin.files[0]) if origin else ".ome.tif"
    return ".ome.tif" if suffix == ".png" else suffix


def _images(path: Path, layers: Sequence[LayerData]) -> list[Image]:
    opened = [state["metadata"].get("source_path") for _, state, _ in layers]
    check_not_a_source(path, [Path(file) for file in opened if file])
    return [_image(data, state) for data, state, _ in layers]


def _image(data: Any, state: dict[str, Any]) -> Image:
    metadata, colour = state["metadata"], int(state.get("rgb", False))
    if metadata.get(UNFINISHED):
        raise GCBDError(f"Layer {state['name']!r} is an unfinished result. Wait for it to finish.")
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
    kept = ("channel_names", "origin", "provenance", "mosaic")
    image = Image(
        full,
        axes_from_names(names, full.shape, rgb=bool(colour)),
        state["name"],
        scale=(*state["scale"], *[1.0] * colour),
        units=_units([*map(str, state["units"]), *[NO_UNIT] * colour], metadata.get("units")),
        translate=(*state["translate"], *[0.0] * colour),
        levels=tuple(levels),
        **{name: metadata.get(name) for name in kept},
    )
    return as_in_file(image, metadata.get(SHOWN_ORDER))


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
