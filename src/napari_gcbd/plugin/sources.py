"""Image layers as inputs: their axes, whether to trust them, and what a result inherits."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from napari.layers import Image

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.arrays.containers import MISREAD_SUFFIXES, read_by_builtin_fits_reader, unwrap
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.errors import GCBDError

# Keys of layer.metadata, which napari hands on to derived layers.
UNFINISHED, WRONG_FITS = "gcbd_unfinished", "gcbd_wrong_fits"
MAP, VERDICT, NEIGHBOURS = "gcbd_map", "gcbd_verdict", "gcbd_neighbours"
_GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_TIFF_SUFFIXES = (".tif", ".tiff", ".lsm", ".stk", ".btf", ".tf8")


@dataclass(frozen=True)
class Source:
    """A layer as it was when work began, so that the worker never touches the layer itself."""

    layer: Image
    name: str
    data: Any  # at full resolution
    axes: str
    geometry: dict[str, Any]
    metadata: dict[str, Any]
    levels: int

    @classmethod
    def of(cls, layer: Any, axes: str | None = None) -> "Source":
        layer = bare(layer)
        check_usable(layer)
        data = layer.data[0] if layer.multiscale else layer.data
        axes = Planes(data, assumed_axes(layer)[0] if axes is None else axes).axes
        if layer.rgb and axes[-1] != "S":
            raise GCBDError(f"Layer {layer.name!r} is shown in colour, so its axes must end in S.")
        state = layer.as_layer_data_tuple()[1]
        metadata = {**layer.metadata, "axes": axes}
        for key in (VERDICT, NEIGHBOURS):  # they are about that layer alone
            metadata.pop(key, None)
        if layer.source.path:
            metadata["source_path"] = layer.source.path
        levels = len(layer.data) if layer.multiscale else 1
        return cls(
            layer, layer.name, data, axes, {k: state[k] for k in _GEOMETRY}, metadata, levels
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
    return holds_wrong_fits(layer) or _tiff_header(layer)[2]


def assumed_axes(layer: Image) -> tuple[str, bool]:
    """The layer's axes, and whether they are a guess from its shape alone."""
    shape = tuple(layer.data.shape)
    stored = layer.metadata.get("axes")
    if isinstance(stored, str) and len(stored) == len(shape):
        return axes_from_names(stored, shape, rgb=layer.rgb), False
    labelled = axes_from_names([*layer.axis_labels, *"S" * layer.rgb], shape, rgb=False)
    if set(labelled) & set("TZC"):
        return labelled, False
    if named := _axes_in_file(layer, shape):
        return named, False
    guessed = unwrap(layer.data)[1] if hasattr(layer.data, "dims") else None
    return guessed or labelled, "Q" in (guessed or labelled)


def _axes_in_file(layer: Image, shape: tuple[int, ...]) -> str | None:
    letters, lengths, _ = _tiff_header(layer)
    for dropped in ("", "C"):  # other readers give each channel a layer
        kept = [(a, n) for a, n in zip(letters, lengths, strict=True) if a not in dropped]
        names = "".join(a for a, _ in kept)
        if tuple(n for _, n in kept) == shape and set(names) & set("TZC"):
            return axes_from_names(names, shape, rgb=layer.rgb)
    return None


def _tiff_header(layer: Image) -> tuple[str, tuple[int, ...], bool]:
    path = Path(layer.source.path or "")
    if path.suffix.lower() not in _TIFF_SUFFIXES or not path.is_file():
        return "", (), False
    return _read_tiff_header(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _read_tiff_header(path: Path, _changed: int) -> tuple[str, tuple[int, ...], bool]:
    """Axes, shape, and whether the file is of a kind that records its pixel size."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            if not (file.is_imagej or file.is_ome or file.is_shaped or file.is_lsm):
                return "", (), False  # it names no axes, and listing its pages is slow
            series = file.series[0]
            return series.axes, tuple(series.shape), file.is_imagej or file.is_ome
    except (OSError, ValueError, LookupError):
        return "", (), False
