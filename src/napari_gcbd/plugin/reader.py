"""Opening files and samples as layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pint

from napari_gcbd.errors import GCBDError
from napari_gcbd.files import formats
from napari_gcbd.files.image import NO_UNIT, Image, Origin
from napari_gcbd.plugin.contrast import limits_of

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

LayerData = tuple[Any, dict[str, Any], str]
PLUGIN = "napari-gcbd"


def get_reader(path: str | Sequence[str]) -> Callable[..., list[LayerData]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(formats.suffix_of(Path(one)) for one in paths) else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """A layer for each image in a file. Several files are one stack."""
    paths = [path] if isinstance(path, str) else path
    images = formats.read(paths[0]) if len(paths) == 1 else [_stacked(paths)]
    return [layer_data(image) for image in images]


def _stacked(paths: Sequence[str]) -> Image:
    import dask.array as da

    files = [formats.read(path, lazy=True) for path in paths]
    first = files[0][0]
    if any(len(f) > 1 or (f[0].shape, f[0].axes) != (first.shape, first.axes) for f in files):
        raise GCBDError("A stack needs one image of one shape in each file. Open them one by one.")
    chunks = tuple(-1 if letter in "YXS" else 1 for letter in first.axes)
    data = da.stack([da.from_array(f[0].data, chunks, name=False) for f in files])
    return replace(
        first,
        data=data,
        axes="Q" + first.axes,
        scale=first.scale and (1.0, *first.scale),
        units=first.units and (NO_UNIT, *first.units),
        translate=first.translate and (0.0, *first.translate),
        levels=(),
        origin=Origin(tuple(Path(path).absolute() for path in paths), data.shape),
    )


def layer_data(image: Image) -> LayerData:
    rgb = image.axes[-1] == "S" and image.shape[-1] in (3, 4)
    letters = image.axes[: len(image.axes) - rgb]
    kept = ("axes", "channel_names", "origin", "provenance")
    options: dict[str, Any] = {
        "name": image.name,
        "rgb": rgb,
        "multiscale": bool(image.levels),
        "axis_labels": [a if a != "Q" else str(i - len(letters)) for i, a in enumerate(letters)],
        "metadata": {name: getattr(image, name) for name in kept},
    }
    for name in ("scale", "translate", "units"):
        if values := getattr(image, name):
            options[name] = values[: len(letters)]
    if image.units:
        options["units"] = [_known_to_napari(unit) for unit in options["units"]]
        options["metadata"]["units"] = image.units
    if not (rgb and image.data.dtype == np.uint8):
        options["contrast_limits"] = limits_of((image.data, *image.levels)[-1], image.axes)
    return [image.data, *image.levels] if image.levels else image.data, options, "image"


def _known_to_napari(unit: str) -> str:
    """napari refuses a whole layer for one unit that it does not know."""
    try:
        return str(pint.get_application_registry().Unit(unit))
    except Exception:  # pint's parser raises many kinds
        return NO_UNIT


def reopen(viewer: Any, layer: Any) -> "Job":
    """Read a layer's file properly, beside the layer, which is hidden."""
    from napari_gcbd.plugin.jobs import Job

    def show(layers: list[LayerData]) -> None:
        layer.visible = False
        for data, options, _ in layers:
            viewer.add_image(data, **options)
        viewer.reset_view()

    path = layer.source.path
    return Job(lambda _: read_layers(path), show)


def microscopy_stack() -> list[LayerData]:
    from napari_gcbd import samples

    return [layer_data(Image(samples.microscopy_stack(), "TYX", "microscopy stack"))]


def star_field() -> list[LayerData]:
    from napari_gcbd import samples

    return [layer_data(Image(samples.star_field(), "YX", "star field"))]
