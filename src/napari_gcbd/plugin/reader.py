"""Opening files and samples as layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pint
from napari import current_viewer
from napari.utils.notifications import show_info

from napari_gcbd.errors import GCBDError
from napari_gcbd.files import formats
from napari_gcbd.files.datasets import SeveralDatasets
from napari_gcbd.files.image import NO_UNIT, Image, Origin
from napari_gcbd.plugin.axis_order import order_to_show, transposed
from napari_gcbd.plugin.contrast import limits_of

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

LayerData = tuple[Any, dict[str, Any], str]
PLUGIN = "napari-gcbd"
SHOWN_ORDER = "gcbd_shown_order"  # in a layer's metadata: the file's axes, in the layer's order
_MOST_UNASKED = 8
_NO_LAYERS: list[Any] = [(None,)]  # napari takes an empty list for a failure


def get_reader(path: str | Sequence[str]) -> Callable[..., list[LayerData]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(formats.suffix_of(Path(one)) for one in paths) else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """A layer for each image in a file. Several files are one stack."""
    paths = [path] if isinstance(path, str) else path
    images = _images_in(paths[0]) if len(paths) == 1 else [_stacked(paths)]
    _show_notes(images)
    return [layer_data(image) for image in images] or _NO_LAYERS


def _images_in(path: str) -> list[Image]:
    """A few data sets each get a layer. Of many, the user chooses."""
    try:
        return formats.read(path)
    except SeveralDatasets as several:
        if len(several.names) <= _MOST_UNASKED:
            return formats.read(path, dataset="*")
        if current_viewer() is None:
            raise
        name = _ask_for_dataset(path, several.names)
    return formats.read(path, dataset=name) if name else []


def _ask_for_dataset(path: str, names: Sequence[str]) -> str | None:
    from qtpy.QtWidgets import QApplication, QInputDialog

    prompt = "Choose a data set, or type a group or a pattern:"
    name, accepted = QInputDialog.getItem(
        QApplication.activeWindow(), Path(path).name, prompt, names
    )
    return name if accepted else None


def _show_notes(images: Sequence[Image]) -> None:
    """In one message, and each once: a file's images mostly share them."""
    lines: dict[str, str] = {}
    for image in images:
        for note in image.notes:
            lines.setdefault(note, f"{image.name}: {note}")
    if lines:
        show_info("\n".join(lines.values()))


def _stacked(paths: Sequence[str]) -> Image:
    import dask.array as da

    files = [formats.read(path, lazy=True) for path in paths]
    first = files[0][0]
    if any(len(f) > 1 or (f[0].shape, f[0].axes) != (first.shape, first.axes) for f in files):
        raise GCBDError("A stack needs one image of one shape in each file. Open them one by one.")
    chunks = tuple(-1 if letter in "YXS" else 1 for letter in first.axes)

    def stack(field: str) -> Any:
        arrays = [getattr(images[0], field) for images in files]
        if any(array is None for array in arrays):
            return None
        return da.stack([da.from_array(array, chunks, name=False) for array in arrays])

    data = stack("data")
    return replace(
        first,
        data=data,
        variance=stack("variance"),
        bad=stack("bad"),
        axes="Q" + first.axes,
        scale=first.scale and (1.0, *first.scale),
        units=first.units and (NO_UNIT, *first.units),
        translate=first.translate and (0.0, *first.translate),
        levels=(),
        origin=Origin(tuple(Path(path).absolute() for path in paths), data.shape),
    )


def layer_data(image: Image) -> LayerData:
    order = order_to_show(image)
    image = transposed(image, order)
    rgb = image.axes[-1] == "S" and image.shape[-1] in (3, 4)
    letters = image.axes[: len(image.axes) - rgb]
    kept = ("axes", "channel_names", "origin", "provenance", "notes", "mosaic", "variance", "bad")
    options: dict[str, Any] = {
        "name": image.name,
        "rgb": rgb,
        "multiscale": bool(image.levels),
        "axis_labels": [a if a != "Q" else str(i - len(letters)) for i, a in enumerate(letters)],
        "metadata": {name: getattr(image, name) for name in kept},
    }
    if list(order) != sorted(order):
        options["metadata"][SHOWN_ORDER] = order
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
