"""Opening a batch's inputs, and setting aside those that fail."""

import os
import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.arrays.axes import checked_axes
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.batch.known import KnownPixels
from napari_gcbd.batch.options import BatchOptions, FileUpdate
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files import formats
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.limits import size_in_bytes
from napari_gcbd.files.numbered import is_collection
from napari_gcbd.files.paths import check_no_loop, folded, identity
from napari_gcbd.files.suffixes import stem_of
from napari_gcbd.model.matching import wording
from napari_gcbd.progress import Monitor, is_from_callback

_WORD = re.compile(r"[^_*?\[\]:/\\]+")  # of a path or a pattern


@dataclass(eq=False)
class Item:
    """One input, which gives one output."""

    source: Path
    parts: Sequence[Path] = ()  # with --stack, the folder, pattern or files that it is made of
    images: list[Image] = field(default_factory=list)
    planes: list[Planes] = field(default_factory=list)  # for each of the images
    output: Path = Path()
    outcomes: dict[str, int] = field(default_factory=dict)  # of its verdicts, by image
    map_files: set[Path] = field(default_factory=set)  # of --variance and --mask

    @property
    def files(self) -> set[Path]:
        """Every file that holds its pixels: several for a multi-file OME-TIFF."""
        own = {file for image in self.images if image.origin for file in image.origin.files}
        return own | self.map_files

    @property
    def outcome(self) -> Outcome | None:
        return max(map(Outcome, self.outcomes.values()), default=None)


def items_of(sources: Sequence[Path], options: BatchOptions) -> list[Item]:
    """With --stack, each folder or pattern is a stack, and the named files together are one."""
    sources = list({identity(source): source for source in sources}.values())
    if not options.stack:
        return [Item(source) for source in sources]
    stacks = [[s] for s in sources if is_collection(s)]
    if files := [s for s in sources if not is_collection(s)]:
        stacks.append(files)
    return [Item(parts[0], parts) for parts in stacks]


class Batch:
    """`items` holds the inputs that are still sound, and `failed` the paths of the others."""

    def __init__(self, sources: Sequence[Path], options: BatchOptions) -> None:
        self.options, self.failed = options, list[Path]()
        self.items = items_of(sources, options)
        self._monitor = Monitor("files", options.progress, options.stop, total=len(self.items))
        self._sets: dict[object, Item] = {}  # the multi-file set that a file belongs to
        self._known = KnownPixels(options)
        self.each(self._open)
        self._drop_members()
        self._name_stacks_apart()
        self.each(self._apply_axes)
        self._say_notes()

    def each(self, work: Callable[[Item], object]) -> None:
        for item in list(self.items):
            try:
                if item in self.items:
                    work(item)
            except GCBDError as error:
                self.fail(item, error)
            except Exception as error:  # whatever one file does to a library, the others go on
                if isinstance(error, Cancelled) or is_from_callback(error):
                    raise
                self.fail(item, _unexpected(error))

    def fail(self, item: Item, error: GCBDError) -> None:
        if item in self.items:
            self.items.remove(item)
            self.failed.append(item.source)
            self.options.say(f"Skipped {item.source.name}. {error}")
            self.options.on_file(FileUpdate(item.source, "failed", str(error)))

    def _open(self, item: Item) -> None:
        self._monitor.advance()
        check_no_loop(item.source)
        if identity(item.source) in self._sets:
            return
        choice: dict[str, Any] = {"dataset": self.options.dataset, "stack": self.options.stack}
        item.images = formats.read(item.parts or item.source, lazy=True, **choice)
        for image in item.images:
            _try_reading(image)
        if len(item.files) > 1 and not item.parts:
            self._sets |= {identity(file): item for file in item.files}

    def _drop_members(self) -> None:
        """A set is denoised once, however many of its files were named."""
        for owner in dict.fromkeys(self._sets.values()):
            self.options.say(f"{owner.source.name} stands for a set of {len(owner.files)} files.")
        for item in list(self.items):
            if (owner := self._sets.get(identity(item.source), item)) is not item:
                self.items.remove(item)
                sentence = f"It is denoised with {owner.source.name}."
                self.options.on_file(FileUpdate(item.source, "in a set", sentence))

    def _name_stacks_apart(self) -> None:
        """Those whose files have the same names are named by where they lie."""
        by_name = defaultdict(list)
        for item in self.items:
            if item.parts:
                by_name[folded(Path(item.images[0].name))].append(item)
        for alike in (alike for alike in by_name.values() if len(alike) > 1):
            paths = [Path(os.path.normpath(item.source.absolute())).parts for item in alike]
            levels = zip(*(path[:-1] for path in paths), strict=False)
            shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
            for item, (*folders, last) in zip(alike, paths, strict=True):
                words = _WORD.findall("_".join([*folders[shared:], stem_of(Path(last))]))
                item.images = [replace(item.images[0], name="_".join(words))]

    def _say_notes(self) -> None:
        """Each once. A note that all of a file's images carry is about the file."""
        about: dict[str, list[str]] = {}
        for item in self.items:
            for note in dict.fromkeys(note for image in item.images for note in image.notes):
                names = [image.name for image in item.images if note in image.notes]
                if len(names) == len(item.images) and not item.parts:
                    names = [item.source.name]
                about.setdefault(note, []).extend(names)
        for note, names in about.items():
            self.options.say(f"{wording.listed(names)}: {note}")

    def _apply_axes(self, item: Item) -> None:
        in_file = [image.axes for image in item.images]
        if self.options.axes is not None:
            item.images = [_with_axes(image, self.options.axes) for image in item.images]
        item.images, item.map_files = self._known.added_to(item.images, in_file), self._known.files
        item.planes = [Planes(image) for image in item.images]


def _unexpected(error: Exception) -> GCBDError:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return GCBDError(
        f"It met an unexpected {type(error).__name__} ({str(error)[:200]}) in "
        f"{Path(place.filename).name}, line {place.lineno}. Try another format for the input or "
        "the output, and please report this."
    )


def _try_reading(image: Image) -> None:
    """All of a small image, and the end of a large one, so that damage shows before training."""
    small = size_in_bytes(image.data) <= formats.IN_MEMORY_BYTES
    np.asarray(image.data[... if small else (-1,) * len(image.shape)])


def _with_axes(image: Image, axes: str) -> Image:
    """The file's spacing for an axis that is renamed described something else: depth, not time."""
    axes = checked_axes(axes, image.shape)
    renamed = [old not in (new, "Q") for old, new in zip(image.axes, axes, strict=True)]

    def kept(values: tuple | None, blank: object) -> tuple | None:
        if values is None:
            return None
        return tuple(blank if r else v for v, r in zip(values, renamed, strict=True))

    return replace(
        image,
        axes=axes,
        scale=kept(image.scale, 1.0),
        units=kept(image.units, NO_UNIT),
        translate=kept(image.translate, 0.0),
    )
