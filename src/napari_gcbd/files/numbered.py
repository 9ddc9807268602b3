"""Numbered files, such as plane_1.png to plane_120.png, as one stack."""

import glob
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import NO_UNIT, Image, Origin
from napari_gcbd.files.lazy import LazyArray, by_plane
from napari_gcbd.files.numerals import NUMBER, read_numbers
from napari_gcbd.files.suffixes import stem_of, suffix_of


def is_collection(source: Path) -> bool:
    """Whether it is a folder of files or a pattern, and not one image."""
    if source.is_dir():
        return not suffix_of(source)
    return not source.exists() and glob.escape(str(source)) != str(source)


def _files_of(sources: Sequence[Path]) -> list[Path]:
    """The files that folders, patterns and names stand for, with 2 before 10."""
    files: set[Path] = set()
    for source in (source.absolute() for source in sources):
        files |= _members(source) if is_collection(source) else {source}
    if not files:
        raise GCBDError("A stack needs files. Give a folder, a pattern or a list of them.")
    names = read_numbers(list(map(str, files)))
    return sorted(files, key=lambda file: (names[str(file)].order, file))


def _name_of(files: Sequence[Path]) -> str:
    """What the names share before the number that counts them, or else their folder's name."""
    stems = [stem_of(file) for file in files]
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*stems, strict=False))
    prefix = "".join(letters[0] for letters in shared)
    return prefix.rstrip("0123456789").rstrip("_-. ") or files[0].parent.name


def stacked(sources: Sequence[Path], read: Callable[[Path], list[Image]]) -> Image:
    """The files' images along new unnamed axes: one, or one for each number of a full grid."""
    files = _files_of(sources)
    return in_order(files, read, *_arrangement(files))


def in_order(
    files: Sequence[Path],
    read: Callable[[Path], list[Image]],
    lengths: tuple[int, ...],
    notes: Sequence[str] = (),
) -> Image:
    """Their images along new axes of those lengths."""
    planes = [_only(files[0], read(files[0]))]
    first = planes[0]
    for file in files[1:]:
        planes.append(_only(file, read(file)))
        if _kind(planes[-1]) != _kind(first):
            raise GCBDError(
                f"{file} holds {_kind(planes[-1])}, and {files[0].name} holds {_kind(first)}. "
                "They are no stack: leave one of them out."
            )
    if len(files) == 1:
        return first

    def joined(arrays: list[Any]) -> LazyArray | None:
        if any(array is None for array in arrays):
            return None
        fetch = partial(by_plane, partial(_part, arrays, lengths), len(first.shape))
        return LazyArray(files[0], (*lengths, *first.shape), arrays[0].dtype, fetch)

    def extended(values: tuple | None, blank: object) -> tuple | None:
        return None if values is None else (blank,) * len(lengths) + values

    order = f"{len(files)} files, from {files[0].name} to {files[-1].name}, are one stack."
    return replace(
        first,
        data=joined([plane.data for plane in planes]),
        variance=joined([plane.variance for plane in planes]),
        bad=joined([plane.bad for plane in planes]),
        axes="Q" * len(lengths) + first.axes,
        name=_name_of(files),
        scale=extended(first.scale, 1.0),
        units=extended(first.units, NO_UNIT),
        translate=extended(first.translate, 0.0),
        levels=(),
        origin=Origin(tuple(files), (*lengths, *first.shape)),
        notes=(f"{order} Their headers do not pass to a result.", *notes, *first.notes),
    )


def _members(source: Path) -> set[Path]:
    if source.is_dir():
        found = [file for file in source.iterdir() if NUMBER.search(stem_of(file))]
    elif source.parent.is_dir():  # whose own name may hold brackets
        found = list(source.parent.glob(source.name))
    else:
        found = list(Path(source.anchor).glob(str(source.relative_to(source.anchor))))
    files = {file for file in found if suffix_of(file) and not file.name.startswith(".")}
    if not files:
        raise GCBDError(f"There are no numbered images in {source}. Check the name.")
    patterns = sorted({NUMBER.sub("*", stem_of(f)) + suffix_of(f) for f in files})
    if source.is_dir() and len(patterns) > 1:
        raise GCBDError(
            f"{source} holds several series of images, such as {patterns[0]} and {patterns[1]}. "
            "Choose one with a pattern."
        )
    return files


def _arrangement(files: Sequence[Path]) -> tuple[tuple[int, ...], list[str]]:
    """The lengths of the new axes, and notes on what the names leave in doubt."""
    names = read_numbers(list(map(str, files))).values()
    if len({name.texts for name in names}) > 1:
        return (len(files),), ["Their names differ in more than a number. Check the order."]
    rows = (chain.from_iterable(name.numbers) for name in names)
    columns = (sorted(set(column)) for column in zip(*rows, strict=True))
    counters = [numbers for numbers in columns if len(numbers) > 1]
    lengths = tuple(map(len, counters))
    if math.prod(lengths) != len(files):
        return (len(files),), ["Several numbers in their names vary. Check that none is a channel."]
    if len(counters) > 1:
        return lengths, [
            f"Each of the numbers in their names is an axis, {'×'.join(map(str, lengths))}. "
            "If one counts channels, give the axes."
        ]
    numbers = counters[0] if counters else []
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if len(set(steps)) > 1:
        return lengths, [f"The numbers skip after {numbers[steps.index(max(steps))]}."]
    return lengths, []


def _only(file: Path, images: list[Image]) -> Image:
    if len(images) > 1:
        raise GCBDError(f"{file} holds {len(images)} images, so it is no plane of a stack.")
    if images[0].origin and len(images[0].origin.files) > 1:
        raise GCBDError(f"{file} is one of a set that is read whole. Do not ask for a stack.")
    return images[0]


def _kind(image: Image) -> str:
    return f"{image.axes} of shape {image.shape} and type {image.data.dtype.name}"


def _part(arrays: list[Any], lengths: tuple[int, ...], place: tuple[int, ...], box: Any) -> Any:
    return arrays[np.ravel_multi_index(place, lengths)][box]
