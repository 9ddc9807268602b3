"""Noticing that an input has changed while it was being read."""

from collections.abc import Iterable
from pathlib import Path

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.paths import stamp

ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray", ".zattrs", ".zmetadata")


class Unreadable(GCBDError):
    """A file that its library cannot read. It may show only when the damaged pixels are reached."""

    path: Path


class Changed(Unreadable):
    """A file that is no longer the one that was opened."""


class Watch:
    """Files and folders, as they are now.

    A `quick` watch, which is cheap enough for every read, looks only at a Zarr store's metadata.
    """

    def __init__(self, paths: Iterable[Path], *, quick: bool = False) -> None:
        self._quick = quick
        self._stamps = {path.absolute(): self._stamp(path) for path in paths}

    def _stamp(self, path: Path) -> str:
        if self._quick and path.is_dir():
            return stamp(path / name for name in ZARR_METADATA)
        return stamp([path])

    def check(self) -> None:
        for path, earlier in self._stamps.items():
            if self._stamp(path) != earlier:
                error = Changed(
                    f"{path} has moved or changed since it was opened. Once nothing is writing "
                    "to it, open it and start again."
                )
                error.path = path
                raise error
