"""The controls under a result: what to look at, and how strong it is."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QButtonGroup, QGridLayout, QLabel, QPushButton, QSlider, QWidget

from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import comparison
from napari_gcbd.plugin.comparison import FLIP_KEY, comparison_in
from napari_gcbd.plugin.widgets.parts import Text, row

_VIEWS = {
    comparison.INPUT: f"The noisy image. The key {FLIP_KEY} flips between it and the result.",
    comparison.RESULT: f"The key {FLIP_KEY} flips between it and the input.",
    comparison.SIDE_BY_SIDE: "The input on the left, and the result on the right.",
    comparison.RESIDUAL: "What was removed. It should look like noise, and show no structure.",
}


class Compare(QWidget):
    """Hidden while the viewer has no result."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.comparison = comparison_in(viewer)
        self.buttons = {view: QPushButton(view) for view in _VIEWS}
        self.slider, self.percent = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.problem, self._group = Text(), QButtonGroup(self)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for index, (view, button) in enumerate(self.buttons.items()):
            button.setCheckable(True)
            button.setToolTip(_VIEWS[view])
            self._group.addButton(button, index)
            layout.addWidget(button, *divmod(index, 2))
        self.slider.setRange(0, 100)
        self.slider.setToolTip("Blends the result with the input. What you see is what is saved.")
        layout.addWidget(row(QLabel("Strength"), self.slider, self.percent, wide=1), 2, 0, 1, 2)
        layout.addWidget(self.problem, 3, 0, 1, 2)
        self._group.idClicked.connect(self._show_view)
        self.slider.valueChanged.connect(self._set_strength)
        self.comparison.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        self.setHidden(not self.comparison.pairs)
        self.buttons[self.comparison.view].setChecked(True)
        self.slider.blockSignals(True)
        self.slider.setValue(round(100 * self.comparison.strength))
        self.slider.blockSignals(False)
        self.percent.setText(f"{self.comparison.strength:.0%}")

    def _show_view(self, index: int) -> None:
        self._attempt(self.comparison.show, list(_VIEWS)[index])

    def _set_strength(self, percent: int) -> None:
        self._attempt(self.comparison.set_strength, percent / 100)

    def _attempt(self, action: Any, value: Any) -> None:
        self.problem.say("")
        try:
            action(value)
        except GCBDError as error:  # the input's file has gone, or changed
            self.problem.say(str(error))
            self.refresh()
