"""The stacks of a TIFF file: tifffile's series, joined, split or cut to what was acquired."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPageSeries

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_holds, check_shape
from napari_gcbd.files.tiff import ome_xml, recordings, scanimage
from napari_gcbd.files.tiff.pages import Page, PageGrid, check_page, end_of

_POSITION_AXES = {"mmstack": "R", "ndtiff": "R", "lsm": "MP"}
_SLIDES = ("svs", "qpi", "ndpi", "bif", "philips", "avs")
_BESIDE_A_SLIDE = ("Thumbnail", "Label", "Macro", "Map", "Overview", "Probability")
# These write as they acquire, so a run that is killed leaves a file that ends abruptly.
_STREAMED = ("mmstack", "scanimage")
_PADDING = 16  # bytes: what a writer may add to end on a round offset
_WHY_SHORT = "The acquisition stopped early, or the rest was not copied."


@dataclass(frozen=True, eq=False)
class Stack:
    series: TiffPageSeries  # the first of those that it was made from
    axes: str  # in tifffile's letters
    pixels: RawArray | PageGrid
    label: str = ""  # tells it from the file's other stacks
    notes: tuple[str, ...] = ()


def stacks_of(path: Path, file: TiffFile) -> tuple[list[Stack], list[str]]:
    """The stacks that hold whole frames, and notes on how they were read."""
    notes = _set_aside_stale_count(file) + _check_end(path, file)
    if not file.series:
        raise ValueError("it has no pages")
    if _written_frame_by_frame(file.series):
        stacks = [_joined(file.series)]
    else:
        stacks = [
            replace(stack_of(path, series), label=series.name or str(number))
            for number, series in enumerate(file.series)
            if number == 0 or not _is_preview(series)
        ]
    stacks = [part for stack in stacks for part in _by_position(stack)]
    kept = [whole for stack in stacks if (whole := _acquired(path, stack))]
    if not kept:
        raise _missing_planes(path)
    if lost := _lost(file, stacks, kept):
        notes = [f"It holds {lost}, and only those are read. {_WHY_SHORT}"]
    listed = ome_xml.image_count(file.ome_metadata or "") if file.series[0].kind == "ome" else 0
    if listed > len(file.series):  # tifffile leaves out an image that has no plane at all
        notes.append(f"It holds {len(kept)} of its {listed} images. {_WHY_SHORT}")
    for stack in kept:
        if isinstance(stack.pixels, PageGrid):
            for page in stack.pixels.pages.flat:
                check_page(page)
    return kept, notes


def stack_of(path: Path, series: TiffPageSeries) -> Stack:
    """A series, or a level of its pyramid, as it is stored."""
    axes, shape = series.axes, series.shape
    if len(shape) < 2 or 0 in shape:
        raise GCBDError(f"{path} holds no image: its shape is {shape}. Choose another file.")
    check_shape(path, shape)
    key = series.keyframe
    rearranged = series.kind in (*_POSITION_AXES, *_STREAMED)
    if series.dataoffset is not None and not series.is_multifile and not rearranged:
        stored = np.dtype(key.dtype).newbyteorder(key.parent.byteorder)
        return Stack(series, axes, RawArray(path, series.dataoffset, shape, stored).checked())
    pages, notes = list[Page](series), tuple[str, ...]()
    if series.kind == "scanimage":
        pages, notes = recordings.pages_of(path, series)
    if series.kind in _STREAMED:
        pages = [page if _is_written(page) else None for page in pages]
    if series.kind == "scanimage":
        lengths = scanimage.layout(key, len(pages))
        lengths = {letter: n for letter, n in lengths.items() if n > 1}
        axes, shape = "".join(lengths) + key.axes, (*lengths.values(), *key.shape)
        check_shape(path, shape)
        pages += [None] * (int(np.prod([*lengths.values()])) - len(pages))
    return Stack(series, axes, PageGrid.of(pages, shape, key.size), notes=notes)


def _is_preview(series: TiffPageSeries) -> bool:
    return series.keyframe.is_reduced or (series.kind in _SLIDES and series.name in _BESIDE_A_SLIDE)


def _is_written(page: Page) -> bool:
    return page is not None and 0 < end_of(page) <= page.parent.filehandle.size


def _set_aside_stale_count(file: TiffFile) -> list[str]:
    """A program that saves some pages of ImageJ's stack may copy the description of them all.

    A large stack also has fewer pages than images, but there the other pixels follow its one page.
    """
    described, count = file.imagej_metadata, len(file.pages)
    if not described or file.is_ome or file.is_micromanager:
        return []
    first, listed = file.pages.first, described.get("images", 1)
    if listed <= count * (first.samplesperpixel if described.get("channels") else 1):
        return []
    ends = [tag.valueoffset + tag.valuebytecount for tag in first.tags]
    end = max(end_of(first), (file.pages.next_page_offset or 0) + file.tiff.offsetsize, *ends)
    if count == 1 and file.filehandle.size > end + _PADDING:
        return []
    # tifffile then goes by the pages. It has cached the description, which gives the pixel size.
    file.is_imagej = False  # type: ignore[attr-defined]
    described.pop("Labels", None)
    return [f"Its ImageJ description lists {listed} images, but it holds {count}. Those are read."]


def _check_end(path: Path, file: TiffFile) -> list[str]:
    """tifffile reads the pages that are left of a file that was cut short, and only logs it."""
    handle, count = file.filehandle, len(file.pages)
    handle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))
    if following >= handle.size and file.series and file.series[0].kind in _STREAMED:
        return [f"It ends abruptly, and is read up to there. {_WHY_SHORT}"]
    check_holds(path, following + 1, handle.size)
    if file.is_imagej and file.imagej_metadata and file.series[0].kind == "generic":
        plane = file.pages.first.nbytes
        check_holds(path, file.imagej_metadata.get("images", 1) * plane, count * plane)
    return []


def _written_frame_by_frame(all_series: list[TiffPageSeries]) -> bool:
    """Each call of tifffile's writer begins a series. Ours are separate images on purpose."""
    if len(all_series) < 2:
        return False
    first = all_series[0]
    if first.kind != "shaped" or "napari-gcbd" in first.keyframe.software:
        return False
    alike = len({(s.shape, s.dtype, s.axes, s.name) for s in all_series}) == 1
    return alike and first.size == first.keyframe.size and not first.is_pyramidal


def _joined(frames: list[TiffPageSeries]) -> Stack:
    first, pages = frames[0], [frame.keyframe for frame in frames]
    grid = PageGrid.of(pages, (len(pages), *first.shape), first.size)
    return Stack(first, "I" + first.axes, grid)


def _by_position(stack: Stack) -> list[Stack]:
    """Stage positions are separate images. As an axis they would be taken for depth."""
    letters = [a for a in _POSITION_AXES.get(stack.series.kind, "") if a in stack.axes]
    if not letters or not isinstance(stack.pixels, PageGrid):
        return [stack]
    places = [stack.axes.index(letter) for letter in letters]
    pages = np.moveaxis(stack.pixels.pages, places, range(len(places)))
    pages = pages.reshape(-1, *pages.shape[len(places) :])
    axes = "".join(letter for letter in stack.axes if letter not in letters)
    return [
        Stack(stack.series, axes, replace(stack.pixels, pages=pages[i, ...]), f"position {i}")
        for i in range(len(pages))
    ]


def _written(grid: PageGrid) -> NDArray:
    return np.reshape([page is not None for page in grid.pages.flat], grid.pages.shape)


def _acquired(path: Path, stack: Stack) -> Stack | None:
    """The stack up to its last whole frame, or None if it has none. A gap is refused."""
    if not isinstance(stack.pixels, PageGrid):
        return stack
    grid = stack.pixels
    growing = [axis for axis in range(grid.pages.ndim) if stack.axes[axis] not in "CS"]
    while not (written := _written(grid)).all():
        ends = [(axis, _whole_before_the_end(written, axis)) for axis in growing]
        cuts = [(count, axis) for axis, count in ends if count is not None]
        if not cuts and (growing and written.any()):
            raise _missing_planes(path)
        if not cuts:
            return None
        count, axis = max(cuts, key=lambda cut: cut[0] / written.shape[cut[1]])
        # A first frame that is not whole may still hold whole slices.
        grid = replace(grid, pages=grid.pages.take(range(max(count, 1)), axis))
        growing.remove(axis)
    return replace(stack, pixels=grid)


def _whole_before_the_end(written: NDArray, axis: int) -> int | None:
    """How many frames along an axis are whole, if at most a part of one follows them."""
    frames = np.moveaxis(written, axis, 0).reshape(written.shape[axis], -1)
    count = int(frames.all(axis=1).argmin())
    return None if frames[count + 1 :].any() else count


def _lost(file: TiffFile, stored: list[Stack], kept: list[Stack]) -> str:
    """How many of the planned planes are read, in words, if that is not all."""
    planned, read = (
        sum(s.pixels.pages.size for s in stacks if isinstance(s.pixels, PageGrid))
        for stacks in (stored, kept)
    )
    if stored[0].series.kind == "mmstack":  # tifffile shortens its axes without a word
        summary = (file.micromanager_metadata or {})["Summary"]
        lengths = [int(summary.get(key, 1)) for key in ("Frames", "Slices", "Channels")]
        planned = max(planned, len(stored) * int(np.prod(lengths)))
    return f"whole frames for {read} of its {planned} planned planes" if read < planned else ""


def _missing_planes(path: Path) -> GCBDError:
    return GCBDError(
        f"{path} lists planes that are missing. If it is one of a set of files, keep them all in "
        "one folder, under their first names. If channels skip slices or frames, save each alone."
    )
