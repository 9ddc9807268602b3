"""Places in a layer: in its units, and outlined on the canvas."""

from itertools import product
from typing import Any

import numpy as np
from napari.layers import Image

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.places import Ruler
from napari_gcbd.plugin.camera import slide_into
from napari_gcbd.plugin.sources import geometry_of, remove_layers

OUTLINE = "gcbd_outline"  # in a layer's metadata
_BY_INDEX = 1, 0, ""  # a scale, an offset and a unit
_NEAREST_SIDE = 48  # pixels in view, at least, so that a spot is seen with its surroundings
_MOST_PLANES = 1000  # that are outlined, along one axis
_LINES_ACROSS = 125  # line widths in the view


def ruler_of(layer: Image, channel_axis: int | None = None) -> Ruler:
    """An axis with no unit is told by its index, and so are all those of a turned layer."""
    steps = np.array([layer.data_to_world(at) for at in np.eye(layer.ndim + 1, layer.ndim)])
    offset, matrix = steps[-1], steps[:-1] - steps[-1]
    is_upright = np.allclose(matrix, np.diag(np.diag(matrix)), atol=0)
    units = [f"{unit:~P}" if is_upright and unit != "pixel" else "" for unit in layer.units]
    each = [*zip(np.diag(matrix), offset, units, strict=True), *[_BY_INDEX] * layer.rgb]
    if channel_axis is not None:
        each.insert(channel_axis, _BY_INDEX)
    return Ruler(*zip(*each, strict=True))


def remove_outline(viewer: Any) -> None:
    remove_layers(viewer, [layer for layer in viewer.layers if OUTLINE in layer.metadata])


def show_place(viewer: Any, layer: Image, axes: str, box: Box) -> None:
    """Go to a box of a layer, and outline it in each of its planes."""
    box, (y, x) = box[: layer.ndim], map(axes.index, "YX")
    sides = [box[axis].stop - box[axis].start for axis in (y, x)]
    active, seen = viewer.layers.selection.active, max(*sides, _NEAREST_SIDE)
    remove_outline(viewer)
    outline = viewer.add_vectors(
        _edges(box, y, x),
        name="finding",
        vector_style="line",
        edge_color="yellow",
        edge_width=seen / _LINES_ACROSS,
        opacity=1,
        projection_mode="none",
        metadata={OUTLINE: True},
        **geometry_of(layer),
    )
    viewer.layers.selection.active = active if active in viewer.layers else layer
    dims, shown = viewer.dims, [axis + viewer.dims.ndim - layer.ndim for axis in sorted((y, x))]
    dims.ndisplay = 2
    if sorted(dims.displayed) != shown:
        dims.order = (*(axis for axis in dims.order if axis not in shown), *shown)
    slide_into(viewer, outline)
    viewer.fit_to_view(layers=[outline], margin=1 - max(sides) / seen * 0.75)


def _edges(box: Box, y: int, x: int) -> np.ndarray:
    """(edges, start and step, axes). They run between pixels."""
    top, bottom, left, right = (at - 0.5 for a in (y, x) for at in (box[a].start, box[a].stop))
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    planes = [[0] if a in (y, x) else np.r_[span][:_MOST_PLANES] for a, span in enumerate(box)]
    starts = np.array(list(product(*planes)), float)[:, None].repeat(len(corners), 1)
    starts[..., [y, x]] = corners
    return np.stack([starts, np.roll(starts, -1, 1) - starts], 2).reshape(-1, 2, len(box))
