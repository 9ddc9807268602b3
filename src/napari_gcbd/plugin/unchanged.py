"""Making sure that a result comes from a layer whose pixels stayed as they were."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.arrays.tiles import boxes
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files.watch import Watch
from napari_gcbd.plugin.channels import Stacked
from napari_gcbd.plugin.sources import Source

_PIECE_VALUES = 2**22


@contextmanager
def unchanged(source: Source, stop: Callable[[], bool]) -> Iterator[None]:
    """An error at the end of the block, if the pixels have changed. It is for a worker's thread.

    napari has no event for an edit in place, so pixels in memory are compared by a checksum.
    """
    planes = source.planes
    wholes = [planes.data, *(m.data for m in (planes.variance, planes.bad) if m is not None)]
    arrays = [a for whole in wholes for a in (whole.arrays if type(whole) is Stacked else [whole])]
    watch = Watch(file for array in arrays for file in _files_behind(array, source))
    in_memory = list(filter(_is_in_memory, arrays))
    before = [_checksum(array, stop) for array in in_memory]
    yield
    watch.check()
    if [_checksum(array, stop) for array in in_memory] != before:
        raise GCBDError(
            f"Layer {source.name!r}, or its variance or mask, was changed while it was being read, "
            "so the result is dropped. Finish editing it, and start again."
        )


def _is_in_memory(data: Any) -> bool:
    """A map that can be written to counts, since its file's date may lag."""
    if isinstance(data, np.ndarray):
        return data.flags.writeable or not getattr(data, "filename", None)
    return type(getattr(data, "store", None)).__name__ == "MemoryStore"


def _files_behind(data: Any, source: Source) -> list[Path]:
    """Those that the pixels are read from as they are needed."""
    if _is_in_memory(data):
        return []
    if isinstance(data, np.memmap):
        return [Path(str(data.filename))]
    if hasattr(data, "store_path"):  # a Zarr array
        return [data.store.root / data.path] if hasattr(data.store, "root") else []
    if origin := source.metadata.get("origin"):
        return list(origin.files)
    return [Path(path)] if (path := source.metadata.get("source_path")) else []


def _checksum(data: Any, stop: Callable[[], bool]) -> int:
    piece, room = list[int](), _PIECE_VALUES
    for length in reversed(data.shape):
        piece.insert(0, min(length, room))
        room //= piece[0]
    checksum = 0
    for box in boxes(data.shape, piece):
        if stop():
            raise Cancelled("Cancelled.")
        checksum = zlib.crc32(np.ascontiguousarray(data[box]).data, checksum)
    return checksum
