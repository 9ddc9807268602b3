"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_gcbd.errors import GCBDError


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise GCBDError(
            f"{path} exists. Choose another name, or ask to overwrite it (--overwrite in the "
            "shell, overwrite=True in Python)."
        )


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse now what could not be written later."""
    if path.is_dir():
        raise GCBDError(f"{path} is a folder. Give a file name.")
    check_free(path, overwrite)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise GCBDError(f"Cannot write in {folder}. Choose another folder.")


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch file of the same name, moved to `path` if the block ends without an error."""
    check_writable(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gcbd-", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        check_writable(path, overwrite)
        Path(scratch, path.name).replace(path)
