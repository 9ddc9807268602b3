"""Plots and pictures in a dock, and the live pair of them that training shows."""

import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from napari.utils.theme import get_theme
from numpy.typing import NDArray
from qtpy.QtCore import Qt, QTimer
from qtpy.QtGui import QPainter, QPaintEvent, QWheelEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_gcbd.checks.report.drawing import draw
from napari_gcbd.checks.report.figures import Plot, Series
from napari_gcbd.plugin.contrast import finite_limits
from napari_gcbd.plugin.status import Status
from napari_gcbd.plugin.widgets.parts import Text, as_qimage, column, in_pairs

_BLANK = np.zeros((1, 1, 1))
_MOST_POINTS = 400
_REDRAW_MS = 1000  # a drawing takes the viewer's thread for some tens of these


class PlotView(FigureCanvasQTAgg):
    def __init__(self, height: int) -> None:
        super().__init__()
        self.setFixedHeight(height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_plot(self, plot: Plot, theme: str) -> None:
        colours = get_theme(theme)
        draw(plot, self.figure, colours.text.as_hex())
        self.figure.set_facecolor(colours.background.as_hex())
        self.draw_idle()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the dock scrolls


class Picture(QWidget):
    def __init__(self, shades: NDArray = _BLANK) -> None:
        super().__init__()
        self.image = as_qimage(shades)
        self.setFixedHeight(128)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def captioned(self, caption: str) -> QWidget:
        label = Text(caption)
        label.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        return column(self, label)

    def paintEvent(self, _: QPaintEvent | None) -> None:
        scaled = self.image.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        QPainter(self).drawImage((self.width() - scaled.width()) // 2, 0, scaled)


class Charts(QWidget):
    """Hidden until there is something to show."""

    def __init__(self, curve: str, captions: tuple[str, str]) -> None:
        super().__init__()
        self.plot, self.pictures = PlotView(height=130), (Picture(), Picture())
        self.line, self._title, self._theme = Series("", np.zeros(0), np.zeros(0)), curve, "dark"
        self._preview: object = None
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._redraw)
        column(self.plot, in_pairs(map(Picture.captioned, self.pictures, captions)), holder=self)
        self.hide()

    def set_theme(self, name: str) -> None:
        self._theme = name
        if self.line.y.size:
            self._redraw()

    def _redraw(self) -> None:
        self.plot.show_plot(Plot(self._title, "", "", (self.line,)), self._theme)

    def show_status(self, status: Status) -> None:
        self.setVisible(bool(status.losses) or status.preview is not None)
        self.plot.setVisible(bool(status.losses))
        group = len(status.losses) // _MOST_POINTS + 1
        count = len(status.losses) // group
        means = np.reshape(status.losses[: count * group], (count, group)).mean(1)
        if not np.array_equal(means, self.line.y) and not self._timer.isActive():
            self._timer.start(_REDRAW_MS if self.line.y.size else 0)
        self.line = Series("", np.arange(1, count + 1) * group, means)
        if status.preview is not self._preview:
            self._preview = status.preview
            self._show_pair(status.preview or (_BLANK[0], _BLANK[0]))

    def _show_pair(self, pair: tuple[NDArray, NDArray]) -> None:
        limits = finite_limits(pair[0], 0.5)  # shared, or the two could not be compared
        for picture, values in zip(self.pictures, pair, strict=True):
            picture.image = as_qimage(np.interp(values, limits, (0, 255))[..., None])
            picture.update()
