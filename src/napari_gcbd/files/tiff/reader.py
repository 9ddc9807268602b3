"""Reading the TIFF family: plain, ImageJ, OME-TIFF and instruments' own kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffFile

from napari_gcbd.arrays.axes import axes_from_names, guess_axes, own_letters, side_view_notes
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin, Provenance
from napari_gcbd.files.lazy import LazyArray
from napari_gcbd.files.tiff import imagej, ome_xml
from napari_gcbd.files.tiff.pages import Page, PageGrid, file_of
from napari_gcbd.files.tiff.stacks import Stack, stack_of, stacks_of
from napari_gcbd.files.tiff.vendors import Acquisition, acquisition
from napari_gcbd.files.units import Step, calibration

_MICROMETERS = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000}
_COARSEST_MICROMETERS = 20  # a coarser resolution, such as 72 dpi, is a screen's or a printer's
# Choices: the shares of a palette's entries that make it grey, but for a caption's colours.
_MOSTLY_GREY, _MOSTLY_ON_THE_RAMP = 0.75, 0.9
_WITH_LOOKUP_TABLES = ("ome", "imagej", "lsm", "stk", "fluoview", "nih", "mmstack")


@dataclass(frozen=True)
class TiffOrigin(Origin):
    axes: str
    tags: dict[str, Any]  # as tifffile's writer names them
    imagej: dict[str, Any]
    ome: ome_xml.Source | None
    planar_rgb: bool  # its last unnamed axis was stored as colours


def ome_sources(images: Sequence[Image]) -> list[ome_xml.Source | None]:
    return [origin.ome if (origin := image.origin_as(TiffOrigin)) else None for image in images]


@dataclass(frozen=True)
class _Headers:
    """All that a file says of one stack."""

    instrument: Acquisition
    imagej: dict[str, Any]
    ome: ome_xml.Source | None
    shaped: dict[str, Any]  # the JSON of tifffile's writer, and of ours


def read(path: Path) -> list[Image]:
    with TiffFile(path) as file:
        stacks, notes = stacks_of(path, file)
        files, headers = _files(path, file, stacks), _headers(file, stacks)
        return [_image(files, stack, headers[id(stack.series)], notes) for stack in stacks]


def _files(path: Path, file: TiffFile, stacks: list[Stack]) -> tuple[Path, ...]:
    grids = [stack.pixels for stack in stacks if isinstance(stack.pixels, PageGrid)]
    pages = (page for grid in grids for page in grid.pages.flat if page.parent is not file)
    return (path, *dict.fromkeys(map(file_of, pages)))


def _headers(file: TiffFile, stacks: list[Stack]) -> dict[int, _Headers]:
    """By the id of each stack's series."""
    all_series = file.series
    kind, hyperstack = all_series[0].kind, file.imagej_metadata or {}
    ome: list[ome_xml.Source | None] = [None] * len(all_series)
    if file.ome_metadata and kind == "ome":
        ome = ome_xml.sources(file.ome_metadata, [series.name for series in all_series])
        hyperstack = {}
    shaped: Any = (kind == "shaped" and file.shaped_metadata) or [{}] * len(all_series)
    used = {id(stack.series) for stack in stacks}
    return {
        id(series): _Headers(
            Acquisition() if kind == "ome" else acquisition(series.keyframe),
            hyperstack,
            source,
            described,
        )
        for series, source, described in zip(all_series, ome, shaped, strict=False)
        if id(series) in used
    }


def _image(
    files: tuple[Path, ...], stack: Stack, headers: _Headers, file_notes: list[str]
) -> Image:
    path, series, page = files[0], stack.series, stack.series.keyframe
    if series.kind not in _WITH_LOOKUP_TABLES and not headers.imagej:
        _check_palette(path, page)
    names, hyperstack = _axis_names(stack, headers), headers.imagej
    axes = axes_from_names(names, stack.pixels.shape)
    notes = [*file_notes, *stack.notes, *side_view_notes(names, axes), *headers.instrument.notes]
    planar = (page.photometric, page.planarconfig) == (PHOTOMETRIC.RGB, PLANARCONFIG.SEPARATE)
    planar_rgb = planar and axes.endswith("QYX") and stack.pixels.shape[-3:] == page.shape
    if planar_rgb and "axes" not in headers.shaped:
        notes.append(
            f"It may hold colours or {page.samplesperpixel} frames, and is read as "
            f"frames. For colours, give the axes {axes[:-3]}SYX."
        )
    if line := imagej.straight_line(hyperstack, series.dtype):
        hyperstack = imagej.without_calibration(hyperstack)
    elif imagej.is_calibrated(hyperstack, series.dtype):
        notes.append(
            "Its ImageJ calibration is a curve, so the stored values are read. "
            "The curve passes only to a .tif of the same type (--keep-dtype)."
        )
    tags = {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        tags["photometric"] = page.photometric
    stacks = [stack]
    if stack.pixels.shape == series.shape:
        stacks += [stack_of(path, level) for level in series.levels[1:]]
    data, *levels = (_array(path, one, line or series.transform) for one in stacks)
    fields = calibration(own_letters(names, axes), _steps(stack, headers))
    fields["channel_names"] = _channel_names(headers, axes, data.shape)
    fields["channel_colours"] = _channel_colours(headers)
    fields |= {key: tuple(value) for key, value in headers.shaped.get("gcbd", {}).items()}
    return Image(
        data,
        axes,
        stack.label,
        **fields,
        levels=tuple(levels),
        origin=TiffOrigin(files, data.shape, axes, tags, hyperstack, headers.ome, planar_rgb),
        provenance=Provenance.parse(page.software),
        notes=tuple(notes),
    )


def _axis_names(stack: Stack, headers: _Headers) -> str:
    letters, shape, series = stack.axes, stack.pixels.shape, stack.series
    if series.kind == "shaped" and "axes" not in headers.shaped and letters[-1] != "S":
        return guess_axes(shape, rgb=False)  # tifffile stores three frames as planar RGB
    frame_time, _ = headers.instrument.steps.get("T", (None, None))
    if frame_time and "T" not in letters and series.kind != "scanimage":
        return letters.replace("I", "T", 1)
    return letters


def _steps(stack: Stack, headers: _Headers) -> dict[str, Step]:
    """An instrument's tags outrank TIFF's own, and a later program's description outranks both."""
    page = stack.series.keyframe
    steps = _from_resolution(page) | headers.instrument.steps
    if headers.ome is not None:
        return ome_xml.steps(headers.ome.pixels)
    if not headers.imagej or stack.series.kind == "mmstack":
        return steps
    described = imagej.steps(headers.imagej, page)
    return steps | described if "unit" in headers.imagej else described | steps


def _from_resolution(page: Page) -> dict[str, Step]:
    length = _MICROMETERS.get(page.resolutionunit)
    if not length or length > _COARSEST_MICROMETERS * min(page.resolution):
        return {}
    return {a: (length / pixels, "µm") for a, pixels in zip("XY", page.resolution, strict=True)}


def _channel_names(headers: _Headers, axes: str, shape: tuple[int, ...]) -> tuple[str, ...] | None:
    if headers.ome is not None:
        return ome_xml.channel_names(headers.ome.pixels)
    names = tuple(map(str, headers.instrument.channel_names))
    if "C" in axes and len(names) == shape[axes.index("C")]:
        return names
    return imagej.channel_names(headers.imagej, axes, shape)


def _channel_colours(headers: _Headers) -> tuple[str, ...] | None:
    if headers.ome is not None:
        return ome_xml.channel_colours(headers.ome.pixels)
    return imagej.channel_colours(headers.imagej) or headers.instrument.channel_colours


def _check_palette(path: Path, page: Page) -> None:
    """The values are intensities under a table that runs from dark to light or back, and under a
    grey one that lends a few entries to a caption's colours."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return
    table = page.colormap
    grey = (table == table[0]).all(axis=0)
    if grey.mean() > _MOSTLY_GREY:
        ramp = np.linspace(0, table.max(), table.shape[1])
        if (abs(table[0] - ramp)[grey] < 2 * ramp[1]).mean() > _MOSTLY_ON_THE_RAMP:
            return
    steps = np.diff(np.trim_zeros(table.sum(0, dtype=int), "b"))
    if (steps > 0).any() and (steps < 0).any():
        raise GCBDError(
            f"{path} holds indices into a colour palette, not intensities. Convert it to RGB "
            "or grey."
        )


def _array(path: Path, stack: Stack, convert: Callable[[NDArray], NDArray] | None) -> LazyArray:
    pixels, stored = stack.pixels, np.dtype(stack.series.keyframe.dtype)
    if convert is None:
        dtype = np.uint8 if stack.series.kind == "eer" and stored.kind == "b" else stored
        return LazyArray(path, pixels.shape, dtype, pixels.__getitem__)
    dtype = convert(np.zeros(1, stored)).dtype
    return LazyArray(path, pixels.shape, dtype, lambda box: convert(pixels[box]))
