"""Taking the array and its axes out of a napari layer, a pyramid or an xarray.

They are known by their attributes, so that the core imports none of their libraries.
"""

from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.errors import GCBDError

MISREAD_SUFFIXES = (".fits", ".fit", ".fts", ".fz")  # FITS, which napari opens wrongly


def is_layer(image: Any) -> bool:
    return hasattr(image, "as_layer_data_tuple")


def is_xarray(image: Any) -> bool:
    return hasattr(image, "dims") and hasattr(image, "coords")


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and hasattr(array, "map_blocks")


def read_by_builtin_fits_reader(layer: Any) -> bool:
    """napari's own reader flips a FITS image, drops planes and ignores BZERO."""
    source = layer.source
    if source.parent is not None and source.parent() is not None:
        return read_by_builtin_fits_reader(source.parent())
    suffixes = Path(str(source.path).lower()).suffixes[-2:]
    return source.reader_plugin == "napari" and any(s in MISREAD_SUFFIXES for s in suffixes)


def _layer_axes(layer: Any, shape: tuple[int, ...]) -> str:
    # A reader's "axes" entry goes stale when the layer is split, stacked or projected.
    stored = layer.metadata.get("axes")
    if isinstance(stored, str) and len(stored) == len(shape):
        return axes_from_names(stored, shape, rgb=layer.rgb)
    return axes_from_names([*layer.axis_labels, *"S" * layer.rgb], shape, rgb=False)


def unwrap(image: Any) -> tuple[Any, str | None]:
    """The full-resolution array, and the axes that its container gives, if any."""
    if is_layer(image):
        if not hasattr(image, "rgb"):
            raise GCBDError(f"Layer {image.name!r} is not an image layer. Choose one that is.")
        if read_by_builtin_fits_reader(image):
            raise GCBDError(
                f"Layer {image.name!r} was opened by napari's built-in reader, which changes the "
                "values in FITS files. Open the file again with the GCBD reader "
                "(File > Open with Plugin)."
            )
        data, axes = unwrap(image.data)
        return data, axes or _layer_axes(image, data.shape)
    if hasattr(image, "shapes"):  # napari's pyramid, which numpy reads as its coarsest level
        return unwrap(image[0])
    if is_xarray(image):
        return image.data, axes_from_names(image.dims, image.shape) if image.ndim > 1 else None
    if isinstance(image, str | Path):
        raise GCBDError(f"{str(image)!r} is a file name. Read the file first, and pass its array.")
    return (image if hasattr(image, "shape") else np.asarray(image)), None


def rewrap(result: Any, image: Any) -> Any:
    """Give a result its source's mask and coordinates."""
    if is_xarray(image):
        return image.copy(data=result)
    if np.ma.isMaskedArray(image):
        return np.ma.masked_array(result, image.mask.copy())
    return result
