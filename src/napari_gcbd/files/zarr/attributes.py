"""The attributes that make a Zarr group an OME-Zarr image."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from napari_gcbd.files.image import NO_UNIT, Image

ZarrFormat = Literal[2, 3]
Version = Literal["0.4", "0.5", "0.6"]  # those that are written
_SYSTEM = "intrinsic"
_TYPES = {"T": "time", "C": "channel", "S": "channel"}
_RGB = ("FF0000", "00FF00", "0000FF")


def axis_name(letter: str) -> str | None:
    return {"S": "c", "Q": None}.get(letter, letter.lower())


def ome_part(attributes: Any) -> dict[str, Any]:
    """From 0.5 on, OME's attributes lie under one key."""
    ome = attributes.get("ome", attributes)
    return dict(ome) if isinstance(ome, Mapping) else {}


def zarr_format_of(version: Version) -> ZarrFormat:
    return 2 if version == "0.4" else 3


def versioned(ome: dict[str, Any], version: Version) -> dict[str, Any]:
    """Attributes of the form that 0.4 and 0.5 share, as that version stores them."""
    if version == "0.6" and "multiscales" in ome:
        ome = ome | {"multiscales": [_with_a_system(pyramid) for pyramid in ome["multiscales"]]}
    if version != "0.4":
        return {"ome": {"version": version, **ome}}
    pyramids = [{**pyramid, "version": "0.4"} for pyramid in ome.get("multiscales", ())]
    layout = {kind: {**ome[kind], "version": "0.4"} for kind in ("plate", "well") if kind in ome}
    return ome | layout | ({"multiscales": pyramids} if pyramids else {})


def _with_a_system(pyramid: dict[str, Any]) -> dict[str, Any]:
    """In 0.6 the axes belong to a coordinate system, and each level has one transform into it."""
    datasets = []
    for level in pyramid["datasets"]:
        steps = level["coordinateTransformations"]
        one = steps[0] if len(steps) == 1 else {"type": "sequence", "transformations": steps}
        ends = {"input": {"path": level["path"]}, "output": {"name": _SYSTEM}}
        datasets.append(level | {"coordinateTransformations": [one | ends]})
    systems = [{"name": _SYSTEM, "axes": pyramid["axes"]}]
    return {"name": pyramid["name"], "coordinateSystems": systems, "datasets": datasets}


def multiscales(
    image: Image, order: Sequence[int], names: Sequence[str | None], factors: Sequence[Any]
) -> dict[str, Any]:
    """`factors` has, for each level, its pixel's size in pixels of the finest."""
    scale = np.array(image.scale or np.ones(len(image.axes)))[order]
    shift = np.array(image.translate or np.zeros(len(image.axes)))[order]
    datasets = []
    for level, factor in enumerate(factors):
        centre = shift + scale * (factor - 1) / 2
        transforms = [{"type": "scale", "scale": (scale * factor).tolist()}]
        if centre.any():
            transforms.append({"type": "translation", "translation": centre.tolist()})
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
    axes = [_axis(image, image.axes[axis], name) for axis, name in zip(order, names, strict=True)]
    return {"multiscales": [{"name": image.name, "axes": axes, "datasets": datasets}]}


def _axis(image: Image, letter: str, name: str | None) -> dict[str, Any]:
    _, unit = image.step(letter) or (1, NO_UNIT)
    entry = {"name": name, "type": _TYPES.get(letter, "space")}
    return entry | ({} if unit == NO_UNIT else {"unit": unit})


def omero(image: Image, array: Any, axes: str, source: dict[str, Any]) -> dict[str, Any]:
    """How to show the channels: the source's settings, under the image's names and colours."""
    kept, colour = ome_part(source).get("omero", {}), "S" in axes
    count = image.length("S" if colour else "C")
    channels = kept.get("channels", [])
    if len(channels) != count:
        if not (image.channel_names or image.channel_colours or colour):
            return {}
        colours = [_RGB[i] if colour and count > 2 and i < 3 else "FFFFFF" for i in range(count)]
        channels = [{"color": c, "window": _window(array, axes, i)} for i, c in enumerate(colours)]
    if image.channel_names and not colour:
        channels = [{**c, "label": n} for c, n in zip(channels, image.channel_names, strict=True)]
    if image.channel_colours and not colour:
        pairs = zip(channels, image.channel_colours, strict=True)
        channels = [{**channel, "color": shown[1:].upper()} for channel, shown in pairs]
    return {"omero": {**kept, "channels": channels}}


def _window(array: Any, axes: str, channel: int) -> dict[str, float]:
    """The range of a patch from the middle of the stack."""
    index = tuple(
        slice(max(0, n // 2 - 512), n // 2 + 512) if a in "YX" else channel if a in "CS" else n // 2
        for a, n in zip(axes, array.shape, strict=True)
    )
    values = np.asarray(array[index])
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    return {"min": low, "max": high, "start": low, "end": high}
