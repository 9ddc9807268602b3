"""Taking the array, and what is known of it, out of an `Image`, a layer, a pyramid or an xarray.

They are known by their attributes, so that the core imports none of their libraries.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.arrays.layers import layer_axes
from napari_gcbd.errors import GCBDError

MISREAD_SUFFIXES = (".fits", ".fit", ".fts", ".fz")  # FITS, which napari opens wrongly


class Known(NamedTuple):
    """What a container says of its pixels."""

    axes: str | None = None
    guessed: bool = True  # the axes, or some of them
    mosaic: str | bool | None = None
    variance: Any = None
    bad: Any = None
    difference: Any = None
    beam: Any = None
    spectral: bool | None = None


def is_file_image(image: Any) -> bool:
    return hasattr(image, "provenance") and hasattr(image, "mosaic")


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


def computed(part: Any) -> NDArray:
    """Part of any kind of array, in memory; masked if the array is."""
    if is_dask(part):
        part = part.compute()
    return part if np.ma.isMaskedArray(part) else np.asarray(part)


def unwrap(image: Any) -> Any:
    """The full-resolution array."""
    if is_file_image(image):
        return unwrap(image.data)
    if is_layer(image):
        if not hasattr(image, "rgb"):
            raise GCBDError(f"Layer {image.name!r} is not an image layer. Choose one that is.")
        if read_by_builtin_fits_reader(image):
            raise GCBDError(
                f"Layer {image.name!r} was opened by napari's built-in reader, which changes the "
                "values in FITS files. Open the file again with the GCBD reader "
                "(File > Open with Plugin)."
            )
        return unwrap(image.data)
    if hasattr(image, "shapes"):  # napari's pyramid, which numpy reads as its coarsest level
        return unwrap(image[0])
    if is_xarray(image):
        return image.data
    if isinstance(image, str | Path):
        raise GCBDError(f"{str(image)!r} is a file name. Read the file first, and pass its array.")
    return image if hasattr(image, "shape") else np.asarray(image)


def known_of(image: Any) -> Known:
    """For an image of two axes or more."""
    keys = Known._fields[2:]
    if is_file_image(image):
        return Known(image.axes, False, *(getattr(image, key) for key in keys))
    if is_layer(image):
        return Known(*layer_axes(image), *map(image.metadata.get, keys))
    if hasattr(image, "shapes"):
        return known_of(image[0])
    if is_xarray(image):
        return Known(axes_from_names(image.dims, image.shape), False)
    return Known()


def rewrap(result: Any, image: Any) -> Any:
    """Give a result its source's mask and coordinates."""
    if is_xarray(image):
        return image.copy(data=result)
    if np.ma.isMaskedArray(image):
        return np.ma.masked_array(result, image.mask.copy())
    return result
