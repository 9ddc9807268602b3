"""Reading NumPy's .npy files, which name no axes."""

from pathlib import Path

from numpy.lib.format import open_memmap

from napari_gcbd.arrays.axes import guess_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import LazyArray, RawArray


def read(path: Path) -> list[Image]:
    mapped = open_memmap(path, mode="r")  # it never unpickles
    if mapped.ndim < 2 or not mapped.size or mapped.dtype.kind not in "buif":
        raise GCBDError(
            f"{path} holds no image: its array has shape {mapped.shape} and type {mapped.dtype}. "
            "Save real numbers along two or more axes."
        )
    if mapped.flags.c_contiguous:
        data = RawArray(path, mapped.offset, mapped.shape, mapped.dtype).lazy()
    else:
        stored = RawArray(path, mapped.offset, mapped.T.shape, mapped.dtype)
        data = LazyArray(path, mapped.shape, mapped.dtype, lambda box: stored[box[::-1]].T)
    return [Image(data, guess_axes(data.shape), axes_named=False)]
