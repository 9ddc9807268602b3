"""A check's figures in a dock, in napari's theme."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtWidgets import QGridLayout, QVBoxLayout, QWidget

from napari_gcbd.checks.report.figures import Figure, Pictures, Plot, Table
from napari_gcbd.plugin.widgets.charts import Picture, PlotView
from napari_gcbd.plugin.widgets.parts import Text


def widget_for(figure: Figure, theme: str) -> QWidget:
    if isinstance(figure, Plot):
        view = PlotView(height=215)
        view.show_plot(figure, theme)
        return view
    return _pictures(figure) if isinstance(figure, Pictures) else _table(figure)


def stacked(widgets: list[QWidget]) -> QWidget:
    holder = QWidget()
    column = QVBoxLayout(holder)
    column.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        column.addWidget(widget)
    return holder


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
            label.setWordWrap(" " in cell and (row == 0 or column == 0))
            label.setStyleSheet(f"font-size: 8pt; font-weight: {'normal' if row else 'bold'}")
            side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
            grid.addWidget(label, row, column, side)
    return stacked([holder, Text(table.caption)])
