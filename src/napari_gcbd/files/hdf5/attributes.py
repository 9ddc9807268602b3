"""What HDF5 attributes say of a data set, in the conventions that imaging software shares."""

import json
from typing import Any

import h5py
import numpy as np

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.files.image import Image, Provenance
from napari_gcbd.files.units import calibration, length_in

OURS = "napari-gcbd"
_ELEMENT_SIZE = "element_size_um"  # Fiji's and ilastik's, as (z, y, x)
_DESCRIBED = ("scale", "units", "translate", "channel_names", "channel_colours")
# Written afresh for each result, or left out, since the axes may have been renamed.
ABOUT_AXES = (OURS, _ELEMENT_SIZE, "DIMENSION_LABELS", "axistags")


def text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def description(dataset: h5py.Dataset) -> dict[str, Any]:
    attributes = dataset.attrs
    if OURS in attributes:
        record = json.loads(text(attributes[OURS]))
        return {
            "axes": record["axes"],
            **{key: tuple(record[key]) for key in _DESCRIBED if record.get(key)},
            "mosaic": record.get("mosaic"),
            "provenance": Provenance.parse(record.get("provenance")),
        }
    names, sizes = _axis_names(dataset), np.ravel(attributes.get(_ELEMENT_SIZE, []))
    if not any(names) and len(sizes) == dataset.ndim == 3:
        names = list("ZYX")
    axes = axes_from_names(names, dataset.shape)
    steps = {a: (str(size), "µm") for a, size in zip("XYZ", sizes[::-1], strict=False)}
    return {"axes": axes, **calibration(axes, steps)}


def _axis_names(dataset: h5py.Dataset) -> list[str]:
    attributes = dataset.attrs
    offers = [[text(label) for label in attributes.get("DIMENSION_LABELS", ())]]
    if "axistags" in attributes:  # ilastik's
        offers.append([axis["key"] for axis in json.loads(text(attributes["axistags"]))["axes"]])
    if isinstance(letters := attributes.get("axes"), str | bytes):
        offers.append(list(text(letters)))
    return next((names for names in offers if len(names) == dataset.ndim), [""] * dataset.ndim)


def describe(dataset: h5py.Dataset, image: Image) -> None:
    record = {key: getattr(image, key) for key in ("axes", *_DESCRIBED, "mosaic")}
    record["provenance"] = str(image.provenance) if image.provenance else None
    dataset.attrs[OURS] = json.dumps(record)
    for dimension, letter in zip(dataset.dims, image.axes, strict=True):
        dimension.label = letter.lower()
    z, y, x = (length_in("micrometer", image.step(letter)) for letter in "ZYX")
    if y and x:
        dataset.attrs[_ELEMENT_SIZE] = [z or 1.0, y, x]
