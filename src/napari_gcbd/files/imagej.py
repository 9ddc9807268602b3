"""ImageJ's description of a hyperstack, to and from an image's."""

import math
from typing import Any

from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.units import ascii_symbol, calibration

_KEPT = ("Info", "mode", "loop", "fps", "xorigin", "yorigin", "zorigin", "ROI", "Overlays")
_KEPT_WITH_THE_AXES = ("Labels", "LUTs", "Ranges", "min", "max", "spacing", "finterval")


def description(
    metadata: dict[str, Any], resolution: tuple[float, float], axes: str, shape: tuple[int, ...]
) -> dict[str, Any]:
    """An image's scale, units and channel names."""
    unit = metadata.get("unit", NO_UNIT)
    x, y = (1 / pixels if pixels else None for pixels in resolution)
    steps = {
        "X": (x, unit),
        "Y": (y, metadata.get("yunit", unit)),
        "Z": (metadata.get("spacing", 1), metadata.get("zunit", unit)),
        "T": (metadata.get("finterval"), metadata.get("tunit", "sec")),
    }
    return {**calibration(axes, steps), "channel_names": _channel_names(metadata, axes, shape)}


def _channel_names(
    metadata: dict[str, Any], axes: str, shape: tuple[int, ...]
) -> tuple[str, ...] | None:
    """ImageJ labels planes. Labels that repeat with the channels are their names."""
    labels, count = metadata.get("Labels"), shape[axes.index("C")] if "C" in axes else 0
    if not count or not isinstance(labels, list) or len(labels) < count:
        return None
    repeats = all(label == labels[i % count] for i, label in enumerate(labels))
    return tuple(labels[:count]) if repeats else None


def options(image: Image, source: dict[str, Any], same_axes: bool) -> dict[str, Any]:
    """What tifffile needs to write the image as a hyperstack."""
    kept = _KEPT + _KEPT_WITH_THE_AXES * same_axes
    metadata = {key: source[key] for key in kept if key in source} | {"axes": image.axes}
    x, y, z, t = (image.step(letter) for letter in "XYZT")
    for key, step in (("unit", x or (1, NO_UNIT)), ("yunit", y), ("zunit", z), ("tunit", t)):
        if step and (x or y or z or key == "tunit") and _unit(step[1]) != metadata.get("unit"):
            metadata[key] = _unit(step[1])
    metadata |= {key: step[0] for key, step in (("spacing", z), ("finterval", t)) if step}
    if image.channel_names:
        metadata["Labels"] = [*image.channel_names] * math.prod(map(image.length, "TZ"))
    resolution = tuple(1 / abs(step[0]) if step else 1.0 for step in (x, y))
    return {"metadata": metadata, "resolution": resolution}


def _unit(unit: str) -> str:
    text = {"micrometer": "micron", "second": "sec", "inch": "inch"}.get(unit, ascii_symbol(unit))
    return text.encode("unicode_escape").decode()
