"""Telling whether two names mean one file."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from napari_gcbd.errors import GCBDError


def identity(path: Path) -> tuple[int, int] | Path:
    """The same for every spelling of an existing file's name, and for links to it."""
    if path.exists() and (status := path.stat()).st_ino:
        return status.st_dev, status.st_ino
    return path.resolve()


def folded(path: Path) -> str:
    """The name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", str(path)).casefold()


class Sources:
    """Input files and folders, which no output may replace, lie in, or hold."""

    def __init__(self, paths: Iterable[Path]) -> None:
        paths = set(paths)
        self.own = {identity(path): path for path in paths}
        folders = {parent: path for path in paths for parent in path.resolve().parents}
        self.holding = {identity(folder): path for folder, path in folders.items()}

    def check(self, output: Path) -> None:
        clashes = [self.own.get(identity(place)) for place in (output, *output.resolve().parents)]
        if source := next(filter(None, clashes), self.holding.get(identity(output))):
            raise GCBDError(
                f"Writing {output} would change the input {source}, and inputs are never "
                "replaced. Choose another name or folder."
            )


def check_not_a_source(output: Path, sources: Iterable[Path]) -> None:
    Sources(sources).check(output)


def stamp(paths: Iterable[Path]) -> str:
    """Changes when any of these files, or any file in these folders, is written again."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            status = file.stat()
            digest.update(ascii((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
