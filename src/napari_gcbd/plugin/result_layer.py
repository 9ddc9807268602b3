"""The layers of a result: over their sources, and plainly unfinished until the last tile is in."""

import time
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QTimer

from napari_gcbd.arrays.containers import rewrap
from napari_gcbd.plugin.channels import inserted
from napari_gcbd.plugin.contrast import finite_limits
from napari_gcbd.plugin.filling import Filling
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.sources import UNFINISHED, Source, remove_layers

_LOOKS = (
    *("colormap", "gamma", "opacity", "blending", "rgb"),
    *("interpolation2d", "interpolation3d", "rendering", "projection_mode"),
)
_FIRST_DRAW_MS = 30
_REST_PER_REDRAW = 20  # times as long as a redraw took


def in_view(viewer: Any, source: Source, layer: Image | None = None) -> tuple[int, ...]:
    """The index in the image of the middle of the view, as a `layer` over it has that."""
    layer = source.layer if layer is None else layer
    index = np.array(layer.world_to_data(viewer.dims.point))
    middle = layer.corner_pixels.mean(0) * layer.downsample_factors[layer.data_level]
    shown = _shown_axes(viewer, layer)
    index[shown] = middle[shown]
    index = np.r_[np.rint(index), [0] * layer.rgb]
    inside = tuple(int(i) for i in index.clip(0, np.subtract(layer.data.shape, 1)))
    return inside if source.channel_axis is None else inserted(inside, source.channel_axis, 0)


def _shown_axes(viewer: Any, layer: Image) -> list[int]:
    extra = viewer.dims.ndim - layer.ndim
    return [axis - extra for axis in viewer.dims.displayed if axis >= extra]


def layer_like(original: Image, data: Any, **options: Any) -> Image:
    """A layer with the looks of another."""
    looks = {name: getattr(original, name) for name in _LOOKS}
    limits = finite_limits(np.array(original.contrast_limits), 0)
    layer = Image(data, contrast_limits=limits, **looks | options)
    layer.contrast_limits_range = finite_limits(np.array(original.contrast_limits_range), 0)
    return layer


def channels_lit(source: Source) -> list[bool]:
    """A channel that the user has turned off is off in the result too."""
    visible = [layer.visible for layer in source.layers]
    return visible if any(visible) else [True] * len(visible)


class ResultLayers:
    """Shows a `Filling` while its job runs. A job that does not finish takes the layers with it.

    Its owner must keep it alive. Only its methods are connected to signals: see `Job._release`.
    """

    def __init__(
        self,
        viewer: Any,
        source: Source,
        filling: Filling,
        job: Job,
        word: str = "denoised",
        looks: dict[str, Any] | None = None,
    ) -> None:
        self._looks = looks or {}  # a map's, where they are not its source's
        self.viewer, self.source, self.filling, self.job = viewer, source, filling, job
        self._word, self._lit, self._finished = word, channels_lit(source), False
        self._drawn, self._next_redraw = 0, 0.0
        self._metadata = source.derived_metadata(word)
        self._pyramids = list(zip(*map(source.parts, filling.views()), strict=True))
        self.layers = [self._add_layer(index) for index in range(len(source.layers))]
        # Adding a layer is napari's longest step, so the first drawing waits for another turn.
        QTimer.singleShot(_FIRST_DRAW_MS, self._reveal)
        viewer.layers.events.removed.connect(self._on_removed)
        job.changed.connect(self._follow)
        job.ended.connect(self._close)

    def _add_layer(self, index: int) -> Image:
        original, levels = self.source.layers[index], list(self._pyramids[index])
        multiscale = len(levels) > 1
        if multiscale and original.ndim == 2:
            # napari reads a 2D pyramid's coarsest level whole, once, so it must be a real array.
            levels[-1] = levels[-1][:]
        # Added to the input, the finished tiles would show half its noise, and twice its light.
        covers = original.blending == "additive" and index == self._lit.index(True)
        layer = layer_like(
            original,
            levels if multiscale else levels[0],
            multiscale=multiscale,
            name=self._unfinished_name(original),
            metadata=self._metadata[index] | {UNFINISHED: True},
            visible=False,
            blending="translucent_no_depth" if covers else original.blending,
            **self.source.geometry,
        )
        for name, value in self._looks.items():
            setattr(layer, name, value)
        return self.viewer.add_layer(layer)

    def _reveal(self) -> None:
        if not self._finished:
            for layer, lit in zip(self.layers, self._lit, strict=True):
                layer.visible = lit

    def _unfinished_name(self, original: Image) -> str:
        if self.filling.is_preview:
            return f"preview, unfinished: {original.name}"
        return f"unfinished {int(100 * self.filling.done.mean())}%: {original.name}"

    def _follow(self) -> None:
        if self._finished:
            return
        self.filling.focus = in_view(self.viewer, self.source, self.layers[0])
        self.job.status.rough = self.filling.is_preview
        for layer, original in zip(self.layers, self.source.layers, strict=True):
            if not layer.name.startswith(name := self._unfinished_name(original)):
                layer.name = name
        started, ready = time.monotonic(), self._tiles_in_view()
        if ready != self._drawn and started >= self._next_redraw:
            for layer, pyramid in zip(self.layers, self._pyramids, strict=True):
                if layer.multiscale and isinstance(layer.data[-1], np.ndarray):
                    layer.data[-1][:] = pyramid[-1][:]
                layer.refresh(extent=False)
            self._drawn = ready
            self._next_redraw = started + _REST_PER_REDRAW * (time.monotonic() - started)

    def _tiles_in_view(self) -> int:
        every = range(len(self.source.axes))
        of_layer = self.source.for_layer(every)
        shown = [of_layer[axis] for axis in _shown_axes(self.viewer, self.layers[0])]
        return hash(self.filling.ready_in_view([*shown, *set(every).difference(of_layer)]))

    def finish(self, findings: dict[str, Any]) -> list[Image]:
        self._reveal()
        self._finished = True
        pyramids = zip(*map(self.source.parts, self.filling.levels), strict=True)
        each = zip(self.layers, self.source.layers, pyramids, self._metadata, strict=True)
        for layer, original, levels, metadata in each:
            layer.data = list(levels) if layer.multiscale else rewrap(levels[0], original.data)
            layer.metadata = metadata | findings
            layer.name = f"{original.name} {self._word}"
            layer.blending = self._looks.get("blending", original.blending)
            if layer.blending == "additive":  # or the screen would show the sum of the two
                original.visible = False
        self.viewer.status = "Ready"  # it names the unfinished layer until the mouse moves
        return self.layers

    def _on_removed(self, event: Any) -> None:
        if event.value in self.layers and not self._finished:
            self.job.cancel()

    def _close(self) -> None:
        self.viewer.layers.events.removed.disconnect(self._on_removed)
        if not self._finished:
            remove_layers(self.viewer, self.layers)
