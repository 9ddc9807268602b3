"""The parts of OME-XML that are read, and those that are written."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from napari_gcbd.files import colours
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.files.tiff.ome_kept import Source, keep
from napari_gcbd.files.units import Step, is_known, is_time, symbol, time_step

WIDER_TYPES = {"float16": "float32", "int64": "float64", "uint64": "float64"}  # OME lacks these
_NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_OME_PREFIX = re.compile(r"^\{http://www\.openmicroscopy\.org/[^}]*\}")  # of any year's schema
_STEPS = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def sources(xml: str, names: Sequence[str]) -> list[Source | None]:
    """That of each series. tifffile leaves out an Image that has no data."""
    root = ElementTree.fromstring(xml)
    images = root.iterfind("{*}Image")
    found = [
        Source(root, image, pixels) for image in images for pixels in image.findall("{*}Pixels")
    ]
    if len(found) == len(names):
        return [*found]
    by_name = {source.image.get("Name"): source for source in found}
    return [by_name.get(name) for name in names]


def image_count(xml: str) -> int:
    return len(ElementTree.fromstring(xml).findall("{*}Image"))


def steps(pixels: Element) -> dict[str, Step]:
    found: dict[str, Step] = {
        letter: (pixels.get(key), pixels.get(f"{key}Unit", "s" if letter == "T" else "µm"))
        for letter, key in _STEPS.items()
        if key in pixels.attrib
    }
    timed = [
        plane.attrib
        for plane in pixels.findall("{*}Plane")
        if plane.get("TheZ") == plane.get("TheC") == "0" and "DeltaT" in plane.attrib
    ]
    if "T" not in found and len(timed) > 1:
        times = sorted(float(plane["DeltaT"]) for plane in timed)
        found["T"], _ = time_step(np.diff(times), timed[0].get("DeltaTUnit", "s"))
    return found


def channel_names(pixels: Element) -> tuple[str, ...] | None:
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    return names if any(names) else None


def channel_colours(pixels: Element) -> colours.Colours:
    """Each is RGBA in a signed 32-bit integer."""
    texts = (channel.get("Color", "") for channel in pixels.findall("{*}Channel"))
    return colours.complete(
        colours.from_number(int(text) >> 8) if re.fullmatch(r"-?\d{1,10}", text) else None
        for text in texts
    )


def completed(xml: str | bytes, images: Sequence[Image], kept: Sequence[Source | None]) -> bytes:
    """tifffile's XML with the images' descriptions. ElementTree keeps any name as text."""
    return _described(ElementTree.fromstring(xml), images, kept)


def without_pixels(images: Sequence[Image], kept: Sequence[Source | None]) -> bytes:
    """The XML of images whose pixels lie in a Zarr store, where colours are channels."""
    root = Element("OME")
    for number, image in enumerate(images):
        dtype = np.dtype(image.data.dtype).name
        element = SubElement(root, "Image", ID=f"Image:{number}")
        pixels = SubElement(element, "Pixels", ID=f"Pixels:{number}", DimensionOrder="XYZCT")
        dtype = WIDER_TYPES.get(dtype, dtype)
        pixels.set("Type", {"float32": "float", "float64": "double"}.get(dtype, dtype))
        channels = image.length("C") * image.length("S")
        for letter in "XYZCT":
            pixels.set(f"Size{letter}", str(channels if letter == "C" else image.length(letter)))
        for channel in range(channels):
            SubElement(pixels, "Channel", ID=f"Channel:{number}:{channel}", SamplesPerPixel="1")
        SubElement(pixels, "MetadataOnly")
    return _described(root, images, kept)


def _described(root: Element, images: Sequence[Image], kept: Sequence[Source | None]) -> bytes:
    keep(root, kept)
    for element, image in zip(root.findall("{*}Image"), images, strict=True):
        element.set("Name", _NOT_XML.sub("?", image.name))
        _describe(image, element.findall("{*}Pixels")[0])
    for element in root.iter():  # an annotation may hold XML in a namespace of its own
        element.tag = _OME_PREFIX.sub("", element.tag)
    root.set("xmlns", _NAMESPACE)
    return ElementTree.tostring(root, encoding="UTF-8", xml_declaration=True)


def _describe(image: Image, pixels: Element) -> None:
    for letter, key in _STEPS.items():
        size, unit = image.step(letter) or (0, NO_UNIT)
        if size and is_time(unit) == (letter == "T"):  # only lengths have a unit for "unknown"
            pixels.set(key, repr(abs(size)))
            pixels.set(f"{key}Unit", symbol(unit if is_known(unit) else NO_UNIT))
    channels = pixels.findall("{*}Channel")
    for channel, name in zip(channels, image.channel_names or (), strict=False):
        channel.set("Name", _NOT_XML.sub("?", name))
    for channel, colour in zip(channels, image.channel_colours or (), strict=False):
        channel.set("Color", str(int.from_bytes([*colours.to_rgb(colour), 255], signed=True)))
