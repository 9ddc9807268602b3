"""napari shows an array's last axes. Files that put others last are turned for it, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_gcbd.arrays.tiles import tile_shape
from napari_gcbd.files.image import PIXEL_FIELDS, Image


def order_to_show(image: Image) -> tuple[int, ...]:
    """Y and X last, and then any colour samples."""
    return tuple(sorted(range(len(image.axes)), key=lambda axis: "YXS".find(image.axes[axis])))


def as_in_file(image: Image, shown: Sequence[int] | None) -> Image:
    """Undo that order, so that the file's header fits the image again."""
    if shown is None or len(shown) != len(image.axes):
        return image
    return transposed(image, np.argsort(shown).tolist())


def transposed(image: Image, order: Sequence[int]) -> Image:
    if list(order) == sorted(order):
        return image

    def turned(array: Any) -> Any:
        if array is None:
            return None
        if not hasattr(array, "transpose"):
            import dask.array as da

            chunks, empty = tile_shape(image.axes, array.shape), np.empty(0, array.dtype)
            array = da.from_array(array, chunks, name=False, fancy=False, meta=empty)
        return array.transpose(order)

    def permuted(values: Sequence | None) -> Any:
        return None if values is None else tuple(values[axis] for axis in order)

    return replace(
        image,
        axes="".join(permuted(image.axes)),
        levels=tuple(map(turned, image.levels)),
        **{name: turned(getattr(image, name)) for name in PIXEL_FIELDS},
        **{name: permuted(getattr(image, name)) for name in ("scale", "units", "translate")},
    )
