"""Reading JPEG, through Pillow, which refuses a file that was cut short."""

from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import Base

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import LazyArray, decoded_whole

_SAMPLES = {"L": (), "RGB": (3,)}


def read(path: Path) -> list[Image]:
    with PIL.Image.open(path, formats=["JPEG"]) as file:
        if file.mode not in _SAMPLES:
            raise GCBDError(f"{path} holds {file.mode} inks. Convert it to RGB or grey.")
        shape = (file.height, file.width, *_SAMPLES[file.mode])
        turned = file.getexif().get(Base.Orientation, 1) > 1
    notes = ["JPEG compression has changed its noise. Use the raw file, if you have it."]
    if turned:
        notes.append("It is tagged to be shown turned or mirrored. The result is as it is stored.")
    data = LazyArray(path, shape, np.uint8, decoded_whole(path, _decode))
    return [Image(data, "YXS"[: data.ndim], notes=tuple(notes))]


def _decode(path: Path) -> NDArray:
    with PIL.Image.open(path, formats=["JPEG"]) as file:
        return np.asarray(file)
