"""Small pieces that the docks are made of."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage
from qtpy.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)


class Text(QLabel):
    """Wrapped plain text, so that a layer's name is never read as markup. Hidden while empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # a long file name must not widen the dock
        if not text:
            self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Choice(QComboBox):
    """Values under their titles, in a list that stays as narrow as the dock."""

    def __init__(self, placeholder: str = "", tooltip: str = "") -> None:
        super().__init__()
        self.offered: list[tuple[Any, str]] = []
        self.setPlaceholderText(placeholder)
        self.setToolTip(tooltip)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    def value(self) -> Any:
        return self.offered[self.currentIndex()][0] if self.currentIndex() >= 0 else None

    @value.setter
    def value(self, value: Any) -> None:
        """The first stands in for one that is not on offer."""
        values = [own for own, _ in self.offered]
        self.setCurrentIndex(values.index(value) if value in values else 0)

    def offer(self, titles: Mapping[Any, str]) -> None:
        """A choice that is still on offer is kept."""
        if list(titles.items()) != self.offered:
            chosen = self.value
            self.clear()
            self.offered = list(titles.items())
            self.addItems(titles.values())
            self.value = chosen


def button(title: str, action: Callable[[], Any], tooltip: str = "") -> QPushButton:
    made = QPushButton(title)
    made.setToolTip(tooltip)
    made.clicked.connect(lambda: action())  # without Qt's own argument
    return made


def row(*widgets: QWidget, wide: int | None = 0) -> QWidget:
    """The one numbered `wide` takes the spare room. Without one, they share it."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == wide))
    return holder


def column(*widgets: QWidget, holder: QWidget | None = None) -> QWidget:
    holder = QWidget() if holder is None else holder
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def in_pairs(widgets: Iterable[QWidget]) -> QWidget:
    holder = QWidget()
    layout = QGridLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, *divmod(index, 2))
        layout.setColumnStretch(index % 2, 1)
    return holder


def as_qimage(shades: NDArray) -> QImage:
    """Of (height, width, one or three samples), from 0 to 255."""
    height, width, _ = shades.shape
    data = np.broadcast_to(np.nan_to_num(shades), (height, width, 3)).astype(np.uint8).tobytes()
    return QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
