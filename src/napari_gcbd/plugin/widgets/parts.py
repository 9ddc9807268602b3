"""Small pieces that the docks are made of."""

from magicgui.widgets import ComboBox, SpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSizePolicy, QWidget

from napari_gcbd.presets import PRESETS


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
    """A list of names that stays as narrow as the dock."""

    def __init__(self, placeholder: str) -> None:
        super().__init__()
        self.setPlaceholderText(placeholder)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)


def row(*widgets: QWidget, wide: int | None = 0) -> QWidget:
    """The one numbered `wide` takes the spare room. Without one, they share it."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == wide))
    return holder


def first_preset() -> ComboBox:
    tooltip = "quick, standard and thorough differ in effort. paper is the method as published."
    return ComboBox(choices=list(PRESETS), value="standard", tooltip=tooltip)


def later_preset() -> ComboBox:
    choices = [("as in the last step", None), *((n, n) for n in PRESETS if n != "paper")]
    return ComboBox(choices=choices, value=None, tooltip="How long to train.")


def spikes() -> ComboBox:
    choices = [("Remove", "remove"), ("Keep", "keep")]
    return ComboBox(choices=choices, tooltip="Hot pixels and cosmic rays.")


def device() -> ComboBox:
    tooltip = "auto takes CUDA, else Apple's MPS, else the CPU."
    return ComboBox(choices=["auto", "cpu", "cuda", "mps"], tooltip=tooltip)


def seed() -> SpinBox:
    return SpinBox(min=0, max=2**31 - 1, step=1, tooltip="The same seed gives the same result.")
