"""A Zarr output is built in NAME.partial, and takes its name only when it is whole."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files.atomic import check_free, check_writable

_MARKS = ("zarr.json", ".zgroup", ".zarray")
_TICKET, _STORE = "gcbd-ticket", "store"


def partial_folder(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Overwriting deletes a folder, so it must be a Zarr store and nothing else."""
    partial = partial_folder(path)
    check_free(path, overwrite)
    if _is_foreign(path, _MARKS):
        raise GCBDError(f"{path} is not a Zarr store, and is left alone. Choose another name.")
    if _is_foreign(partial, (_TICKET,)):
        raise GCBDError(f"{partial} is in the way. Move it, or choose another name.")
    check_writable(partial / _TICKET, overwrite=True)


def _is_foreign(folder: Path, marks: tuple[str, ...]) -> bool:
    if not folder.is_dir():
        return folder.exists()
    return any(folder.iterdir()) and not any((folder / mark).exists() for mark in marks)


class Stage:
    """The store that is being built, and how many tiles of each image are in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.store = folder, folder / _STORE

    def done(self, image: int) -> int:
        count = self.folder / f"done-{image}"
        return int(count.read_text() or 0) if count.exists() else 0

    def record(self, image: int, tiles: int) -> None:
        (self.folder / "next").write_text(str(tiles))
        (self.folder / "next").replace(self.folder / f"done-{image}")


@contextmanager
def staged(path: Path, ticket: str, overwrite: bool) -> Iterator[Stage]:
    """Earlier work is kept if it has this `ticket`. With an empty one, nothing can be resumed."""
    folder = partial_folder(path)
    note = folder / _TICKET
    if folder.exists() and not (ticket and note.exists() and note.read_text() == ticket):
        _discard(folder)
    if not folder.exists():
        folder.mkdir(parents=True)
        note.write_text(ticket)
    try:
        yield Stage(folder)
    except BaseException as error:
        if not ticket or isinstance(error, Cancelled | KeyboardInterrupt):
            _discard(folder)
        raise
    check_replaceable(path, overwrite)
    note.write_text("")  # from here on the counts describe no store
    if path.exists():
        path.rename(folder / "replaced")
    (folder / _STORE).rename(path)
    _discard(folder)


def _discard(folder: Path) -> None:
    """Moved away first: a half-deleted folder could keep its counts and lose its tiles."""
    trash = Path(tempfile.mkdtemp(prefix=".gcbd-", dir=folder.parent))
    folder.rename(trash / folder.name)
    shutil.rmtree(trash, ignore_errors=True)
