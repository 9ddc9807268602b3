"""The one reading of a napari layer's axes, for the docks and for Python alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from napari_gcbd.arrays.axes import axes_from_names

_TIFF_SUFFIXES = (".tif", ".tiff", ".lsm", ".stk", ".btf", ".tf8")
_viewer: ContextVar[Any] = ContextVar("viewer", default=None)


class TiffHeader(NamedTuple):
    axes: str = ""
    shape: tuple[int, ...] = ()
    calibrated: bool = False  # it is of a kind that records its pixel size


def layer_axes(layer: Any) -> tuple[str, bool]:
    """The layer's axes, and whether some of them are a guess."""
    shape = tuple(layer.data.shape)
    # A reader's "axes" entry goes stale when the layer is split, stacked or projected.
    stored = layer.metadata.get("axes")
    if isinstance(stored, str) and len(stored) == len(shape):
        return axes_from_names(stored, shape, rgb=layer.rgb), False
    colour = ["S"] if layer.rgb else []
    shown = _displayed_pair(layer)
    axes = axes_from_names([*layer.axis_labels, *colour], shape, False, shown)
    if set(axes) & set("TZC"):
        return axes, False
    if in_file := _axes_in_file(layer, shape):
        return in_file, False
    array = layer.data[0] if layer.multiscale else layer.data
    if hasattr(array, "dims"):  # an xarray
        axes = axes_from_names(array.dims, shape, layer.rgb, shown)
    return axes, "Q" in axes


@contextmanager
def seen_in(viewer: Any) -> Iterator[None]:
    """Within this block, the axes on screen are this viewer's and not the current window's."""
    token = _viewer.set(viewer)
    try:
        yield
    finally:
        _viewer.reset(token)


def _displayed_pair(layer: Any) -> list[int]:
    """Of a layer in the viewer. napari is loaded already, since there is a layer."""
    from napari import current_viewer

    viewer = _viewer.get() or current_viewer()
    if viewer is None or not any(other.unique_id == layer.unique_id for other in viewer.layers):
        return []
    extra = viewer.dims.ndim - layer.ndim
    return [axis - extra for axis in viewer.dims.order if axis >= extra][-2:]


def _axes_in_file(layer: Any, shape: tuple[int, ...]) -> str | None:
    """napari's own reader drops a hyperstack's axes."""
    header = tiff_header(layer)
    for dropped in ("", "C"):  # other readers give each channel a layer
        kept = [(a, n) for a, n in zip(header.axes, header.shape, strict=True) if a not in dropped]
        names = "".join(a for a, _ in kept)
        if tuple(n for _, n in kept) == shape and set(names) & set("TZC"):
            return axes_from_names(names, shape, rgb=layer.rgb)
    return None


def tiff_header(layer: Any) -> TiffHeader:
    """Of the file that a layer was opened from; empty unless that is a TIFF that names its axes."""
    path = Path(layer.source.path or "")
    if path.suffix.lower() not in _TIFF_SUFFIXES or not path.is_file():
        return TiffHeader()
    return _read_tiff_header(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _read_tiff_header(path: Path, _changed: int) -> TiffHeader:
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            if not (file.is_imagej or file.is_ome or file.is_shaped or file.is_lsm):
                return TiffHeader()  # it names no axes, and listing its pages is slow
            series = file.series[0]
            return TiffHeader(series.axes, tuple(series.shape), file.is_imagej or file.is_ome)
    except (OSError, ValueError, LookupError):
        return TiffHeader()
