"""What a header may claim, and what a disk can hold."""

import errno
import math
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from rich.filesize import decimal

from napari_gcbd.arrays.planes import MAX_PIXELS
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.paths import nearest_existing

# Of one compressed strip, tile, chunk or PNG, which is decoded whole in memory. A choice.
MAX_PIECE_BYTES = 2**31


def size_in_bytes(data: Any) -> int:
    return math.prod(map(int, data.shape)) * np.dtype(data.dtype).itemsize


def check_shape(path: Path, shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > MAX_PIXELS or min(shape, default=0) < 0:
        raise GCBDError(
            f"The header of {path} claims shape {tuple(shape)}, past the limit of 2^42 pixels. "
            "The file is probably damaged: copy it again."
        )


def check_piece(path: Path, shape: Sequence[int], itemsize: int) -> None:
    if math.prod(map(int, shape)) * itemsize > MAX_PIECE_BYTES:
        raise GCBDError(
            f"The header of {path} claims a compressed piece of shape {tuple(shape)}, past the "
            "limit of 2 GiB. If the file is sound, save it in smaller tiles or uncompressed."
        )


def check_holds(path: Path, claimed: int, held: int) -> None:
    if claimed > held:
        raise GCBDError(
            f"The header of {path} claims {claimed:,} bytes, but the file holds {held:,}. "
            "It is cut short or damaged: copy it again."
        )


def check_space(path: Path, needed: int) -> None:
    """For one file."""
    check_free_space(path, needed)
    if sys.platform != "win32":
        import resource

        if 0 <= (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) < needed:
            raise GCBDError(
                f"{path} needs {decimal(needed)}, and files are limited to {decimal(limit)} here "
                "(ulimit -f). Raise that limit, or write .ome.zarr, which is many small files."
            )


def check_free_space(path: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(nearest_existing(path)).free):
        raise GCBDError(
            f"{path} needs {decimal(needed)}, and its disk has "
            f"{decimal(free)} free. Make room, or write to another disk."
        )


def reserve(file: IO[bytes], start: int, size: int) -> None:
    """Take disk space now, where the system can, so that nothing else takes it meanwhile."""
    if size and hasattr(os, "posix_fallocate"):
        try:
            os.posix_fallocate(file.fileno(), start, size)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # ZFS, some network drives
                raise
