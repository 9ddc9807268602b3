"""Opening files and samples as layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import pint
from napari import current_viewer
from napari.utils.colormaps import CMYBGR, MAGENTA_GREEN
from napari.utils.notifications import show_info

from napari_gcbd.arrays.notes import MANY_CHANNELS
from napari_gcbd.files import colours, formats, numbered
from napari_gcbd.files.datasets import SeveralDatasets
from napari_gcbd.files.image import NO_UNIT, Image
from napari_gcbd.plugin import sky
from napari_gcbd.plugin.axis_order import order_to_show, rearranged, transposed
from napari_gcbd.plugin.channels import CHANNEL, ChannelOf, channel_of, without
from napari_gcbd.plugin.contrast import finite_limits, sample_of

if TYPE_CHECKING:
    from napari_gcbd.plugin.jobs import Job

LayerData = tuple[Any, dict[str, Any], str]
SHOWN_ORDER = "gcbd_shown_order"  # in a layer's metadata: the file's axes, in the layer's order
# An image's fields in a layer's metadata. The first hold for any cut of the layer too.
DESCRIBING = "channel_names", "channel_colours", "origin", "provenance", "mosaic", "spectral"
_KEPT = *DESCRIBING, "axes", "notes", "variance", "bad", "difference", "beam"
_WHITE = "#ffffff"
_MOST_UNASKED = 8
_NO_LAYERS: list[Any] = [(None,)]  # napari takes an empty list for a failure


def get_reader(path: str | Sequence[str]) -> Callable[..., list[LayerData]] | None:
    paths = [path] if isinstance(path, str) else path
    return read_layers if all(formats.suffix_of(Path(one)) for one in paths) else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """A layer for each image in a file, and for each channel. Several files are one stack."""
    paths = [path] if isinstance(path, str) else path
    images = _images_in(paths[0]) if len(paths) == 1 else _stacked(paths)
    _show_notes(images)
    sky.keep_upright(current_viewer())
    return [layer for image in images for layer in layer_data(image)] or _NO_LAYERS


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


def _stacked(paths: Sequence[str]) -> list[Image]:
    files = [Path(path).absolute() for path in paths]
    stack = numbered.in_order(files, partial(formats.read, lazy=True), (len(files),))
    return formats.loaded_if_small([stack])


def layer_data(image: Image, astronomical: bool = False) -> list[LayerData]:
    """A layer for each channel. Very many are likelier to be frames, and stay on a slider."""
    order, astronomical = order_to_show(image), astronomical or sky.is_fits(image)
    image = transposed(image, order)
    metadata: dict[str, Any] = {SHOWN_ORDER: order} if list(order) != sorted(order) else {}
    if astronomical:
        metadata[sky.ROWS_RISE] = sky.rows_rise(image)
    count = image.length("C")
    if not 1 < count < MANY_CHANNELS or "S" in image.axes:
        colour = image.channel_colours[0] if image.channel_colours and count == 1 else _WHITE
        return [_layer(image, metadata, colour)]
    axis, key, layers = image.axes.index("C"), uuid4().hex, []
    names = image.channel_names if len(image.channel_names or ()) == count else None
    for index, colour in enumerate(_colours(image)):
        channel = ChannelOf(image.name, key, axis, index, names[index] if names else "")
        layers.append(_layer(_channel(image, channel), metadata | {CHANNEL: channel}, colour))
        layers[-1][1]["blending"] = "additive"
    return layers


def _colours(image: Image) -> Sequence[str]:
    """The file's, unless they would not tell its channels apart. Otherwise napari's usual ones."""
    count, in_file = image.length("C"), image.channel_colours or ()
    if len(in_file) == count and len(set(in_file)) > 1:
        return [_WHITE if colour == "#000000" else colour for colour in in_file]
    usual = islice(cycle(MAGENTA_GREEN if count == 2 else CMYBGR), count)
    return [str(colours.from_text(name)) for name in usual]


def _channel(image: Image, channel: ChannelOf) -> Image:
    axis, index = channel.axis, channel.index
    cut = rearranged(
        image, partial(channel_of, axis=axis, index=index), partial(without, axis=axis)
    )
    name = f"{channel.name or f'channel {index}'} ({image.name})"
    return replace(cut, name=name, channel_names=None, channel_colours=None)


def _layer(image: Image, metadata: dict[str, Any], colour: str) -> LayerData:
    rgb = image.axes[-1] == "S" and image.shape[-1] in (3, 4)
    letters = image.axes[: len(image.axes) - rgb]
    options: dict[str, Any] = {
        "name": image.name,
        "rgb": rgb,
        "multiscale": bool(image.levels),
        "axis_labels": [a if a != "Q" else str(i - len(letters)) for i, a in enumerate(letters)],
        "metadata": metadata | {name: getattr(image, name) for name in _KEPT},
    }
    for name in ("scale", "translate", "units"):
        if values := getattr(image, name):
            options[name] = values[: len(letters)]
    if image.units:
        options["units"] = [_known_to_napari(unit) for unit in options["units"]]
        options["metadata"]["units"] = image.units
    if not (rgb and image.data.dtype == np.uint8):
        sample = sample_of((image.data, *image.levels)[-1], image.axes)
        options["contrast_limits"] = finite_limits(sample)
        if not rgb:  # napari gives colour images no colour map
            options["colormap"] = "gray" if colour == _WHITE else colour
            options |= sky.stretch(sample, colour) if sky.ROWS_RISE in metadata else {}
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
    sky.keep_upright(viewer)
    return Job(lambda _: read_layers(path), show)


def microscopy_stack() -> list[LayerData]:
    from napari_gcbd import samples

    return layer_data(Image(samples.microscopy_stack(), "TYX", "microscopy stack"))


def two_channels() -> list[LayerData]:
    from napari_gcbd import samples

    image = Image(
        samples.two_channels(),
        "ZCYX",
        "cell",
        scale=(0.4, 1.0, 0.1, 0.1),
        units=("micrometer", NO_UNIT, "micrometer", "micrometer"),
        channel_names=("tubulin", "vesicles"),
        channel_colours=("#00ff00", "#ff00ff"),
    )
    return layer_data(image)


def star_field() -> list[LayerData]:
    from napari_gcbd import samples

    sky.keep_upright(current_viewer())
    return layer_data(Image(samples.star_field(), "YX", "star field"), astronomical=True)
