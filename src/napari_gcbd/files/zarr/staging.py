"""A Zarr output is built in NAME.partial, and takes its name only when it is whole."""

import json
import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files.atomic import check_folder, check_free, seal
from napari_gcbd.files.claims import claimed, scratch_folder, taken
from napari_gcbd.files.image import Image
from napari_gcbd.files.paths import check_not_a_source, files_in, is_litter, place_of
from napari_gcbd.files.watch import ZARR_METADATA, Changed
from napari_gcbd.files.zarr.contents import metadata_in, other_contents
from napari_gcbd.files.zarr.reader import ZarrOrigin

_TICKET, _STORE = "gcbd-ticket", "store"


def partial_folder(path: Path) -> Path:
    return place_of(path).with_name(f"{path.name}.partial")


def check_replaceable(path: Path, images: Sequence[Image], overwrite: bool) -> None:
    """Overwriting deletes a folder, so that must hold nothing but the like of these images."""
    place, partial = place_of(path), partial_folder(path)
    origins = [image.origin for image in images if image.origin]
    check_not_a_source(partial, [file for origin in origins for file in origin.files])
    check_folder(path)
    check_folder(partial)  # whose name is longer
    check_free(path, overwrite)
    if _is_foreign(place, ZARR_METADATA):
        raise GCBDError(f"{path} is not a Zarr store, and is left alone. Choose another name.")
    sources = [origin.folder for origin in origins if isinstance(origin, ZarrOrigin)]
    if place.is_dir() and (other := next(other_contents(place, len(images), sources), None)):
        raise GCBDError(
            f"{path} also holds {other.relative_to(place).as_posix()}, which overwriting would "
            "delete, so it is left alone. Choose another name, or delete the store yourself."
        )
    if partial.is_symlink() or _is_foreign(partial, (_TICKET,)):
        raise GCBDError(f"{partial} is in the way. Move it, or choose another name.")


def _is_foreign(folder: Path, marks: tuple[str, ...]) -> bool:
    if not folder.is_dir():
        return folder.exists()
    names = {entry.name for entry in folder.iterdir() if not is_litter(entry.name)}
    return bool(names) and names.isdisjoint(marks)


class Stage:
    """The store that is being built, with a journal of each image's tiles and their checksums.

    Nothing is forced to disk until the end, so after a power cut any file may be missing or
    hollow. A tile counts only if it reads back as the journal says.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, partial_folder(path)
        self.store, self._mark = self.folder / _STORE, self.folder / f"run-{uuid.uuid4().hex}"

    def begin(self, ticket: str) -> None:
        """Earlier work is kept if it has this ticket. With an empty one, nothing is."""
        note = self.folder / _TICKET
        if ticket and note.exists() and note.read_bytes() == ticket.encode():
            self._clear_debris()
        else:
            self.discard()
            self.folder.mkdir()
            note.write_bytes(ticket.encode())
        self._mark.touch()

    def _clear_debris(self) -> None:
        for mark in self.folder.glob("run-*"):
            mark.unlink()
        for file in files_in(self.store):
            hollow = file.name in ZARR_METADATA and metadata_in(file) is None
            if hollow or file.suffix == ".partial":  # zarr's name for a chunk under way
                file.unlink()

    @property
    def is_ours(self) -> bool:
        """Some cluster file systems lock only within a node. There the later run takes over."""
        return self._mark.exists()

    def check_ours(self) -> None:
        if not self.is_ours:
            raise taken(self.path)

    def _journal(self, image: int) -> Path:
        return self.folder / f"tiles-{image}"

    def verified(self, image: int, array: Any) -> int:
        """How many of the first tiles are in `array`, which may be None. The rest are forgotten."""
        count = length = 0
        with self._journal(image).open("a+b") as journal:
            journal.seek(0)
            for line in journal:
                if not _holds(array, line):
                    break
                count, length = count + 1, length + len(line)
            journal.truncate(length)
        return count

    def put(self, image: int, array: Any, box: Box, values: NDArray) -> None:
        values = np.ascontiguousarray(values, array.dtype)
        self.check_ours()
        array[box] = values
        with self._journal(image).open("ab") as journal:
            journal.write(_entry(box, values))

    def discard(self) -> None:
        """Moved away first, so that a kill leaves no half of it under its name."""
        if self.folder.exists():
            with scratch_folder(self.path) as trash:
                self.folder.rename(trash / "partial")

    def take_name(self) -> None:
        place, replaced = place_of(self.path), self.folder / "replaced"
        try:
            if os.path.lexists(place):
                place.rename(replaced)
            self.store.rename(place)
        except BaseException:
            if os.path.lexists(replaced) and not os.path.lexists(place):
                replaced.rename(place)
            raise


def _entry(box: Box, values: NDArray) -> bytes:
    spans = [[int(span.start), int(span.stop)] for span in box]
    return json.dumps([spans, zlib.crc32(values.data)]).encode() + b"\n"


def _holds(array: Any, entry: bytes) -> bool:
    with suppress(Exception):  # each codec has its own error for a damaged chunk
        box = tuple(slice(*span) for span in json.loads(entry)[0])
        return _entry(box, np.ascontiguousarray(array[box])) == entry
    return False


@contextmanager
def staged(path: Path, images: Sequence[Image], ticket: str, overwrite: bool) -> Iterator[Stage]:
    """A stage that becomes `path` if the block ends well. After a failure it is kept to resume."""
    with claimed(path):
        check_replaceable(path, images, overwrite)
        stage = Stage(path)
        stage.begin(ticket)
        try:
            yield stage
            seal(stage.store)
            stage.check_ours()
            check_replaceable(path, images, overwrite)
            stage.take_name()
        except BaseException as error:
            given_up = isinstance(error, Cancelled | KeyboardInterrupt | Changed)
            if stage.is_ours and (given_up or not ticket):
                stage.discard()
            raise
        stage.discard()
