"""Reading plain TIFF, ImageJ hyperstacks and OME-TIFF, with tifffile's values."""

import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, RESUNIT, TIFF, TiffFile, TiffPageSeries

from napari_gcbd.arrays.axes import axes_from_names, guess_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import imagej, ome_xml
from napari_gcbd.files.image import Image, Origin, Provenance
from napari_gcbd.files.lazy import Box, LazyArray, RawArray, extent
from napari_gcbd.files.limits import check_holds, check_piece, check_shape
from napari_gcbd.files.units import calibration

SUFFIXES = tuple(f".{extension}" for extension in TIFF.FILE_EXTENSIONS)

_MICROMETERS = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}
_COARSEST_MICROMETERS = 20  # a coarser resolution, such as 72 dpi, is a screen's or a printer's


@dataclass(frozen=True)
class TiffOrigin(Origin):
    axes: str
    tags: dict[str, Any]  # as tifffile's writer names them
    imagej: dict[str, Any]
    ome: Element | None  # the Pixels element


def read(path: Path, stem: str) -> list[Image]:
    with TiffFile(path) as file:
        _check_page_chain(path, file)
        all_series, lock = file.series, Lock()
        pixels: list[Element | None] = [None] * len(all_series)
        if file.ome_metadata and all_series[0].kind == "ome":
            pixels = ome_xml.pixels_of(file.ome_metadata, [series.name for series in all_series])
        chosen = [i for i, s in enumerate(all_series) if i == 0 or not s.keyframe.is_reduced]
        files = tuple({f: None for i in chosen for f in _checked_files(path, all_series[i])})
        images = []
        for i in chosen:
            name = f"{stem} [{all_series[i].name or i}]" if len(chosen) > 1 else stem
            images.append(_image(files, name, all_series[i], pixels[i], _Fetcher(file, lock)))
        return images


@dataclass(frozen=True)
class _Fetcher:
    """Reads compressed or scattered pages. The file is open only meanwhile."""

    file: TiffFile
    lock: Any

    def __call__(self, series: TiffPageSeries, box: Box) -> NDArray:
        with self.lock:
            self.file.filehandle.open()
            try:
                return series.asarray() if extent(box) == series.shape else _window(series, box)
            finally:
                self.file.filehandle.close()


def _window(series: TiffPageSeries, box: Box) -> NDArray:
    import zarr

    with series.aszarr(multiscales=False) as store:
        return np.asarray(zarr.open_array(store, mode="r")[box])


def _image(
    files: tuple[Path, ...],
    name: str,
    series: TiffPageSeries,
    pixels: Element | None,
    fetcher: _Fetcher,
) -> Image:
    path, file, page = files[0], fetcher.file, series.keyframe
    if not file.is_imagej and pixels is None:
        _check_palette(path, page)
    shaped = _shaped_description(file, series)
    axes = axes_from_names(series.axes, series.shape)
    if series.kind == "shaped" and "axes" not in shaped and series.axes[-1] != "S":
        axes = guess_axes(series.shape, rgb=False)  # tifffile stores three frames as planar RGB
    hyperstack = (file.imagej_metadata or {}) if pixels is None else {}
    fields = _from_resolution(page, axes)
    if pixels is not None:
        fields = ome_xml.description(pixels, axes)
    elif hyperstack and ("unit" in hyperstack or not fields):
        fields = imagej.description(hyperstack, page.resolution, axes, series.shape)
    fields |= {key: tuple(value) for key, value in shaped.get("gcbd", {}).items()}
    tags = {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        tags["photometric"] = page.photometric
    data, *levels = (_array(path, level, fetcher) for level in series.levels)
    return Image(
        data,
        axes,
        name,
        **fields,
        levels=tuple(levels),
        origin=TiffOrigin(files, data.shape, axes, tags, hyperstack, pixels),
        provenance=Provenance.parse(page.software),
    )


def _shaped_description(file: TiffFile, series: TiffPageSeries) -> dict[str, Any]:
    if series.kind != "shaped" or not file.shaped_metadata:
        return {}
    return next(d for d, s in zip(file.shaped_metadata, file.series, strict=False) if s is series)


def _from_resolution(page: Any, axes: str) -> dict[str, Any]:
    length = _MICROMETERS.get(page.resolutionunit)
    if not length or length > _COARSEST_MICROMETERS * min(page.resolution):
        return {}
    sizes = zip("XY", page.resolution, strict=True)
    return calibration(axes, {letter: (length / pixels, "µm") for letter, pixels in sizes})


def _check_palette(path: Path, page: Any) -> None:
    """Under a lookup table that runs from dark to light, or back, the values are intensities."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        steps = np.diff(np.trim_zeros(page.colormap.sum(0, dtype=int), "b"))
        if (steps > 0).any() and (steps < 0).any():
            raise GCBDError(
                f"{path} holds indices into a colour palette, not intensities. Convert it to RGB "
                "or grey."
            )


def _is_raw(series: TiffPageSeries) -> bool:
    return series.dataoffset is not None and not series.is_multifile and not series.transform


def _array(path: Path, series: TiffPageSeries, fetcher: _Fetcher) -> LazyArray:
    if not _is_raw(series):
        return LazyArray(path, series.shape, series.dtype, partial(fetcher, series))
    stored = series.dtype.newbyteorder(fetcher.file.byteorder)
    raw = RawArray(path, series.dataoffset or 0, series.shape, stored)
    return LazyArray(path, series.shape, series.dtype, raw.__getitem__)


def _check_page_chain(path: Path, file: TiffFile) -> None:
    """tifffile reads the pages that are left of a file that was cut short, and only logs it."""
    handle, count = file.filehandle, len(file.pages)
    handle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))
    check_holds(path, following + 1, handle.size)
    if file.imagej_metadata and file.series[0].kind != "imagej":
        claimed = file.imagej_metadata.get("images", 1)
        if claimed > count and file.series[0].kind == "generic":
            check_holds(path, claimed * file.pages.first.nbytes, count * file.pages.first.nbytes)


def _checked_files(path: Path, series: TiffPageSeries) -> tuple[Path, ...]:
    """The files that hold a series. tifffile would give zeros for planes that are missing."""
    if len(series.shape) < 2 or 0 in series.shape:
        raise GCBDError(f"{path} holds no image: its shape is {series.shape}. Choose another file.")
    check_shape(path, series.shape)
    if _is_raw(series):
        check_holds(path, (series.dataoffset or 0) + series.nbytes, path.stat().st_size)
        return (path,)
    check_piece(path, series.keyframe.chunks, series.dtype.itemsize)
    files = {path: None}
    for page in series:
        if page is None:
            raise GCBDError(
                f"{path} lists planes that are missing. If it is one of a set of files, keep them "
                "all in one folder, under their first names."
            )
        holder = page.parent.filehandle
        if page.parent is not series.parent:
            files[Path(holder.path)] = None
        ends = (sum(span) for span in zip(page.dataoffsets, page.databytecounts, strict=False))
        check_holds(Path(holder.path), max(ends, default=0), holder.size)
        if len(page.dataoffsets) < np.prod(series.keyframe.chunked, dtype=float):
            raise GCBDError(
                f"The header of {path} claims shape {series.shape}, but the file holds only part "
                "of that. It is damaged: copy it again."
            )
    return tuple(files)
