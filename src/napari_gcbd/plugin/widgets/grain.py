"""Noise or specimen? Two small previews, for a grain that is in doubt."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QToolButton, QWidget

from napari_gcbd.plugin.contrast import finite_limits
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.trial import GRAIN_SIDE, GRAINS
from napari_gcbd.plugin.widgets.choices import ROWS
from napari_gcbd.plugin.widgets.parts import Text, as_qimage, column, row


class GrainChoice(QWidget):
    """Hidden until its previews are ready. `chosen` gives the value for `grain`."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.job: Job | None = None
        self.buttons = {grain: QToolButton() for grain in GRAINS}
        for grain, button in self.buttons.items():
            button.setText(ROWS["grain"].titles[grain])
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(GRAIN_SIDE, GRAIN_SIDE))
            button.clicked.connect(partial(self._choose, grain))
        question = Text("The grain may be specimen, so it was kept. Click what it is:")
        column(question, row(*self.buttons.values(), wide=None), holder=self)
        self.hide()

    def offer(self, previews: Job) -> None:
        self.withdraw()
        self.job = previews
        previews.ended.connect(self._show)
        self.destroyed.connect(previews.cancel)

    def withdraw(self) -> None:
        if self.job is not None:
            self.job.cancel()
        self.hide()

    def _choose(self, grain: str, _: bool = False) -> None:
        self.chosen.emit(grain)

    def _show(self) -> None:
        if self.job is None or self.job.state == "cancelled":
            return
        crops = self.job.result or {}  # if the previews failed, the choice still stands
        for grain, button in self.buttons.items():
            button.setIcon(_icon(crops[grain], crops["specimen"]) if crops else QIcon())
        self.show()


def _icon(crop: NDArray, like: NDArray) -> QIcon:
    """Both are shown at the contrast of the one with the grain."""
    limits = (finite_limits(colour, percent=2) for colour in like)
    shades = [np.interp(*own, (0, 255)) for own in zip(crop, limits, strict=True)]
    return QIcon(QPixmap(as_qimage(np.dstack(shades[: 3 if len(crop) >= 3 else 1]))))
