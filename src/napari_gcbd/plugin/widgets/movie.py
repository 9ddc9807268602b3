"""For a stack's result: playing a trial, and the trace of a drawn region."""

from itertools import zip_longest
from typing import TYPE_CHECKING, Any, cast
from weakref import ReferenceType, ref

import numpy as np
from napari.layers import Shapes
from napari.settings import get_settings
from qtpy.QtCore import QTimer, Signal
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QLayout, QPushButton, QWidget

from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin.camera import slide_into
from napari_gcbd.plugin.comparison import RESULT, comparison_in
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.shapes import drawn_shape
from napari_gcbd.plugin.sources import geometry_of
from napari_gcbd.plugin.tracing import stack_axis, trace_plots
from napari_gcbd.plugin.trial import TRIAL
from napari_gcbd.plugin.widgets.parts import Text, button, column, row

if TYPE_CHECKING:
    from napari_gcbd.plugin.widgets.charts import PlotView

_TRACED = "gcbd_traced"  # in the metadata of a layer that was made to be drawn in
_SETTLE_MS = 200  # a shape that is dragged is traced no more often


class MovieTools(QWidget):
    """Hidden unless the result has several planes. It traces the Shapes layer last selected."""

    plotted = Signal()  # where there was no plot

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.comparison = viewer, comparison_in(viewer)
        self.play_button = QPushButton("Play")
        self.trace_button = button("Trace a region", self._start_drawing, "Before and after.")
        self.job: Job | None = None
        self.plots: list[PlotView] = []
        self.hint, self._plots = Text(), column()
        self._shapes: ReferenceType[Shapes] | None = None
        self._traced: object = None  # all that the plots depend on
        self._frames, self._settling = QTimer(self), QTimer(self)
        self.play_button.setCheckable(True)
        self.play_button.setToolTip("Loops over the trial's frames.")
        buttons = row(self.play_button, self.trace_button, wide=None)
        column(buttons, self.hint, self._plots, holder=self)
        self._plots.hide()
        self._settling.setSingleShot(True)
        self._settling.timeout.connect(self._trace)
        self._frames.timeout.connect(self._step)
        self.play_button.toggled.connect(self._play)
        self.comparison.changed.connect(self._refresh)
        viewer.layers.selection.events.active.connect(self._watch_shapes)
        viewer.dims.events.point.connect(self._trace_soon)
        viewer.events.theme.connect(self._trace_soon)
        self._watch_shapes()
        self._refresh()

    @property
    def _axis(self) -> int | None:
        """Of the result's layers."""
        return next((stack_axis(result) for result, _ in self.comparison.pairs), None)

    def _refresh(self) -> None:
        is_trial = any(TRIAL in result.metadata for result, _ in self.comparison.pairs)
        self.setHidden(self._axis is None)
        self.play_button.setVisible(is_trial)  # napari's own button plays a whole result
        if self._axis is None or not is_trial:
            self.play_button.setChecked(False)
        self._trace_soon()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.play_button.setChecked(False)
        super().hideEvent(event)

    def _play(self, on: bool) -> None:
        self.play_button.setText("Stop" if on else "Play")
        if on:
            slide_into(self.viewer, self.comparison.pairs[0][0])
            self._frames.start(round(1000 / max(1, abs(get_settings().application.playback_fps))))
        else:
            self._frames.stop()

    def _step(self) -> None:
        if (axis := self._axis) is None:
            return
        trial, dims = self.comparison.pairs[0][0], self.viewer.dims
        index, slider = np.rint(trial.world_to_data(dims.point)), axis - trial.ndim
        index[axis] = index[axis] + 1 if 0 <= index[axis] < trial.data.shape[axis] - 1 else 0
        dims.set_point(dims.ndim + slider, trial.data_to_world(index)[slider])

    def _start_drawing(self) -> None:
        """With only the two axes in view, a shape shows in every plane."""
        self.comparison.show(RESULT)
        if (shapes := self._shapes_layer()) is None:
            placed = geometry_of(self.comparison.pairs[0][1])
            shapes = self.viewer.add_shapes(
                name="traced region",
                metadata={_TRACED: True},
                ndim=2,
                edge_color="yellow",
                face_color="transparent",
                **{key: placed[key][-2:] for key in ("scale", "translate", "units")},
            )
        self.viewer.layers.selection.active = shapes
        shapes.visible, shapes.mode = True, "add_ellipse"
        self.hint.say("Drag over a cell or a spot.")

    def _shapes_layer(self) -> Shapes | None:
        shapes = self._shapes() if self._shapes else None
        return shapes if shapes is not None and shapes in self.viewer.layers else None

    def _watch_shapes(self) -> None:
        if isinstance(active := self.viewer.layers.selection.active, Shapes):
            self._shapes = ref(active)
            active.events.data.connect(self._trace_soon)
            active.events.highlight.connect(self._trace_soon)  # another shape is selected
            self._trace_soon()

    def _trace_soon(self) -> None:
        if not self._settling.isActive():
            self._settling.start(_SETTLE_MS)

    def _trace(self) -> None:
        shape, axis, state = drawn_shape(shapes := self._shapes_layer()), self._axis, None
        if shape is not None and axis is not None:
            lit, point = self.comparison.lit, list(self.viewer.dims.point)
            del point[axis - lit[0][0].ndim]
            shown = [(result.unique_id, id(result.data)) for result, _ in lit]
            state = shape.tolist(), point, shown, self.comparison.strength, self.viewer.theme
        if state == self._traced:
            return
        self._traced = state
        if self.job is not None:
            self.job.cancel()
        if shape is None or axis is None:
            self._show([], "")
            return
        layers = self.viewer.layers
        if self.comparison.view == RESULT and shapes and _TRACED in shapes.metadata:
            layers.move(layers.index(shapes), len(layers))  # a new result has covered it
        try:
            self.job = trace_plots(self.viewer, shape, axis)
        except GCBDError as error:
            self._show([], str(error))
        else:
            self.job.ended.connect(self._take)
            self.destroyed.connect(self.job.cancel)

    def _take(self) -> None:
        if self.job is not None and self.job.state != "cancelled":
            self._show(self.job.result or [], self.job.error)

    def _show(self, plots: list[Any], problem: str) -> None:
        self.hint.say(problem)
        while len(self.plots) < len(plots):
            from napari_gcbd.plugin.widgets.charts import PlotView

            self.plots.append(PlotView(height=200))
            cast(QLayout, self._plots.layout()).addWidget(self.plots[-1])
        for view, plot in zip_longest(self.plots, plots):
            view.setVisible(plot is not None)
            if plot is not None:
                view.show_plot(plot, self.viewer.theme)
        is_first = plots and self._plots.isHidden()
        self._plots.setVisible(bool(plots))
        if is_first:
            self.plotted.emit()
