"""Pixel size, frame time and channel names, from the instruments' tags that tifffile decodes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tifffile import TIFF

from napari_gcbd.files import colours
from napari_gcbd.files.tiff import scanimage
from napari_gcbd.files.tiff.pages import Page
from napari_gcbd.files.units import Step, time_step

File = Any  # a TiffFile, whose metadata is never None once its flag has been checked
_MOST_PAGES = 16  # that are searched for tags, besides the last: each is parsed from the file


@dataclass(frozen=True)
class Acquisition:
    steps: dict[str, Step] = field(default_factory=dict)  # a size of zero says that none is known
    channel_names: Sequence[str] = ()
    notes: tuple[str, ...] = ()
    channel_colours: colours.Colours = None


def acquisition(own: Page) -> Acquisition:
    """Of the image that begins with this page."""
    for page in _describing(own):
        for flag, reader in _READERS.items():
            if getattr(page, f"is_{flag}"):
                try:
                    return reader(page)
                except (AttributeError, LookupError, TypeError, ValueError):
                    return Acquisition(notes=("Its instrument's tags give no pixel size.",))
    return Acquisition()


def _describing(own: Page) -> Iterator[Page]:
    """Some programs put a preview first, or write their tags with the last frame."""
    pages = own.parent.pages
    yield from (own, pages.first)
    for number in (*range(1, min(len(pages) - 1, _MOST_PAGES)), len(pages) - 1):
        page = pages.get(number).aspage()
        if (page.imagelength, page.imagewidth) == (own.imagelength, own.imagewidth):
            yield page


def _pixel(x: Any, y: Any, unit: str, factor: float = 1.0) -> dict[str, Step]:
    return {"X": (float(x) * factor, unit), "Y": (float(y) * factor, unit)}


def _micromanager(page: Page) -> Acquisition:
    file = page.parent
    summary, first = file.micromanager_metadata.get("Summary", {}), _plane_tags(file, 0)
    steps: dict[str, Step] = {"Z": (abs(float(summary.get("z-step_um", 0))), "µm")}
    if (size := first.get("PixelSizeUm", summary.get("PixelSize_um"))) is not None:
        steps |= _pixel(size, size, "µm")
    steps["T"] = ((float(summary.get("Interval_ms", 0)) or _elapsed_per_frame(file)) / 1e3, "s")
    packed = (number for number in summary.get("ChColors") or () if isinstance(number, int))
    shown = colours.complete(map(colours.from_number, packed))
    return Acquisition(steps, summary.get("ChNames", ()), channel_colours=shown)


def _plane_tags(file: File, page: int) -> dict[str, Any]:
    return file.pages.get(page).aspage().tags.valueof("MicroManagerMetadata") or {}


def _elapsed_per_frame(file: File) -> float:
    """In milliseconds, for a movie that was taken as fast as the camera could."""
    planes = file.micromanager_metadata.get("IndexMap", np.zeros((0, 5), int))
    planes = planes[planes[:, 4] > 0]  # rows of channel, slice, frame, position and offset
    planes = planes[planes[:, 4].argsort()][: len(file.pages) - 1]  # the last may be cut short
    alike = np.flatnonzero((planes[:, [0, 1, 3]] == planes[:1, [0, 1, 3]]).all(axis=1))
    if len(alike) < 2:
        return 0.0
    start, end = (float(_plane_tags(file, int(i)).get("ElapsedTime-ms", 0)) for i in alike[[0, -1]])
    return (end - start) / int(planes[alike[-1], 2] - planes[0, 2])


def _zeiss_lsm(page: Page) -> Acquisition:
    info = page.parent.lsm_metadata
    steps: dict[str, Step] = {a: (info[f"VoxelSize{a}"] * 1e6, "µm") for a in "XYZ"}
    intervals = np.diff(info.get("TimeStamps", ()))
    steps["T"], notes = time_step(intervals if intervals.size else [info["TimeIntervall"]], "s")
    channels = info.get("ChannelColors", {})
    shown = colours.complete(colours.from_rgb(rgba[:3]) for rgba in channels.get("Colors", ()))
    return Acquisition(steps, channels.get("ColorNames", ()), notes, shown)


def _zeiss_sem(page: Page) -> Acquisition:
    """Its pixel size is that of a screen 1024 wide, whatever the width of the stored image."""
    meters = page.tags.valueof("CZ_SEM")[""][3] * 1024 / page.imagewidth
    return Acquisition(_pixel(meters, meters, "nm", 1e9))


def _fei(page: Page) -> Acquisition:
    scan = (page.tags.valueof("FEI_SFEG", {}) | page.tags.valueof("FEI_HELIOS", {}))["Scan"]
    return Acquisition(_pixel(scan["PixelWidth"], scan["PixelHeight"], "nm", 1e9))


def _eer(page: Page) -> Acquisition:
    tags = page.eer_tags
    steps = _pixel(tags["sensorPixelSize.width"], tags["sensorPixelSize.height"], "nm", 1e9)
    return Acquisition(steps | {"T": (tags["exposureTime"] / (tags["numberOfFrames"] or 1), "s")})


def _tvips(page: Page) -> Acquisition:
    header = page.tags.valueof("TVIPS")
    return Acquisition(_pixel(header["PixelSizeX"], header["PixelSizeY"], "nm"))


def _metamorph_stack(page: Page) -> Acquisition:
    tags = page.parent.stk_metadata
    unit = tags.get("CalibrationUnits") if tags.get("SpatialCalibration") else None
    seconds = np.asarray(tags.get("TimeCreated", ())) / 1e3
    steps = {"T": time_step(np.diff(seconds), "s")[0]}
    if unit:
        steps |= _pixel(tags["XCalibration"], tags["YCalibration"], unit)
        steps["Z"] = (np.max(tags.get("ZDistance", 0)), unit)
    return Acquisition(steps)


def _metamorph_series(page: Page) -> Acquisition:
    plane = page.parent.metaseries_metadata["PlaneInfo"]
    if not plane.get("spatial-calibration-state"):
        return Acquisition()
    x, y, unit = (plane[f"spatial-calibration-{key}"] for key in ("x", "y", "units"))
    return Acquisition(_pixel(x, y, unit))


def _fluoview(page: Page) -> Acquisition:
    steps: dict[str, Step] = {}
    for name, _, _, step, unit in page.tags.valueof("MM_Header")["Dimensions"]:
        if (letter := TIFF.MM_DIMENSIONS.get(name.upper(), "Q")) in "XYZT":
            steps[letter] = (abs(step), unit)
    return Acquisition(steps)


def _olympus_sis(page: Page) -> Acquisition:
    parts = (page.tags.valueof(name) for name in ("OlympusINI", "OlympusSIS"))
    tags = {key: part[key] for part in parts if isinstance(part, dict) for key in part}
    steps: dict[str, Step] = {}
    if tags.get("pixelsizex", 1) != 1:  # one meter stands for no calibration
        steps = _pixel(tags["pixelsizex"], tags["pixelsizey"], "µm", 1e6)
    steps["T"], notes = time_step(np.diff(tags.get("Time", {}).get("TimePos", ())) / 1e3, "s")
    return Acquisition(steps, notes=notes)


def _nih_image(page: Page) -> Acquisition:
    header = page.tags.valueof("NIHImageHeader")
    steps: dict[str, Step] = {"T": (header["FrameInterval"], "s")}
    if header["XScale"] and header["XUnit"]:
        width = 1 / header["XScale"]
        steps |= _pixel(width, width * (header["PixelAspectRatio"] or 1), header["XUnit"])
    return Acquisition(steps)


def _pilatus(page: Page) -> Acquisition:
    tags = page.parent.pilatus_metadata
    x, y = tags["Pixel_size"]
    return Acquisition(_pixel(x, y, "µm", 1e6) | {"T": (tags.get("Exposure_period"), "s")})


def _andor(page: Page) -> Acquisition:
    return Acquisition({"T": (page.andor_tags.get("KineticCycleTime"), "s")})


def _slide(pattern: str, text: Any, micrometers: float = 1.0) -> Acquisition:
    """Square pixels, whose size stands in a scanner's description."""
    found = re.search(pattern + r"([\d.eE+-]+)", str(text), re.DOTALL)
    return Acquisition(_pixel(found[1], found[1], "µm", micrometers) if found else {})


# By tifffile's flag. Hamamatsu's, Leica's and Akoya's slides use TIFF's own resolution tags.
_READERS: dict[str, Callable[[Page], Acquisition]] = {
    "micromanager": _micromanager,
    "scanimage": lambda page: Acquisition(scanimage.steps(page)),
    "lsm": _zeiss_lsm,
    "sem": _zeiss_sem,
    "fei": _fei,
    "eer": _eer,
    "tvips": _tvips,
    "metaseries": _metamorph_series,  # these files carry the tag of the older stacks too
    "stk": _metamorph_stack,
    "fluoview": _fluoview,
    "sis": _olympus_sis,
    "nih": _nih_image,
    "pilatus": _pilatus,
    "andor": _andor,
    "svs": lambda page: _slide(r"\|MPP = ", page.parent.pages.first.description),
    "bif": lambda page: _slide('ScanRes="', page.parent.pages.first.tags.valueof("XMP")),
    "philips": lambda page: _slide(
        'DICOM_PIXEL_SPACING[^>]*>(?:&quot;|")', page.parent.philips_metadata, 1e3
    ),
}
