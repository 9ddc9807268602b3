"""The pages of a ScanImage recording, which may be split over files in the middle of a volume."""

import re
from dataclasses import dataclass
from pathlib import Path

from tifffile import TiffFile, TiffFrame, TiffPageSeries

from napari_gcbd.files.tiff import scanimage
from napari_gcbd.files.tiff.pages import Page

_NAME = re.compile(r"(.*\d_)(\d{3,})(\.\w+)")  # a stem, the recording's number, then the file's


@dataclass(frozen=True)
class _Part:
    pages: list[Page]
    start: int  # the number of its first page in the recording

    @classmethod
    def of(cls, series: TiffPageSeries, number: int) -> "_Part":
        key = series.keyframe
        return cls(
            _every_page(series), scanimage.frames_before(key, number) * scanimage.channels(key)
        )

    def precedes(self, other: "_Part") -> bool:
        return self.start + len(self.pages) == other.start


def pages_of(path: Path, series: TiffPageSeries) -> tuple[list[Page], tuple[str, ...]]:
    """From the start of a volume on, and notes. A file of whole volumes is read alone."""
    key, name = series.keyframe, _NAME.fullmatch(path.name)
    cycle = scanimage.cycle(key)
    if not scanimage.frames_per_file(key) % cycle:
        return _every_page(series), ()
    number = int(name[2]) if name else 1
    parts = [_Part.of(series, number)]
    while name and (earlier := _part(path, name, number - 1)) and earlier.precedes(parts[0]):
        parts, number = [earlier, *parts], number - 1
    while name and (later := _part(path, name, number + len(parts))) and parts[-1].precedes(later):
        parts.append(later)
    pages, notes = [page for part in parts for page in part.pages], []
    if len(parts) > 1:
        notes.append(f"It is one of the {len(parts)} files of a recording, which is read whole.")
    if skipped := -parts[0].start % (cycle * scanimage.channels(key)):
        notes.append(
            f"It begins inside a volume or slice, so its first {skipped} planes are left out. To "
            "read them, keep the recording's files in one folder, under their first names."
        )
    return pages[skipped:], tuple(notes)


def _part(path: Path, name: re.Match[str], number: int) -> _Part | None:
    other = path.with_name(f"{name[1]}{number:0{len(name[2])}}{name[3]}")
    if not other.is_file() or not other.stat().st_size:  # the last may have been opened in vain
        return None
    with TiffFile(other) as file:
        alike = file.series and file.series[0].kind == "scanimage"
        return _Part.of(file.series[0], number) if alike else None


def _every_page(series: TiffPageSeries) -> list[Page]:
    """In a classic file tifffile works out where evenly spaced pages lie, and stops one short."""
    pages: list[Page] = list(series)
    file, last = series.keyframe.parent, pages[-1]
    if file.is_bigtiff or len(pages) < 4 or pages[1].dataoffsets[0] < pages[1].offset:
        return pages
    stride = pages[2].dataoffsets[0] - pages[1].dataoffsets[0]
    even = last.dataoffsets[0] - pages[1].dataoffsets[0] == (len(pages) - 2) * stride
    if even and pages[1].offset + (len(pages) - 1) * stride < file.filehandle.size:
        offsets, sizes = tuple(at + stride for at in last.dataoffsets), last.databytecounts
        pages.append(
            TiffFrame(
                file, len(pages), keyframe=last.keyframe, dataoffsets=offsets, databytecounts=sizes
            )
        )
    return pages
