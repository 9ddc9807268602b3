"""Telling whether two names mean one file, and whether a file is as it was."""

import errno
import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from napari_gcbd.errors import GCBDError


def real(path: Path) -> Path:
    """With links followed, and `..` worked out even after a folder that is yet to be made."""
    return Path(os.path.realpath(path))  # Path.resolve raises at a loop of links


def place_of(output: Path) -> Path:
    """The entry that an output takes. A link there is replaced, and what it leads to is not."""
    return real(output.parent) / output.name


def nearest_existing(output: Path) -> Path:
    """The output's folder, or the one in which that would be made."""
    return next(parent for parent in place_of(output).parents if os.path.lexists(parent))


def check_no_loop(path: Path) -> None:
    try:
        real(path).stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise GCBDError(
                f"{path} leads through symbolic links that form a loop. Mend or remove the link."
            ) from error


def identity(path: Path) -> tuple[int, int] | str:
    """The same for every spelling of an existing file's name, and for links to it."""
    path = real(path)
    try:
        status = path.stat()
    except OSError:
        return str(path)
    # Some network drives number no file, and those ignore case.
    return (status.st_dev, status.st_ino) if status.st_ino else folded(path)


def folded(path: Path) -> str:
    """The name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", str(path)).casefold()


class Sources:
    """Input files and folders, which no output may replace, lie in, or hold."""

    def __init__(self, paths: Iterable[Path]) -> None:
        paths = set(paths)
        self.files = {identity(path): path for path in paths}
        folders = {parent: path for path in paths for parent in _folders_above(path)}
        self.holding = {identity(folder): path for folder, path in folders.items()}

    def check(self, output: Path) -> None:
        clashes = [self.files.get(identity(place)) for place in (output, *_folders_above(output))]
        if source := next(filter(None, clashes), self.holding.get(identity(output))):
            raise GCBDError(
                f"Writing {output} would change the input {source}, and inputs are never "
                "replaced. Choose another name or folder."
            )


def _folders_above(path: Path) -> list[Path]:
    """A link lies in one folder, and may lead into another."""
    beside_link = [] if path.name in ("", "..") else place_of(path).parents
    return [*real(path).parents, *beside_link]


def check_not_a_source(output: Path, sources: Iterable[Path]) -> None:
    Sources(sources).check(output)


def files_in(folder: Path) -> Iterator[Path]:
    """At any depth, in a fixed order, without those that a file browser leaves behind."""
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names) if not is_litter(name))


def is_litter(name: str) -> bool:
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")


def stamp(paths: Iterable[Path]) -> str:
    """Changes when any of these files, or any file in these folders, is written again or goes."""
    digest = hashlib.sha256()
    for path in map(real, paths):
        for file in files_in(path) if path.is_dir() else [path]:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = file.stat()
                digest.update(ascii((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
