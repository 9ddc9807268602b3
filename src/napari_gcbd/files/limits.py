"""What a header may claim, and what a disk can hold."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.arrays.planes import MAX_PIXELS
from napari_gcbd.errors import GCBDError

MAX_PIECE_BYTES = 2**31  # of one compressed strip, tile, chunk or PNG, which is decoded whole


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
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if needed > (free := shutil.disk_usage(folder).free):
        raise GCBDError(
            f"{path} needs {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB free. "
            "Make room, or write to another disk."
        )
