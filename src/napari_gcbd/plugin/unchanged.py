"""Making sure that a result comes from a layer whose pixels stayed as they were."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files.stream import boxes, tile_shape
from napari_gcbd.files.watch import Watch
from napari_gcbd.plugin.sources import Source


@contextmanager
def unchanged(source: Source, stop: Callable[[], bool]) -> Iterator[None]:
    """An error at the end of the block, if the pixels have changed. It is for a worker's thread.

    napari has no event for an edit in place, so pixels in memory are compared by a checksum.
    """
    data = source.planes.data
    files = _files_behind(data, source)
    watch, checksum = Watch(files), None
    if not files and _is_in_memory(data):
        checksum = _checksum(data, source.axes, stop)
    yield
    watch.check()
    if checksum is not None and _checksum(data, source.axes, stop) != checksum:
        raise GCBDError(
            f"Layer {source.name!r} was changed while it was being read, so the result is "
            "dropped. Finish editing it, and start again."
        )


def _is_in_memory(data: Any) -> bool:
    store = getattr(data, "store", None)
    return isinstance(data, np.ndarray) or type(store).__name__ == "MemoryStore"


def _files_behind(data: Any, source: Source) -> list[Path]:
    """Those that the pixels are read from as they are needed."""
    if isinstance(data, np.ndarray):
        mapped = getattr(data, "filename", None)
        return [Path(mapped)] if mapped and not data.flags.writeable else []
    if hasattr(data, "store_path"):  # a Zarr array
        return [data.store.root / data.path] if hasattr(data.store, "root") else []
    if origin := source.metadata.get("origin"):
        return list(origin.files)
    return [Path(path)] if (path := source.metadata.get("source_path")) else []


def _checksum(data: Any, axes: str, stop: Callable[[], bool]) -> int:
    checksum = 0
    for box in boxes(data.shape, tile_shape(axes, data.shape)):
        if stop():
            raise Cancelled("Cancelled.")
        checksum = zlib.crc32(np.ascontiguousarray(data[box]).data, checksum)
    return checksum
