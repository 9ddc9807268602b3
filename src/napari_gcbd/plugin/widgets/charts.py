"""The live curve and the pair of pictures that training shows."""

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPainter, QPaintEvent
from qtpy.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from napari_gcbd.plugin.contrast import finite_limits
from napari_gcbd.plugin.status import Status

_MOST_POINTS = 400
_LINE = "#4a7dff"  # stands out in dark and light themes


class Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.setFixedHeight(128)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set(self, values: NDArray, limits: tuple[float, float]) -> None:
        grey = np.interp(np.nan_to_num(values, nan=limits[0]), limits, (0, 255)).astype(np.uint8)
        height, width = grey.shape
        pixels = grey.tobytes()
        self.image = QImage(pixels, width, height, width, QImage.Format.Format_Grayscale8).copy()
        self.update()

    def paintEvent(self, _: QPaintEvent | None) -> None:
        if not self.image.isNull():
            scaled = self.image.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
            QPainter(self).drawImage((self.width() - scaled.width()) // 2, 0, scaled)


class Charts(QWidget):
    """Hidden until there is something to show."""

    def __init__(self, curve: str, captions: tuple[str, str]) -> None:
        super().__init__()
        self.plot, self.pictures = pg.PlotWidget(background=None), (Picture(), Picture())
        self.line, self._title = self.plot.plot(antialias=True), curve
        self._preview: object = None
        self.plot.setFixedHeight(130)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.plot.setMouseEnabled(False, False)
        self.plot.setMenuEnabled(False)
        self.plot.hideButtons()
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.plot, 0, 0, 1, 2)
        for column, caption in enumerate(captions):
            layout.addWidget(self.pictures[column], 1, column)
            layout.addWidget(QLabel(caption), 2, column, Qt.AlignmentFlag.AlignHCenter)
            layout.setColumnStretch(column, 1)
        self.hide()

    def set_theme(self, name: str) -> None:
        theme = get_theme(name)
        text = theme.text.as_hex()
        self.line.setPen(_LINE, width=2)
        self.plot.setTitle(self._title, color=text, size="9pt")
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setPen(theme.secondary.as_hex())
            self.plot.getAxis(side).setTextPen(text)

    def show_status(self, status: Status) -> None:
        self.setVisible(bool(status.losses) or status.preview is not None)
        self.plot.setVisible(bool(status.losses))
        group = len(status.losses) // _MOST_POINTS + 1
        count = len(status.losses) // group
        means = np.reshape(status.losses[: count * group], (count, group)).mean(1)
        self.line.setData(np.arange(1, count + 1) * group, means)
        if status.preview is not self._preview:
            self._preview = status.preview
            self._show_pair(status.preview or (np.zeros((1, 1)), np.zeros((1, 1))))

    def _show_pair(self, pair: tuple[NDArray, NDArray]) -> None:
        limits = finite_limits(pair[0], 0.5)  # shared, or the two could not be compared
        for picture, values in zip(self.pictures, pair, strict=True):
            picture.set(values, limits)
