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
    """The results of one kind. A new one is chosen as it arrives, unless none is a choice too."""

    def __init__(self, kind: str, placeholder: str, optional: bool = False) -> None:
        super().__init__(placeholder)
        self.kind, self._none = kind, {None: placeholder} if optional else {}
        relay.results_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        old, names = dict(self.offered), results.names(self.kind)
        self.offer(self._none | {name: name for name in names})
        if (new := [name for name in names if name not in old]) and not self._none:
            self.value = new[-1]


class ModelNotes(Text):
    """The notes on the instrument, of the model that a picker shows."""

    def __init__(self, picker: ResultPicker) -> None:
        super().__init__()
        self._picker = picker
        picker.currentTextChanged.connect(self.refresh)
        relay.results_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        name = self._picker.value
        notes = results[name].notes if name in results.names("Model") else ""
        self.say(notes and f"Notes: {notes}")
