"""The layer of a result: over its source, and plainly unfinished until its last tile is in."""

import time
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QTimer

from napari_gcbd.arrays.containers import rewrap
from napari_gcbd.plugin.contrast import finite_limits
from napari_gcbd.plugin.filling import Filling
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.sources import UNFINISHED, Source

_LOOKS = ("colormap", "gamma", "interpolation2d", "rendering", "blending", "projection_mode", "rgb")
_FIRST_DRAW_MS = 30
_REST_PER_REDRAW = 20  # times as long as a redraw took


def in_view(viewer: Any, layer: Image) -> tuple[int, ...]:
    """The index in the layer's array of the middle of what the viewer shows."""
    index = np.array(layer.world_to_data(viewer.dims.point))
    middle = layer.corner_pixels.mean(0) * layer.downsample_factors[layer.data_level]
    shown = _shown_axes(viewer, layer)
    index[shown] = middle[shown]
    index = np.r_[np.rint(index), [0] * layer.rgb]
    return tuple(int(i) for i in index.clip(0, np.subtract(layer.data.shape, 1)))


def _shown_axes(viewer: Any, layer: Image) -> list[int]:
    extra = viewer.dims.ndim - layer.ndim
    return [axis - extra for axis in viewer.dims.displayed if axis >= extra]


class ResultLayer:
    """Shows a `Filling` while its job runs. A job that does not finish takes the layer with it."""

    def __init__(self, viewer: Any, source: Source, filling: Filling, job: Job) -> None:
        self.viewer, self.source, self.filling, self.job = viewer, source, filling, job
        self._drawn, self._next_redraw = 0, 0.0
        self._views: list[Any] = [*filling.views()]
        self._coarsest: Any = self._views[-1]
        if source.levels > 1 and source.layer.ndim == 2:
            # napari reads a 2D pyramid's coarsest level whole, once, so it must be a real array.
            self._views[-1] = self._coarsest[:]
        # Added to its source, a preview would show half the noise for as long as training takes.
        self._covers = filling.is_preview and source.layer.blending == "additive"
        self.layer = self._add_layer()
        viewer.layers.events.removed.connect(self._on_removed)
        job.changed.connect(lambda: self._follow())  # Qt holds no method's object alive
        job.ended.connect(lambda: self._close())

    def _add_layer(self) -> Image:
        original, multiscale = self.source.layer, self.source.levels > 1
        looks = {name: getattr(original, name) for name in _LOOKS}
        layer = Image(
            self._views if multiscale else self._views[0],
            multiscale=multiscale,
            name=self._unfinished_name(),
            metadata={**self.source.metadata, UNFINISHED: True},
            contrast_limits=finite_limits(np.array(original.contrast_limits), 0),
            visible=False,
            **looks | ({"blending": "translucent"} if self._covers else {}),
            **self.source.geometry,
        )
        layer.contrast_limits_range = finite_limits(np.array(original.contrast_limits_range), 0)
        self.viewer.add_layer(layer)
        # Adding a layer is napari's longest step, so the first drawing waits for another turn.
        QTimer.singleShot(_FIRST_DRAW_MS, lambda: setattr(layer, "visible", True))
        return layer

    def _unfinished_name(self) -> str:
        if self.filling.is_preview:
            return f"preview, unfinished: {self.source.name}"
        return f"unfinished {int(100 * self.filling.done.mean())}%: {self.source.name}"

    def _follow(self) -> None:
        self.filling.focus = in_view(self.viewer, self.layer)
        self.job.status.rough = self.filling.is_preview
        if not self.layer.name.startswith(name := self._unfinished_name()):
            self.layer.name = name
        started, ready = time.monotonic(), self._tiles_in_view()
        if ready != self._drawn and started >= self._next_redraw:
            if isinstance(self._views[-1], np.ndarray):
                self._views[-1][:] = self._coarsest[:]
            self.layer.refresh(extent=False)
            self._drawn = ready
            self._next_redraw = started + _REST_PER_REDRAW * (time.monotonic() - started)

    def _tiles_in_view(self) -> int:
        return hash(self.filling.ready_in_view(_shown_axes(self.viewer, self.layer)))

    def finish(self, provenance: Any) -> Image:
        levels = self.filling.levels
        self.layer.data = levels if self.layer.multiscale else rewrap(levels[0], self.source.data)
        self.layer.metadata = {**self.source.metadata, "provenance": provenance}
        self.layer.name = f"{self.source.name} denoised"
        self.viewer.status = "Ready"  # it names the unfinished layer until the mouse moves
        self.layer.visible = True
        if self._covers:
            self.layer.blending = "additive"
        if self.layer.blending == "additive":  # or the screen would show the sum of the two
            self.source.layer.visible = False
        return self.layer

    def _on_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.job.cancel()

    def _close(self) -> None:
        self.viewer.layers.events.removed.disconnect(self._on_removed)
        if self.job.state != "done" and self.layer in self.viewer.layers:
            self.viewer.layers.remove(self.layer)
