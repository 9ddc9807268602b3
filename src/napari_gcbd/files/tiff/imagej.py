"""ImageJ's description of a hyperstack, to and from an image's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import RESUNIT

from napari_gcbd.files import colours
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.tiff.pages import Page
from napari_gcbd.files.units import Step, ascii_symbol

_KEPT = ("Info", "mode", "loop", "fps", "xorigin", "yorigin", "zorigin", "ROI", "Overlays", "vunit")
_KEPT_WITH_THE_AXES = ("Labels", "LUTs", "Ranges", "min", "max", "spacing", "finterval")
_CURVE = ("cf", "c0", "c1", "c2", "c3", "c4", "zeroclip")  # from stored values to calibrated ones
_STRAIGHT_LINE, _NO_CURVE = 0, 20  # values of cf


def steps(metadata: dict[str, Any], page: Page) -> dict[str, Step]:
    found: dict[str, Step] = {}
    if "finterval" in metadata:
        found["T"] = (metadata["finterval"], metadata.get("tunit", "sec"))
    unit = metadata.get("unit", NO_UNIT)
    # Micro-Manager counts pixels per centimeter and says "um". ImageJ makes the same exception.
    length = 1e4 if unit == "um" and page.resolutionunit == RESUNIT.CENTIMETER else 1
    x, y = (length / pixels if pixels else None for pixels in page.resolution)
    return found | {
        "X": (x, unit),
        "Y": (y, metadata.get("yunit", unit)),
        "Z": (metadata.get("spacing", 1), metadata.get("zunit", unit)),
    }


def is_calibrated(metadata: dict[str, Any], stored: np.dtype) -> bool:
    """Whether ImageJ shows other values than those stored. It calibrates only 8 and 16 bits."""
    return metadata.get("cf", _NO_CURVE) != _NO_CURVE and stored in (np.uint8, np.uint16)


def straight_line(
    metadata: dict[str, Any], stored: np.dtype
) -> Callable[[NDArray], NDArray] | None:
    """What gives ImageJ's values from those stored, if its calibration is a straight line."""
    if not is_calibrated(metadata, stored) or metadata["cf"] != _STRAIGHT_LINE:
        return None
    offset, slope = float(metadata.get("c0", 0)), float(metadata.get("c1", 1))
    signed = (offset, slope, stored) == (-32768, 1, np.uint16)  # how it saves signed 16-bit
    return lambda values: (offset + slope * values).astype(np.int16 if signed else np.float32)


def without_calibration(metadata: dict[str, Any]) -> dict[str, Any]:
    """What still holds once the calibration is applied. Display ranges are in stored values."""
    stale = (*_CURVE, "Ranges", "min", "max")
    return {key: value for key, value in metadata.items() if key not in stale}


def channel_names(
    metadata: dict[str, Any], axes: str, shape: tuple[int, ...]
) -> tuple[str, ...] | None:
    """ImageJ labels planes. Labels that repeat with the channels are their names."""
    labels, count = metadata.get("Labels"), shape[axes.index("C")] if "C" in axes else 0
    if not count or not isinstance(labels, list) or len(labels) < count:
        return None
    repeats = all(label == labels[i % count] for i, label in enumerate(labels))
    return tuple(labels[:count]) if repeats else None


def channel_colours(metadata: dict[str, Any]) -> colours.Colours:
    tables = np.reshape(metadata.get("LUTs", ()), (-1, 3, 256))
    return colours.complete(colours.brightest(table.T) for table in tables)


def options(image: Image, source: dict[str, Any], same_axes: bool) -> dict[str, Any]:
    """What tifffile needs to write the image as a hyperstack."""
    kept: tuple[str, ...] = _KEPT + _KEPT_WITH_THE_AXES if same_axes else _KEPT
    if is_calibrated(source, np.dtype(image.data.dtype)):
        kept += _CURVE
    metadata = {key: source[key] for key in kept if key in source} | {"axes": image.axes}
    x, y, z, t = (image.step(letter) for letter in "XYZT")
    for key, step in (("unit", x or (1, NO_UNIT)), ("yunit", y), ("zunit", z), ("tunit", t)):
        if step and (x or y or z or key == "tunit") and _unit(step[1]) != metadata.get("unit"):
            metadata[key] = _unit(step[1])
    metadata |= {key: step[0] for key, step in (("spacing", z), ("finterval", t)) if step}
    if image.channel_names:
        names = [name.encode(errors="replace").decode() for name in image.channel_names]
        metadata["Labels"] = names * math.prod(map(image.length, "TZ"))
    if image.channel_colours and image.channel_colours != channel_colours(metadata):
        ramps = (np.linspace(0, colours.to_rgb(c), 256).T.round() for c in image.channel_colours)
        metadata["LUTs"] = [ramp.astype(np.uint8) for ramp in ramps]
        metadata["mode"] = "composite" if image.length("C") > 1 else "color"
    resolution = tuple(1 / abs(step[0]) if step else 1.0 for step in (x, y))
    return {"metadata": metadata, "resolution": resolution}


def _unit(unit: str) -> str:
    text = {"micrometer": "micron", "second": "sec", "inch": "inch"}.get(unit, ascii_symbol(unit))
    return text.encode("unicode_escape").decode()
