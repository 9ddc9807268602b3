"""Choosing earlier results by name."""

from qtpy.QtCore import QObject, Signal

from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.widgets.parts import Choice, Text


class _Relay(QObject):
    """Qt drops a connection to a widget that is gone, which a list of listeners would not."""

    results_changed = Signal()
    axes_changed = Signal()


relay = _Relay()
results.listeners.append(lambda: relay.results_changed.emit())


class ResultPicker(Choice):
    """The results of one kind. A new one is chosen as it arrives."""

    def __init__(self, kind: str, placeholder: str) -> None:
        super().__init__(placeholder)
        self.kind = kind
        relay.results_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        old, names = [self.itemText(i) for i in range(self.count())], results.names(self.kind)
        if names != old:
            kept = [name for name in names if name == self.currentText()]
            wanted = [*names, *kept, *(name for name in names if name not in old)]
            self.clear()
            self.addItems(names)
            self.setCurrentIndex(names.index(wanted[-1]) if wanted else -1)


class ModelNotes(Text):
    """The notes on the instrument, of the model that a picker shows."""

    def __init__(self, picker: ResultPicker) -> None:
        super().__init__()
        self._picker = picker
        picker.currentTextChanged.connect(self.refresh)
        relay.results_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        name = self._picker.currentText()
        notes = results[name].notes if name in results.names("Model") else ""
        self.say(notes and f"Notes: {notes}")
