"""An OME-Zarr image's version, axes, spacing and position, in each version's own terms."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import NO_UNIT
from napari_gcbd.files.units import spacings

Entry = dict[str, Any]
_KNOWN = re.compile(r"0\.[1-6](?!\d)")  # with their drafts, such as 0.6rc0


def version_of(path: Path, ome: Entry) -> str:
    """Empty if the group gives none. Before 0.5 each of its parts gives its own."""
    parts = (ome, *ome.get("multiscales", ())[:1], ome.get("plate", {}), ome.get("well", {}))
    version = next((str(part["version"]) for part in parts if "version" in part), "")
    if version and not _KNOWN.match(version):
        raise GCBDError(
            f"{path} is OME-Zarr {version[:20]!r}, and only 0.1 to 0.6 can be read. Save it as one "
            "of those, or update napari-gcbd."
        )
    return version[:3]


def axes_of(pyramid: Entry, array: Any) -> list[Entry]:
    """An entry for each axis of the finest array."""
    if "coordinateSystems" in pyramid:
        output = pyramid["datasets"][0]["coordinateTransformations"][0]["output"]
        name = output if isinstance(output, str) else output["name"]  # drafts gave the name alone
        listed = {system["name"]: system["axes"] for system in pyramid["coordinateSystems"]}[name]
    else:  # 0.3 has names alone. Before it there were none, and always five axes
        unlisted = "tczyx" if array.ndim == 5 else [None] * array.ndim
        listed = pyramid.get("axes") or getattr(array.metadata, "dimension_names", 0) or unlisted
    if len(listed) != array.ndim:
        raise ValueError(f"it names {len(listed)} axes of {array.ndim}")
    return [entry if isinstance(entry, dict) else {"name": entry} for entry in listed]


def placement(pyramid: Entry, axes: Sequence[Entry]) -> tuple[Entry, list[str]]:
    """An image's `scale`, `units` and `translate`, and the kinds of transform that they omit."""
    own, whole = (
        list(_flattened(holder.get("coordinateTransformations", ())))
        for holder in (pyramid["datasets"][0], pyramid)
    )
    # From 0.6 on, those of the whole pyramid lead away from the image's own coordinates.
    used, omitted = (own, whole) if "coordinateSystems" in pyramid else (own + whole, [])
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for transform in used:
        if not {"scale", "translation"} & transform.keys():
            omitted.append(transform)
        factor = np.array(transform.get("scale", 1.0))
        scale, shift = scale * factor, shift * factor + transform.get("translation", 0.0)
    fields = spacings(zip(scale, (axis.get("unit", NO_UNIT) for axis in axes), strict=True))
    fields["translate"] = tuple(shift.tolist()) if shift.any() else None
    return fields, sorted({str(transform.get("type")) for transform in omitted} - {"identity"})


def _flattened(transforms: Sequence[Entry]) -> Iterator[Entry]:
    for transform in transforms:
        if transform.get("type") == "sequence":
            yield from _flattened(transform["transformations"])
        else:
            yield transform
