"""What HDF5 attributes say of a data set, in the conventions that imaging software shares."""

import json
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names, own_letters, side_view_notes
from napari_gcbd.files.image import Image, Provenance
from napari_gcbd.files.units import calibration, length_in

OURS = "napari-gcbd"
FILL_VALUE = "_FillValue"  # netCDF's and CF's mark of a pixel with no data
_ELEMENT_SIZE = "element_size_um"  # Fiji's and ilastik's, as (z, y, x)
_DESCRIBED = ("scale", "units", "translate", "channel_names", "channel_colours")
# Written afresh for each result, or left out, since the axes may have been renamed.
ABOUT_AXES = (OURS, _ELEMENT_SIZE, "DIMENSION_LABELS", "axistags")


class Attribute(NamedTuple):
    value: Any
    dtype: np.dtype


def plain_attributes(item: h5py.HLObject) -> dict[str, Attribute]:
    """Numbers and text. References would point at nothing in another file."""
    plain = {}
    for key in item.attrs:
        if not (dtype := item.attrs.get_id(key).dtype).hasobject:
            plain[key] = Attribute(item.attrs[key], dtype.base)
        elif h5py.check_string_dtype(dtype):
            plain[key] = Attribute(_as_stored(item.attrs[key]), dtype)
    return plain


def _as_stored(texts: Any) -> Any:
    """h5py reads text that is not UTF-8 with surrogates, and refuses to write those."""
    if isinstance(texts, h5py.Empty):
        return texts
    return np.frompyfunc(lambda one: one.encode(errors="surrogateescape"), 1, 1)(texts)


def fill_value(dataset: h5py.Dataset) -> NDArray | None:
    """In the data set's type, as its pixels were rounded to that."""
    fill = np.asarray(dataset.attrs.get(FILL_VALUE, ""))
    if fill.size != 1 or fill.dtype.kind not in "uif":
        return None
    with np.errstate(all="ignore"):
        stored = fill.astype(dataset.dtype)
    return stored if stored.dtype.kind == "f" or stored == fill else None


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
    return {
        "axes": axes,
        "axes_named": any(names),
        "notes": side_view_notes(names, axes),
        **calibration(own_letters(names, axes), steps),
    }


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
