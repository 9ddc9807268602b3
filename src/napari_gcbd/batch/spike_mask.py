"""`--spike-mask`: an input's hot pixels and cosmic rays, as a file that `--mask` can take."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_gcbd.arrays.spikes.masks import find_spikes
from napari_gcbd.batch.inputs import Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import formats
from napari_gcbd.files.image import Image
from napari_gcbd.files.paths import Sources, folded, real


def _as_image(image: Image, mask: np.ndarray) -> Image:
    """Without the source's header, which would call it science."""
    return replace(image, data=mask, origin=None, provenance=None, mosaic=None, levels=())


def check(path: Path, item: Item, protected: Sources, options: BatchOptions) -> None:
    protected.check(path)
    if folded(real(path)) == folded(real(item.output)):
        raise GCBDError(f"{path} is the result's name too. Give the mask its own.")
    outlines = [_as_image(i, np.broadcast_to(np.uint8(0), i.shape)) for i in item.images]
    formats.check(path, outlines, overwrite=options.overwrite)


def write(path: Path, item: Item, options: BatchOptions) -> None:
    masks = [find_spikes(planes).view(np.uint8) for planes in item.planes]
    formats.write(path, list(map(_as_image, item.images, masks)), overwrite=options.overwrite)
    options.say(f"Wrote {path} ({sum(map(np.count_nonzero, masks)):,} pixels).")
