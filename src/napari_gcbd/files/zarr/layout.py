"""Where the images of an OME-Zarr store lie: at its root, in a plate, or in numbered groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from napari_gcbd.files.image import Image
from napari_gcbd.files.tiff import ome_xml
from napari_gcbd.files.tiff.reader import ome_sources
from napari_gcbd.files.zarr.attributes import Version, ome_part, versioned
from napari_gcbd.files.zarr.reader import ZarrOrigin

_LAYOUT_KEYS = ("ome", "plate", "well", "bioformats2raw.layout")


@dataclass(frozen=True)
class Layout:
    places: list[str]  # of the images' groups
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)  # the others' attributes
    files: dict[str, bytes] = field(default_factory=dict)


def layout_of(images: Sequence[Image], version: Version) -> Layout:
    if origins := _fields_of_one_plate(images):
        return _plate(origins, version)
    if len(images) == 1:
        return Layout([""])
    places = [str(number) for number in range(len(images))]
    groups: dict[str, dict[str, Any]] = {
        "OME": {"series": places},
        "": {"bioformats2raw.layout": 3},
    }
    return Layout(
        places,
        {place: versioned(ome, version) for place, ome in groups.items()},
        {"OME/METADATA.ome.xml": ome_xml.without_pixels(images, ome_sources(images))},
    )


def _fields_of_one_plate(images: Sequence[Image]) -> list[ZarrOrigin]:
    """Their origins, if they have one plate or well. One field taken from several has none."""
    origins = [image.origin for image in images if isinstance(image.origin, ZarrOrigin)]
    if len({o.place for o in origins}) < len(images) or len({o.files for o in origins}) > 1:
        return []
    parents = [ome_part(attributes) for attributes in origins[0].parents.values()]
    listed = [o["plate"]["wells"] for o in parents if "plate" in o]
    listed += [o["well"]["images"] for o in parents if "well" in o]
    taken_from_several = len(images) == 1 and any(len(entries) > 1 for entries in listed)
    return origins if listed and not taken_from_several else []


def _plate(origins: list[ZarrOrigin], version: Version) -> Layout:
    """The source's own groups, listing only the wells and fields that are written."""
    places = [origin.place for origin in origins]
    parents = {place: kept for origin in origins for place, kept in origin.parents.items()}
    written, groups = {*places, *parents}, {}
    for place in sorted(parents, reverse=True):  # the root comes last
        attributes, ome = parents[place], {}
        for kind, members in (("plate", "wells"), ("well", "images")):
            if entry := ome_part(attributes).get(kind):
                paths = [PurePosixPath(place, member["path"]) for member in entry[members]]
                kept = [m for m, p in zip(entry[members], paths, strict=True) if str(p) in written]
                ome[kind] = entry | {members: kept}
        others = {key: value for key, value in attributes.items() if key not in _LAYOUT_KEYS}
        groups[place] = others | versioned(ome, version) if ome else others
    return Layout(places, groups)
