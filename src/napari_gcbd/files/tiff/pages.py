"""Reading a box of pixels from TIFF pages. Only the strips or tiles that it touches are decoded."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.lazy import RawArray
from napari_gcbd.files.limits import check_holds, check_piece

Page = Any  # tifffile's TiffPage or TiffFrame


@dataclass(frozen=True, eq=False)
class PageGrid:
    """An array whose leading axes run over pages. tifffile's own handles stay closed."""

    pages: NDArray  # of pages, and None for one that was never written
    within: tuple[int, ...]  # the lengths of the axes that lie within a page

    @classmethod
    def of(cls, pages: list[Page], shape: tuple[int, ...], page_size: int) -> "PageGrid":
        splits = [k for k in range(len(shape) - 1) if math.prod(shape[k:]) == page_size]
        if not splits or math.prod(shape[: splits[-1]]) != len(pages):
            raise ValueError(f"its {len(pages)} pages do not make up shape {shape}")
        grid = np.fromiter(pages, object, len(pages)).reshape(shape[: splits[-1]])
        return cls(grid, shape[splits[-1] :])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pages.shape + self.within

    def __getitem__(self, box: Box) -> NDArray:
        leading, window = box[: self.pages.ndim], box[self.pages.ndim :]
        pages = self.pages[leading] if leading else self.pages
        planes = [self._read(page, window) for page in pages.flat]
        return np.stack(planes).reshape(extent(box))

    def _read(self, page: Page, window: Box) -> NDArray:
        stored = page.keyframe.shaped  # separate samples, depth, rows, columns, interleaved samples
        if [n for n in stored if n > 1] != [n for n in self.within if n > 1]:
            return _window(page, tuple(slice(0, n) for n in stored)).reshape(self.within)[window]
        spans = (span for span, n in zip(window, self.within, strict=True) if n > 1)
        return _window(page, tuple(next(spans) if n > 1 else slice(0, 1) for n in stored))


def file_of(page: Page) -> Path:
    return Path(page.parent.filehandle.path)


def end_of(page: Page) -> int:
    """The offset that follows a page's last pixel."""
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)


def check_page(page: Page) -> None:
    """tifffile would give zeros for what a page lacks."""
    path, key = file_of(page), page.keyframe
    if not key.is_final:
        _ = key.decode  # tifffile builds this from tags, so while the file is still open
        check_piece(path, key.chunks, key.dtype.itemsize)
    end = page.dataoffsets[0] + key.nbytes if key.is_final else end_of(page)
    check_holds(path, end, page.parent.filehandle.size)
    if not key.is_final and len(page.dataoffsets) < math.prod(key.chunked):
        raise GCBDError(
            f"The header of {path} claims shape {key.shape}, but the file holds only part of "
            "that. It is damaged: copy it again."
        )


def _window(page: Page, box: Box) -> NDArray:
    key = page.keyframe
    if key.is_final and page.dataoffsets[0]:
        stored = key.dtype.newbyteorder(key.parent.byteorder)
        return RawArray(file_of(page), page.dataoffsets[0], key.shaped, stored)[box]
    values = np.full(extent(box), key.nodata, key.dtype)
    with file_of(page).open("rb") as file:
        for index in _segments(key, box):
            offset, size = page.dataoffsets[index], page.databytecounts[index]
            if offset and size:  # a sparse file leaves out its blank tiles
                file.seek(offset)
                segment, corner, _ = key.decode(
                    file.read(size), index, jpegtables=page.jpegtables, jpegheader=key.jpegheader
                )
                _paste(segment[np.newaxis], corner, values, box)
    return values


def _segments(key: Page, box: Box) -> list[int]:
    """The numbers of the strips or tiles that a box touches."""
    sides = (1, 1, key.rowsperstrip, key.imagewidth)
    if key.is_tiled:
        sides = (1, key.tiledepth, key.tilelength, key.tilewidth)
    counts = [-(-n // side) for n, side in zip(key.shaped[:4], sides, strict=True)]
    touched = [
        range(span.start // side, -(-span.stop // side))
        for span, side in zip(box[:4], sides, strict=True)
    ]
    return np.ravel_multi_index(tuple(zip(*product(*touched), strict=True)), counts).tolist()


def _paste(segment: NDArray, corner: tuple[int, ...], values: NDArray, box: Box) -> None:
    source, target = [], []
    for start, length, span in zip(corner, segment.shape, box, strict=True):
        low, high = max(start, span.start), min(start + length, span.stop)
        source.append(slice(low - start, high - start))
        target.append(slice(low - span.start, high - span.start))
    values[tuple(target)] = segment[tuple(source)]
