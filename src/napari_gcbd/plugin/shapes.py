"""The region that the user has drawn in a Shapes layer."""

from typing import Any

import numpy as np
from napari.layers import Image, Shapes
from numpy.typing import NDArray

_ROUND = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def drawn_shape(layer: Any) -> NDArray | None:
    """The outline, in the world, of a Shapes layer's selected or else newest shape."""
    if not isinstance(layer, Shapes) or not layer.data:
        return None
    index = max(layer.selected_data, default=-1)
    outline = layer.data[index]
    if layer.shape_type[index] == "ellipse":  # napari keeps the corners of its box
        half_axes = np.diff(outline[:3], axis=0) / 2
        outline = outline.mean(0) + np.column_stack([np.cos(_ROUND), np.sin(_ROUND)]) @ half_axes
    return np.array([layer.data_to_world(point) for point in outline])


def on_image(viewer: Any, outline: NDArray, layer: Image) -> NDArray:
    """In a layer's indices. The sliders give those of any axes that the shape lacks."""
    lacking = viewer.dims.point[: -outline.shape[1]]
    return np.array([layer.world_to_data([*lacking, *point]) for point in outline])
