"""Reading JPEG, through Pillow, which refuses a file that was cut short."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import Base

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import Box, LazyArray
from napari_gcbd.files.paths import stamp

_SAMPLES = {"L": (), "RGB": (3,)}


def read(path: Path, stem: str) -> list[Image]:
    with PIL.Image.open(path, formats=["JPEG"]) as file:
        if file.mode not in _SAMPLES:
            raise GCBDError(f"{path} holds {file.mode} inks. Convert it to RGB or grey.")
        shape = (file.height, file.width, *_SAMPLES[file.mode])
        turned = file.getexif().get(Base.Orientation, 1) > 1
    notes = ["JPEG compression has changed its noise. Use the raw file, if you have it."]
    if turned:
        notes.append("It is tagged to be shown turned or mirrored. The result is as it is stored.")
    data = LazyArray(path, shape, np.uint8, partial(_fetch, path, stamp([path])))
    origin = Origin((path,), shape)
    return [Image(data, "YXS"[: data.ndim], stem, origin=origin, notes=tuple(notes))]


def _fetch(path: Path, version: str, box: Box) -> NDArray:
    return _decoded(path, version)[box].copy()


@lru_cache(maxsize=1)
def _decoded(path: Path, version: str) -> NDArray:
    """A JPEG has no tiles. The last one is kept, so that a batch holds one at a time."""
    with PIL.Image.open(path, formats=["JPEG"]) as file:
        return np.asarray(file)
