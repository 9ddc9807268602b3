"""Reading NumPy's .npy files, which name no axes."""

from functools import partial
from pathlib import Path
from typing import Any

from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import guess_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import Box, LazyArray, RawArray


def read(path: Path, stem: str) -> list[Image]:
    mapped = open_memmap(path, mode="r")  # it never unpickles
    if mapped.ndim < 2 or not mapped.size or mapped.dtype.kind not in "buif":
        raise GCBDError(
            f"{path} holds no image: its array has shape {mapped.shape} and type {mapped.dtype}. "
            "Save real numbers along two or more axes."
        )
    if mapped.flags.c_contiguous:
        fetch: Any = RawArray(path, mapped.offset, mapped.shape, mapped.dtype).__getitem__
    else:
        fetch = partial(_transposed, RawArray(path, mapped.offset, mapped.T.shape, mapped.dtype))
    data = LazyArray(path, mapped.shape, mapped.dtype, fetch)
    return [Image(data, guess_axes(data.shape), stem, origin=Origin((path,), data.shape))]


def _transposed(stored: RawArray, box: Box) -> NDArray:
    return stored[box[::-1]].T
