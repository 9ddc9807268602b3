"""Room for a result: in memory where it fits, else in a scratch file."""

import math
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import platformdirs
import psutil
from numpy.typing import NDArray
from rich.filesize import decimal

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.limits import reserve

SHARE_OF_FREE_MEMORY = 0.4


def scratch_folder() -> Path:
    """Not the system's temporary folder, which is often memory itself."""
    return Path(os.environ.get("GCBD_SCRATCH") or platformdirs.user_cache_dir("napari-gcbd"))


def folder_for(size: int) -> Path | None:
    """Where `size` bytes should go: None for memory. It is an error if they fit nowhere."""
    if size <= SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available:
        return None
    folder = scratch_folder()
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise GCBDError(
            f"The result needs {decimal(size)}, too much for memory, and {folder} has "
            f"{decimal(free)} free. Set GCBD_SCRATCH to a folder on a larger disk and start "
            "napari again, or use `gcbd denoise` in a shell."
        )
    return folder


def allocate(shape: tuple[int, ...], dtype: np.dtype, folder: Path | None) -> NDArray:
    """An empty array. A scratch file goes when its array does, even after a crash."""
    if folder is None:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        # A map whose disk fills up later kills the process.
        reserve(file, 0, math.prod(shape) * dtype.itemsize)
        return np.memmap(file, dtype, "w+", shape=shape)
