"""napari shows an array's last axes. Files that put others last are turned for it, and back."""

from collections.abc import Callable, Sequence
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
        if not hasattr(array, "transpose"):
            import dask.array as da

            chunks, empty = tile_shape(image.axes, array.shape), np.empty(0, array.dtype)
            array = da.from_array(array, chunks, name=False, fancy=False, meta=empty)
        return array.transpose(order)

    return rearranged(image, turned, lambda values: tuple(values[axis] for axis in order))


def rearranged(image: Image, pixels: Callable[[Any], Any], entries: Callable[[Any], Any]) -> Image:
    """One change of axes, made to each array, and to all that has an entry for each axis."""
    changes = dict.fromkeys(PIXEL_FIELDS, pixels)
    changes |= dict.fromkeys(("scale", "units", "translate"), entries)
    held = {name: value for name in changes if (value := getattr(image, name)) is not None}
    return replace(
        image,
        axes="".join(entries(image.axes)),
        levels=tuple(map(pixels, image.levels)),
        **{name: changes[name](value) for name, value in held.items()},
    )
