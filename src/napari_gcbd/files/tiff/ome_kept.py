"""What passes from a source's OME-XML to a result's. Elements are copied, and not interpreted."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from xml.etree.ElementTree import Element

# Each in the schema's order. The first lie at the root, and the second before an image's pixels.
_SHARED = ("Rights", "Experiment", "Experimenter", "ExperimenterGroup", "Instrument")
_OF_AN_IMAGE = (
    *("AcquisitionDate", "ExperimenterRef", "Description", "ExperimentRef", "ExperimenterGroupRef"),
    *("InstrumentRef", "ObjectiveSettings", "ImagingEnvironment", "StageLabel"),
)
_SIZES = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
# These annotations describe the source's extra axes and its pyramid, which a result lacks.
_STALE = ("openmicroscopy.org/omero/dimension/modulo", "openmicroscopy.org/PyramidResolution")


@dataclass(frozen=True)
class Source:
    """One image in a file's XML."""

    root: Element
    image: Element
    pixels: Element


def keep(root: Element, sources: Sequence[Source | None]) -> None:
    """Add to the XML of a result, which has an image for each source."""
    roots = list(dict.fromkeys(source.root for source in sources if source))
    # Two files give the same IDs to different things.
    marks = {old: f"-{number}" if number else "" for number, old in enumerate(roots)}
    for image, source in zip(root.findall("{*}Image"), sources, strict=True):
        if source:
            mark = marks[source.root]
            image[:0] = [c for tag in _OF_AN_IMAGE for c in _copies(source.image, tag, mark)]
            image.extend(_copies(source.image, "AnnotationRef", mark))
            _keep_pixels(source.pixels, image.findall("{*}Pixels")[0], mark)
    shared = [(tag, old) for tag in _SHARED for old in (roots[:1] if tag == "Rights" else roots)]
    root[:0] = [_upgraded(c) for tag, old in shared for c in _copies(old, tag, marks[old])]
    annotations = Element("StructuredAnnotations")
    for old in roots:
        copies = _copies(old, "StructuredAnnotations/*", marks[old])
        annotations.extend(c for c in copies if c.get("Namespace") not in _STALE)
    for foreign in annotations.findall("{*}XMLAnnotation/{*}Value/*"):
        if "openmicroscopy.org" not in foreign.tag:
            foreign.set("xmlns", "")  # or a maker's own XML would fall into OME's namespace
    if len(annotations):
        root.append(annotations)
    _drop_loose_references(root)


def _own(element: Element) -> Iterator[Element]:
    """It and all within it, except what an annotation's value holds."""
    yield element
    if not element.tag.endswith("}Value"):
        for child in element:
            yield from _own(child)


def _copies(parent: Element, path: str, mark: str) -> list[Element]:
    copies = deepcopy(parent.findall(f"{{*}}{path}"))
    for element in (e for copy in copies for e in _own(copy) if "ID" in e.attrib):
        element.attrib["ID"] += mark
    return copies


def _keep_pixels(source: Element, pixels: Element, mark: str) -> None:
    """The settings of channels, and the times and stage positions of planes."""
    for key in (size + unit for size in _SIZES for unit in ("", "Unit")):
        if key in source.attrib:  # an axis of length one has a spacing too
            pixels.set(key, source.attrib[key])
    old, new = ({a: int(p.get(f"Size{a}", 1)) for a in "TZC"} for p in (source, pixels))
    if old["C"] != new["C"] or any(new[letter] > old[letter] for letter in "TZ"):
        return  # the axes were renamed
    channels = pixels.findall("{*}Channel")
    for kept, channel in zip(_copies(source, "Channel", mark), channels, strict=False):
        channel.attrib, channel[:] = kept.attrib | channel.attrib, kept
    for plane in source.findall("{*}Plane"):
        if all(int(plane.get(f"The{letter}", 0)) < new[letter] for letter in "TZ"):
            pixels.append(Element("Plane", plane.attrib))


def _upgraded(element: Element) -> Element:
    """Before 2016, each laser or lamp lay inside a LightSource, which held half its attributes."""
    for outer in element.findall("{*}LightSource[@ID]"):
        for inner in outer[:1]:
            outer.tag, outer.attrib = inner.tag, outer.attrib | inner.attrib
            outer[:] = [*outer[1:], *inner]
    return element


def _drop_loose_references(root: Element) -> None:
    """Those to what was not copied, such as a region of interest."""

    def refers(element: Element) -> bool:
        return "ID" in element.attrib and element.tag.endswith(("Ref", "Settings"))

    defined = {element.get("ID") for element in _own(root) if not refers(element)}
    for parent in [e for e in _own(root) if not e.tag.endswith("}Value")]:
        parent[:] = [child for child in parent if not refers(child) or child.get("ID") in defined]
