"""Outputs that appear whole or not at all."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.claims import scratch_folder, writing
from napari_gcbd.files.paths import check_no_loop, files_in, nearest_existing, place_of

_conditions: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("conditions", default=())


def check_free(path: Path, overwrite: bool) -> None:
    place = place_of(path)
    if os.path.lexists(place) and not overwrite:
        raise GCBDError(
            f"{path} exists. Choose another name, or ask to overwrite it (--overwrite in the "
            "shell, overwrite=True in Python)."
        )
    if place.exists() and not place.stat().st_mode & 0o222:  # renaming would not mind
        raise GCBDError(f"{path} is write-protected, and is left alone. Choose another name.")


def check_folder(path: Path) -> None:
    check_no_loop(path)
    folder = nearest_existing(path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise GCBDError(f"Cannot write in {folder}. Choose another folder.")
    for name in place_of(path).relative_to(folder).parts:
        try:
            (folder / name).lstat()  # each as if it lay there, since a missing folder would hide it
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise GCBDError(
                    f"Cannot write {path}: a name of {len(os.fsencode(name))} bytes is too long "
                    "for its disk. Choose a shorter one."
                ) from error


def check_writable(path: Path, overwrite: bool) -> None:
    """Refuse now what could not be written later."""
    with writing(path):
        check_folder(path)
        if place_of(path).is_dir():
            raise GCBDError(f"{path} is a folder. Give a file name.")
        check_free(path, overwrite)


@contextmanager
def only_if(condition: Callable[[], None]) -> Iterator[None]:
    """Within this block, an output of any format gets its name only if `condition` passes."""
    token = _conditions.set((*_conditions.get(), condition))
    try:
        yield
    finally:
        _conditions.reset(token)


def seal(finished: Path) -> None:
    """The last step before a file or folder is named: a power cut must not leave it hollow."""
    for file in files_in(finished) if finished.is_dir() else [finished]:
        with suppress(PermissionError), file.open("r+b") as opened:  # a copy may be read-only
            os.fsync(opened.fileno())
    for condition in _conditions.get():
        condition()


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch file of the same name, moved to `path` if the block ends without an error."""
    check_writable(path, overwrite)
    with writing(path), scratch_folder(path) as folder:
        yield folder / path.name
        seal(folder / path.name)
        check_writable(path, overwrite)
        (folder / path.name).replace(place_of(path))
