"""Correcting the axes of an image that is in the viewer."""

from dataclasses import replace
from typing import Any

from napari_gcbd.arrays.axes import checked_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import channels, reader, writer
from napari_gcbd.plugin.axis_order import as_in_file
from napari_gcbd.plugin.channels import ACROSS, Layers


def set_axes(viewer: Any, layers: Layers, typed: str) -> None:
    axes, axis = checked_axes(typed, channels.layout(layers)[1]), channels.channel_axis(layers)
    if layers[0].rgb and "S" not in axes:
        _colours_as_planes(viewer, layers[0], axes)
    elif axis is None:
        layers[0].metadata["axes"] = axes
    elif axes[axis] in "YXS":
        raise GCBDError("The layers are not rows, columns or colours.")
    else:
        for layer in layers:
            layer.metadata["axes"] = "".join(channels.without(axes, axis))
            layer.metadata[ACROSS] = axes[axis]


def _colours_as_planes(viewer: Any, layer: Any, axes: str) -> None:
    """napari cannot turn a colour layer into a stack, so a new layer takes its place."""
    if len(new := set(axes) - set(channels.layout((layer,))[0])) != 1:
        raise GCBDError("Only S may change.")
    image = writer.image_of([layer.as_layer_data_tuple()])
    maps = {key: layer.metadata.get(key) for key in ("variance", "bad")}
    shown = replace(image, data=None, levels=(), **maps)  # these still lie as the layer does
    turned = as_in_file(shown, layer.metadata.get(reader.SHOWN_ORDER))
    image = replace(
        image, axes=image.axes.replace("S", new.pop()), variance=turned.variance, bad=turned.bad
    )
    for data, options, _ in reader.layer_data(image):
        options["metadata"]["source_path"] = layer.source.path
        added = viewer.add_image(data, **options)
    viewer.layers.remove(layer)
    if channels.CHANNEL not in added.metadata:
        added.name = layer.name
    viewer.layers.selection.active = added
