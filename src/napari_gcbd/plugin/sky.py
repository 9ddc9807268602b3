"""Showing FITS images as astronomers do. Only the camera and the colour map change."""

from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
from napari.utils.colormaps import Colormap
from numpy.typing import NDArray

from napari_gcbd.files import formats
from napari_gcbd.files.colours import to_rgb
from napari_gcbd.files.image import Image

ROWS_RISE = "gcbd_rows_rise"  # in a layer's metadata: its first row belongs at the bottom
# In units of the sky's σ. The stretch is Lupton et al.'s (PASP 116, 133, 2004).
_BLACK = -2.0  # so that 2% of the sky is clipped
_LINEAR_TO = 4.0  # above black; from there on it is logarithmic
_WHITE = (10.0, 300.0)  # napari's table has 1,024 steps, and a wider range would band the sky
_CONTROL_POINTS = 64


def is_fits(image: Image) -> bool:
    origin = image.origin
    return origin is not None and formats.suffix_of(origin.files[0]) in formats.FITS_SUFFIXES


def rows_rise(image: Image) -> bool:
    """FITS puts the first row at the bottom, unless a camera's software has said otherwise."""
    header = getattr(image.origin, "header", {})
    return str(header.get("ROWORDER", "")).strip().upper() != "TOP-DOWN"


def stretch(values: NDArray, colour: str) -> dict[str, Any]:
    """A layer's looks, from a sample of its finite values. Empty if the sky has no spread."""
    if not values.size:
        return {}
    # Sources add light, so the sky's σ is read from its darker half.
    one_sigma_low, sky, bright = np.percentile(values, (15.87, 50, 99.9))
    if not (sigma := sky - one_sigma_low) > 0:
        return {}
    white = np.clip((bright - sky) / sigma, *_WHITE)
    softening = round((white - _BLACK) / _LINEAR_TO)
    shades = np.linspace(0, 1, _CONTROL_POINTS)
    controls = np.sinh(shades * np.arcsinh(softening))
    tint = "" if colour == "#ffffff" else f" {colour}"
    colormap = Colormap(
        np.outer(shades, to_rgb(colour)) / 255,
        controls=controls / controls[-1],
        name=f"asinh {softening}{tint}",
    )
    limits = float(sky + _BLACK * sigma), float(sky + white * sigma)
    return {"colormap": colormap, "contrast_limits": limits}


class _Orientation:
    """The viewer has one camera, so the file that was opened last decides which way is up."""

    def __init__(self, viewer: Any) -> None:
        self._viewer, self._usual = proxy(viewer), None
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)

    def _on_inserted(self, event: Any) -> None:
        layer, camera = event.value, self._viewer.scene.camera
        if layer.metadata.get(ROWS_RISE):
            self._usual = self._usual or camera.orientation2d
            camera.orientation2d = ("up", "right")
        elif hasattr(layer, "rgb") and (layer.source.path or "axes" in layer.metadata):
            self._restore()

    def _on_removed(self) -> None:
        if not any(layer.metadata.get(ROWS_RISE) for layer in self._viewer.layers):
            self._restore()

    def _restore(self) -> None:
        if self._usual is not None:
            self._viewer.scene.camera.orientation2d, self._usual = self._usual, None


_watched: WeakKeyDictionary[Any, _Orientation] = WeakKeyDictionary()


def keep_upright(viewer: Any) -> None:
    """From now on, turn this viewer's camera to suit the layers that are added."""
    if viewer is not None and viewer not in _watched:
        _watched[viewer] = _Orientation(viewer)
