"""Image layers as inputs: their axes, whether to trust them, and what a result inherits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari.layers import Image

from napari_gcbd.arrays.containers import MISREAD_SUFFIXES, read_by_builtin_fits_reader
from napari_gcbd.arrays.layers import layer_axes, tiff_header
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.errors import GCBDError

# Keys of layer.metadata, which napari hands on to derived layers.
UNFINISHED, WRONG_FITS = "gcbd_unfinished", "gcbd_wrong_fits"
MAP, VERDICT, NEIGHBOURS = "gcbd_map", "gcbd_verdict", "gcbd_neighbours"
_GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(frozen=True)
class Source:
    """A layer as it was when work began, so that the worker never touches the layer itself."""

    layer: Image
    name: str
    data: Any  # at full resolution
    planes: Planes
    geometry: dict[str, Any]
    metadata: dict[str, Any]
    levels: int

    @property
    def axes(self) -> str:
        return self.planes.axes

    @classmethod
    def of(cls, layer: Any, axes: str | None = None, variance: Any = None) -> "Source":
        layer = bare(layer)
        check_usable(layer)
        data = layer.data[0] if layer.multiscale else layer.data
        if isinstance(variance := bare(variance), Image):
            check_usable(variance)
        if variance is layer:
            raise GCBDError(f"Layer {layer.name!r} cannot be its own variance. Choose another.")
        planes = Planes(layer, layer_axes(layer)[0] if axes is None else axes, variance=variance)
        axes = planes.axes
        if layer.rgb and axes[-1] != "S":
            raise GCBDError(f"Layer {layer.name!r} is shown in colour, so its axes must end in S.")
        state = layer.as_layer_data_tuple()[1]
        metadata = {**layer.metadata, "axes": axes}
        for key in (VERDICT, NEIGHBOURS, "variance"):  # they are about that layer alone
            metadata.pop(key, None)
        if layer.source.path:
            metadata["source_path"] = layer.source.path
        levels = len(layer.data) if layer.multiscale else 1
        return cls(
            layer, layer.name, data, planes, {k: state[k] for k in _GEOMETRY}, metadata, levels
        )


def bare(wrapped: Any) -> Any:
    """napari hands plugins proxies of its viewer and layers, which fail tests of identity."""
    return getattr(wrapped, "__wrapped__", wrapped)


def check_usable(layer: Any) -> None:
    if not isinstance(layer, Image):
        raise GCBDError("There is no image layer to work on. Open an image, and choose it.")
    if layer.metadata.get(UNFINISHED):
        raise GCBDError(f"Layer {layer.name!r} is an unfinished result. Choose a finished layer.")
    if holds_wrong_fits(layer):
        raise GCBDError(
            f"Layer {layer.name!r} comes from napari's built-in reader, which changes the values "
            "in FITS files. Open the file again with the GCBD reader."
        )


def holds_wrong_fits(layer: Any) -> bool:
    if layer.metadata.get(WRONG_FITS) or read_by_builtin_fits_reader(layer):
        return True
    folder = Path(layer.source.path or "")
    if layer.source.reader_plugin != "napari" or not folder.is_dir():
        return False
    return any(file.suffix.lower() in MISREAD_SUFFIXES for file in folder.iterdir())


def mark_wrong_fits(layers: Any) -> None:
    """Merging or converting layers forgets their reader, but keeps their metadata."""
    for layer in layers:
        if holds_wrong_fits(layer):
            layer.metadata[WRONG_FITS] = True


def better_reopened(layer: Image) -> bool:
    """Whether the built-in reader lost something of this layer's file that ours would keep."""
    path = Path(layer.source.path or "")
    if layer.source.reader_plugin != "napari" or not path.is_file():
        return False
    return holds_wrong_fits(layer) or tiff_header(layer).calibrated
