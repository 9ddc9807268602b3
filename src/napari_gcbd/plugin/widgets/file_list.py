"""A batch's files, each with what has become of it."""

from collections.abc import Iterable
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTreeWidget, QTreeWidgetItem

from napari_gcbd.batch.options import FileUpdate
from napari_gcbd.files.paths import identity
from napari_gcbd.plugin.widgets.parts import Text
from napari_gcbd.progress import printable

_WAITING = "Waiting"
_STATES = {
    "working": "Starting",
    "done": "Done",
    "done earlier": "Kept",
    "failed": "No result",
    "in a set": "Part of a set",
}


class FileList(QTreeWidget):
    """`details` shows all that was said of the selected file."""

    def __init__(self) -> None:
        super().__init__()
        self.details = Text()
        self.rows: dict[Path, QTreeWidgetItem] = {}
        self.working: Path | None = None
        self._said: dict[Path, list[str]] = {}
        self.setHeaderLabels(["File", "Result"])
        self.setRootIsDecorated(False)
        self.setFixedHeight(150)
        self.setColumnWidth(0, 120)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(self._show_details)

    def add(self, paths: Iterable[Path]) -> None:
        """A file that is listed already, by any name, is left out."""
        listed = set(map(identity, self.rows))
        for path in paths:
            if (key := identity(path)) not in listed:
                listed.add(key)
                self.rows[path] = QTreeWidgetItem(self, [printable(path.name), _WAITING])

    def empty(self) -> None:
        self.rows.clear()
        self.clear()

    def start_again(self) -> None:
        self._said.clear()
        for row in self.rows.values():
            row.setText(1, _WAITING)
        self._show_details()

    def take(self, update: FileUpdate) -> None:
        state, row = _STATES[update.state], self.rows[update.source]
        if update.state == "working":
            self.working = update.source
            self.scrollToItem(row)
        elif update.source == self.working:
            self.working = None
        row.setText(1, f"{state}. {update.sentence}" if update.sentence else state)
        self._said.setdefault(update.source, []).insert(0, update.sentence)
        self._show_details()

    def note(self, sentence: str) -> None:
        if self.working is not None:
            self._said[self.working].append(sentence)

    def show_progress(self, text: str) -> None:
        if self.working is not None:
            self.rows[self.working].setText(1, text)

    def _show_details(self) -> None:
        text = ""
        for path, row in self.rows.items():
            if row is self.currentItem():
                said = filter(None, [str(path), *self._said.get(path, ())])
                text = "\n".join(map(printable, said))
        self.details.say(text)
