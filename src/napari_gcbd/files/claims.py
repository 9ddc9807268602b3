"""One run at a time for each output."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.paths import folded, place_of

_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a sentence."""
    try:
        yield
    except OSError as error:
        raise GCBDError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other threads and processes from this output. The claim ends with its process."""
    lock_file = _hidden(path, "lock")
    if lock_file in _held.get():
        yield
        return
    with ExitStack() as undo:
        with writing(path):
            for folder in reversed([above for above in lock_file.parents if not above.exists()]):
                folder.mkdir(exist_ok=True)
                undo.callback(_remove_if_empty, folder)
            was_killed = lock_file.exists()
            _lock(path, lock_file, undo)
        if was_killed:
            for scratch in lock_file.parent.glob(_hidden(path, "*.scratch").name):
                shutil.rmtree(scratch, ignore_errors=True)
        undo.callback(_held.reset, _held.set(_held.get() | {lock_file}))
        yield


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside an output, for as long as the block lasts.

    It is not tempfile's: on Windows, what is made in those stays closed to other users.
    """
    folder = _hidden(path, f"{uuid.uuid4().hex[:8]}.scratch")
    with claimed(path):
        try:
            with writing(path):
                folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _hidden(path: Path, ending: str) -> Path:
    """Named by a hash, since the output's own name may be as long as a name can be."""
    key = hashlib.sha256(os.fsencode(folded(Path(path.name)))).hexdigest()[:12]
    return place_of(path).with_name(f".gcbd-{key}.{ending}")


def _lock(path: Path, lock_file: Path, undo: ExitStack) -> None:
    try:
        undo.enter_context(FileLock(lock_file, timeout=0))
    except Timeout:
        raise taken(path) from None
    except OSError as error:
        # A drive without locks is safe too, but there the loser finds out only later.
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP):
            raise
    undo.callback(_remove, lock_file)  # while it is locked, or it could be the next run's


def taken(path: Path) -> GCBDError:
    return GCBDError(f"Another run is writing {path}. Let it finish, or choose another name.")


def _remove(file: Path) -> None:
    with suppress(OSError):  # Windows refuses, and there the lock removes its own file
        file.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
