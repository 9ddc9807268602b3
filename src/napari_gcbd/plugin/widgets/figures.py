"""A check's figures in a dock, in napari's theme."""

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import Theme
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QWheelEvent
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QVBoxLayout, QWidget

from napari_gcbd.evidence.figures import COLOURS, Figure, Pictures, Plot, Table
from napari_gcbd.plugin.widgets.charts import Picture
from napari_gcbd.plugin.widgets.parts import Text

_BAND = (60, 170, 100, 45)


def widget_for(figure: Figure, theme: Theme) -> QWidget:
    if isinstance(figure, Plot):
        return PlotView(figure, theme)
    return _pictures(figure) if isinstance(figure, Pictures) else _table(figure)


def stacked(widgets: list[QWidget]) -> QWidget:
    holder = QWidget()
    column = QVBoxLayout(holder)
    column.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        column.addWidget(widget)
    return holder


class PlotView(pg.PlotWidget):
    def __init__(self, plot: Plot, theme: Theme) -> None:
        super().__init__(background=None, enableMenu=False)
        text = theme.text.as_hex()
        self.setFixedHeight(215)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        key = " ".join(
            f"<span style='color: {colour}'>●</span> {series.label}"
            for series, colour in zip(plot.series, COLOURS, strict=True)
        )
        self.setTitle(f"<center><b>{plot.title}</b><br>{key}</center>", color=text, size="9pt")
        self.plotItem.titleLabel.setMaximumHeight(40)
        self.plotItem.layout.setRowFixedHeight(0, 40)
        across, up = plot.scales()
        for side, scale, label in (("bottom", across, plot.x_label), ("left", up, plot.y_label)):
            axis = self.getAxis(side)
            axis.setPen(theme.secondary.as_hex())
            axis.setTextPen(text)
            axis.enableAutoSIPrefix(False)
            axis.setTicks([scale.ticks()])
            axis.setLabel(label, color=text)
        self.setRange(xRange=across[:2], yRange=up[:2], padding=0)
        self._draw(plot)

    def _draw(self, plot: Plot) -> None:
        if plot.band:
            clear = pg.mkPen(None)
            self.addItem(pg.LinearRegionItem(plot.band, "horizontal", _BAND, clear, movable=False))
        for series, points, colour in zip(plot.series, plot.placed(), COLOURS, strict=True):
            pen = None if series.style == "points" else pg.mkPen(colour, width=2)
            symbol = None if series.style == "line" else "o"
            dots = {"symbol": symbol, "symbolSize": 5, "symbolBrush": colour, "symbolPen": None}
            self.plot(points.x, points.y, pen=pen, antialias=True, **(dots if symbol else {}))
            if series.error is not None:
                bars = np.repeat(points.x, 2), np.ravel([points.low, points.high], "F")
                self.plot(*bars, pen=colour, connect="pairs")

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the dock scrolls


def _pictures(pictures: Pictures) -> QWidget:
    holder = QWidget()
    grid = QGridLayout(holder)
    grid.setContentsMargins(0, 0, 0, 0)
    for index, (caption, pixels) in enumerate(pictures.images.items()):
        view, label, (height, width, _) = Picture(), Text(caption), pixels.shape
        data = pixels.tobytes()
        view.image = QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
        label.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
        row, column = divmod(index, 2)
        grid.addWidget(view, 2 * row, column)
        grid.addWidget(label, 2 * row + 1, column)
        grid.setColumnStretch(column, 1)
    return holder


def _table(table: Table) -> QWidget:
    holder = QWidget()
    grid = QGridLayout(holder)
    grid.setContentsMargins(0, 6, 0, 0)
    grid.setSpacing(2)
    for row, cells in enumerate([table.header, *table.rows]):
        for column, cell in enumerate(cells):
            label = Text(cell)
            label.setWordWrap(False)
            label.setStyleSheet(f"font-size: 8pt; font-weight: {'normal' if row else 'bold'}")
            side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
            grid.addWidget(label, row, column, side)
    return stacked([holder, Text(table.caption)])
