"""Taking the view to a layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def slide_into(viewer: Any, layer: Any) -> None:
    """Move each slider to the nearest plane that a layer has."""
    dims, (low, high) = viewer.dims, layer.extent.world
    for axis in dims.not_displayed:
        if (own := axis - (dims.ndim - layer.ndim)) >= 0:
            dims.set_point(axis, np.clip(dims.point[axis], low[own], high[own]))


def pose(viewer: Any) -> dict[str, Any]:
    """What `camera.update` takes to show this view again."""
    return {"center": viewer.scene.camera.center, "zoom": viewer.scene.camera.zoom}


def is_zoomed_into(viewer: Any, layers: Sequence[Any]) -> bool:
    """Whether some of them is too large for the canvas."""
    earlier = pose(viewer)
    viewer.fit_to_view(layers=layers, margin=0)
    fitting = viewer.scene.camera.zoom
    viewer.scene.camera.update(earlier)
    return earlier["zoom"] > fitting
