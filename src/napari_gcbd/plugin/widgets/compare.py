"""The controls under a result: what to look at, and how strong it is."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QButtonGroup, QLabel, QPushButton, QSlider, QWidget

from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin.blurring import blur_inputs
from napari_gcbd.plugin.channels import channel_name
from napari_gcbd.plugin.comparison import (
    BLUR,
    FLIP_KEY,
    INPUT,
    RESIDUAL,
    RESULT,
    SIDE_BY_SIDE,
    comparison_in,
)
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.status import STAGES
from napari_gcbd.plugin.widgets.movie import MovieTools
from napari_gcbd.plugin.widgets.parts import Text, column, row

_VIEWS = {
    INPUT: f"The noisy image. The key {FLIP_KEY} flips between it and the result.",
    RESULT: f"The key {FLIP_KEY} flips between it and the input.",
    RESIDUAL: "What was removed. It should look like noise, and show no structure.",
    SIDE_BY_SIDE: "Left: the input. Right: the result.",
    BLUR: "The best that a plain Gaussian blur can do on the left, and the result on the right.",
}


class Compare(QWidget):
    """Hidden while the viewer has no result."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.comparison, self.movie = comparison_in(viewer), MovieTools(viewer)
        self.job: Job | None = None  # that makes the blur
        self.buttons = {view: QPushButton(view) for view in _VIEWS}
        self.slider, self.percent = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.caption, self.problem, self._group = Text(), Text(), QButtonGroup(self)
        for index, (view, button) in enumerate(self.buttons.items()):
            button.setCheckable(True)
            button.setToolTip(_VIEWS[view])
            self._group.addButton(button, index)
        self.slider.setRange(0, 100)
        self.slider.setToolTip("Blends the result with the input. What you see is what is saved.")
        buttons = list(self.buttons.values())
        views = row(*buttons[:3], wide=None), row(*buttons[3:], wide=None)
        strength = row(QLabel("Strength"), self.slider, self.percent, wide=1)
        column(*views, self.caption, strength, self.problem, self.movie, holder=self)
        self._group.idClicked.connect(self._show_view)
        self.slider.valueChanged.connect(self._set_strength)
        self.comparison.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """Whatever has changed, the user is no longer waiting for a blur."""
        if self.job is not None:
            self.job.cancel()
        self.setHidden(not self.comparison.pairs)
        self.buttons[self.comparison.view].setChecked(True)
        self.slider.blockSignals(True)
        self.slider.setValue(round(100 * self.comparison.strength))
        self.slider.blockSignals(False)
        self.percent.setText(f"{self.comparison.strength:.0%}")
        captions = {SIDE_BY_SIDE: _VIEWS[SIDE_BY_SIDE], BLUR: self._of_blur()}
        self.caption.say(captions.get(self.comparison.view, ""))

    def _of_blur(self) -> str:
        lit = self.comparison.lit
        widths = [
            f"{blurred.words} for {channel_name(source)}" if len(lit) > 1 else blurred.words
            for result, source in lit
            if (blurred := self.comparison.blurred(result))
        ]
        return f"Left: the best plain Gaussian blur ({'; '.join(widths)}). Right: the result."

    def _show_view(self, index: int) -> None:
        view = list(_VIEWS)[index]
        self._attempt(self._blur if view == BLUR else self.comparison.show, view)

    def _blur(self, view: str) -> None:
        if self.job is not None and self.job.state == "running":
            return
        if (job := blur_inputs(self.comparison)) is None:
            self.comparison.show(view)
            return
        self.job = job
        job.changed.connect(self._follow_blur)
        job.ended.connect(self._follow_blur)
        self.destroyed.connect(job.cancel)
        self.caption.say(f"{STAGES['blur']}…")

    def _follow_blur(self) -> None:
        if self.job is None or self.job.state == "cancelled":
            return
        if self.job.state == "done":
            self._attempt(self.comparison.show, BLUR)
        elif self.job.state == "failed":
            self.refresh()
            self.problem.say(self.job.error)
        elif self.job.status.stage:
            self.caption.say(str(self.job.status))

    def _set_strength(self, percent: int) -> None:
        self._attempt(self.comparison.set_strength, percent / 100)

    def _attempt(self, action: Any, value: Any) -> None:
        self.problem.say("")
        try:
            action(value)
        except GCBDError as error:  # the input's file has gone, or changed
            self.problem.say(str(error))
            self.refresh()
