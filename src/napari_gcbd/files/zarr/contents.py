"""What a Zarr store on disk holds, told from its files alone."""

import filecmp
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from napari_gcbd.files.paths import files_in, is_litter
from napari_gcbd.files.watch import ZARR_METADATA
from napari_gcbd.files.zarr.attributes import ome_part

_CHUNK = re.compile(r"(c[./])?\d+([./]\d+)*")
_OME_XML = "OME/METADATA.ome.xml"


def count_chunks(array: Path) -> int:
    return sum(_is_chunk(file, array) for file in files_in(array))


def _is_chunk(file: Path, array: Path) -> bool:
    return bool(_CHUNK.fullmatch(file.relative_to(array).as_posix()))


def metadata_in(file: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _is_array(folder: Path) -> bool:
    kind = (metadata_in(folder / "zarr.json") or {}).get("node_type")
    return kind == "array" or (folder / ".zarray").exists()


def _ome(group: Path) -> dict[str, Any]:
    attributes = (metadata_in(group / "zarr.json") or {}).get("attributes")
    return ome_part(attributes or metadata_in(group / ".zattrs") or {})


def _entries(folder: Path) -> list[Path]:
    return sorted(
        entry
        for entry in folder.iterdir()
        if entry.name not in ZARR_METADATA and not is_litter(entry.name)
    )


def _images(folder: Path) -> Iterator[Path]:
    if "multiscales" in _ome(folder):
        yield folder
    elif not _is_array(folder):
        for entry in filter(Path.is_dir, _entries(folder)):
            yield from _images(entry)


def other_contents(store: Path, images: int, sources: Sequence[Path]) -> Iterator[Path]:
    """What would be lost, beyond their like, if so many images took the store's place.

    Labels are someone's work, unless they are a copy of those in one of the `sources`.
    """
    if _is_array(store):
        yield from _beside_chunks(store)
    elif "multiscales" in _ome(store):
        yield from _beside_levels(store, sources)
    elif {"plate", "bioformats2raw.layout"} & _ome(store).keys():
        held = list(_images(store))
        yield from held[images:]
        yield from _outside(store, {*held, store / _OME_XML})
        for image in held:
            yield from _beside_levels(image, sources)
    else:
        yield from _entries(store)


def _beside_chunks(array: Path) -> Iterator[Path]:
    for file in files_in(array):
        if not (_is_chunk(file, array) or (file.parent == array and file.name in ZARR_METADATA)):
            yield file


def _beside_levels(image: Path, sources: Sequence[Path]) -> Iterator[Path]:
    try:
        levels = {image / level["path"] for level in _ome(image)["multiscales"][0]["datasets"]}
    except (LookupError, TypeError):
        levels = set()
    copied = any(_is_copy(image / "labels", source / "labels") for source in sources)
    yield from _outside(image, levels | {image / "labels"} if copied else levels)
    for level in sorted(levels):
        yield from _beside_chunks(level)


def _outside(group: Path, known: set[Path]) -> Iterator[Path]:
    for entry in _entries(group):
        if entry in known:
            continue
        if entry.is_dir() and not _is_array(entry):
            yield from _outside(entry, known)
        else:
            yield entry


def _is_copy(folder: Path, original: Path) -> bool:
    pairs = ((file, original / file.relative_to(folder)) for file in files_in(folder))
    return all(twin.is_file() and filecmp.cmp(file, twin) for file, twin in pairs)
