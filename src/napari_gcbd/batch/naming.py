"""The names of a batch's outputs."""

import os
from collections.abc import Sequence
from pathlib import Path

from napari_gcbd.batch.inputs import Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.formats import FITS_SUFFIXES, WRITE_SUFFIXES, suffix_of, usual_suffix
from napari_gcbd.files.paths import check_no_loop, folded, real

_CHOICES = ", ".join(WRITE_SUFFIXES)


def single_output(out: str, inputs: int, options: BatchOptions) -> Path | None:
    """`out`, if it names a file; None if it names a folder."""
    path = Path(out)
    check_no_loop(path)
    if options.suffix is not None and _dotted(options.suffix) not in WRITE_SUFFIXES:
        raise GCBDError(f"Cannot write {options.suffix} files. Choose one of {_CHOICES}.")
    if suffix_of(path) in WRITE_SUFFIXES:
        if inputs > 1 or options.suffix is not None:
            reason = f"there are {inputs} inputs" if inputs > 1 else "--suffix is for a folder"
            raise GCBDError(f"{out} names one file, but {reason}. Give a folder as the output.")
        return path
    if real(path).exists() and not real(path).is_dir():
        raise GCBDError(f"{out} is not a folder. Give one, or a name that ends in {_CHOICES}.")
    looks_like_a_file = suffix_of(path) or path.suffix[1:].isalpha()
    if looks_like_a_file and not real(path).is_dir() and not out.endswith(("/", os.sep)):
        raise GCBDError(
            f"Cannot write {path.suffix} files. End the name in {_CHOICES}; or, if it is a "
            f"folder, in {os.sep}."
        )
    return None


def output_name(item: Item, options: BatchOptions) -> str:
    """The input's name, with another suffix where its format could not hold the result."""
    source = item.source.absolute()
    if item.parts:  # a stack is named after its files
        usual = usual_suffix(min(item.files - item.map_files))
        source = Path(item.images[0].name + (".tif" if usual == ".png" else usual))
    suffix = suffix_of(source)
    stem = source.name[: -len(suffix)]
    if options.suffix is not None:
        return stem + _dotted(options.suffix)
    if suffix == ".png" and not options.keep_dtype:
        return f"{stem}.tif"
    return source.name if usual_suffix(source) == suffix else stem + usual_suffix(source)


def check_distinct(items: Sequence[Item]) -> None:
    """Names that differ only in case are one file on Windows and macOS."""
    taken: dict[str, Item] = {}
    for item in items:
        if (first := taken.setdefault(folded(item.output), item)) is not item:
            raise GCBDError(
                f"{first.source} and {item.source} would both be written to {first.output}. "
                "Rename one, or denoise them into separate folders. Nothing was written."
            )


def loses_fits_header(item: Item) -> bool:
    from_fits = suffix_of(item.source) in FITS_SUFFIXES
    return from_fits and suffix_of(item.output) not in FITS_SUFFIXES


def _dotted(suffix: str) -> str:
    return "." + suffix.lower().lstrip(".")
