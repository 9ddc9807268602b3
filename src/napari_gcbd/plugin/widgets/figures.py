"""A check's figures in a dock, in napari's theme."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QWidget

from napari_gcbd.checks.report.figures import Figure, Pictures, Plot, Table
from napari_gcbd.plugin.widgets.charts import Picture, PlotView
from napari_gcbd.plugin.widgets.parts import Text, column, in_pairs


def widget_for(figure: Figure, theme: str) -> QWidget:
    if isinstance(figure, Plot):
        view = PlotView(height=215)
        view.show_plot(figure, theme)
        return view
    if isinstance(figure, Pictures):
        return in_pairs(Picture(own).captioned(caption) for caption, own in figure.images.items())
    return _table(figure)


def _table(table: Table) -> QWidget:
    holder = QWidget()
    grid = QGridLayout(holder)
    grid.setContentsMargins(0, 6, 0, 0)
    grid.setSpacing(2)
    for row, cells in enumerate([table.header, *table.rows]):
        for place, cell in enumerate(cells):
            label = Text(cell)
            label.setWordWrap(" " in cell and (row == 0 or place == 0))
            label.setStyleSheet(f"font-size: 8pt; font-weight: {'normal' if row else 'bold'}")
            side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
            grid.addWidget(label, row, place, side)
    return column(holder, Text(table.caption))
