"""A batch's files, each with what has become of it."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from napari_gcbd.batch import table
from napari_gcbd.batch.options import FileUpdate
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.files.paths import identity
from napari_gcbd.files.suffixes import stem_of
from napari_gcbd.plugin.widgets.findings import TONES
from napari_gcbd.plugin.widgets.parts import Text
from napari_gcbd.progress import printable

_SHORT = 24  # letters of a name that fit in its column


class FileList(QTreeWidget):
    """`details` shows all that was said of the selected file."""

    def __init__(self) -> None:
        super().__init__()
        self.details = Text()
        self.rows: dict[Path, QTreeWidgetItem] = {}
        self.updates: dict[Path, FileUpdate] = {}
        self.working: Path | None = None
        self._notes: dict[Path, list[str]] = {}
        self.setHeaderLabels(["File", "Result"])
        self.setRootIsDecorated(False)
        self.setFixedHeight(150)
        header = cast(QHeaderView, self.header())
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, 125)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.currentItemChanged.connect(self._show_details)

    def add(self, paths: Iterable[Path]) -> None:
        """A file that is listed already, by any name, is left out."""
        listed = set(map(identity, self.rows))
        for path in paths:
            if (key := identity(path)) not in listed:
                listed.add(key)
                self.rows[path] = QTreeWidgetItem(self)
                self.rows[path].setToolTip(0, f"<p>{html.escape(printable(str(path)))}</p>")
                self.take(FileUpdate(path, "waiting"))
        names = told_apart([printable(path.name) for path in self.rows])
        for row, name in zip(self.rows.values(), names, strict=True):
            row.setText(0, name)

    def empty(self) -> None:
        self.rows, self.updates = {}, {}
        self.clear()

    def start_again(self) -> None:
        self._notes.clear()
        for path in self.rows:
            self.take(FileUpdate(path, "waiting"))

    def take(self, update: FileUpdate) -> None:
        self.updates[update.source], row = update, self.rows[update.source]
        if update.state == "working":
            self.working = update.source
            self.scrollToItem(row)
        elif update.source == self.working:
            self.working = None
        outcome = Outcome.FAILED if update.state == "failed" else update.outcome
        row.setData(1, Qt.ItemDataRole.DecorationRole, QColor(TONES.get(outcome, "transparent")))
        row.setText(1, table.in_brief(update))
        if row is self.currentItem():
            self._show_details()

    def note(self, sentence: str) -> None:
        if (path := self.working) is not None:
            self._notes.setdefault(path, []).append(sentence.removeprefix(f"{stem_of(path)}: "))

    def show_progress(self, share: float) -> None:
        if self.working is not None:
            self.rows[self.working].setText(1, f"Working, {share:.0%}")

    def stop(self) -> None:
        if self.working is not None:
            self.take(FileUpdate(self.working, "stopped"))

    def _show_details(self) -> None:
        said = []
        for path, row in self.rows.items():
            if row is self.currentItem():
                said = [path.name, self.updates[path].sentence, *self._notes.get(path, ())]
                said += ["It was finished earlier."] * (self.updates[path].state == "done earlier")
        self.details.say("\n".join(printable(own) for own in dict.fromkeys(said) if own))


def told_apart(names: Sequence[str]) -> list[str]:
    """Of a long name, the words at which it parts from others, and all that follows the last."""
    split = [re.findall(r"[^\W_]+[\W_]*|[\W_]+", name) for name in names]
    followers = defaultdict(set)
    for words in split:
        for index, word in enumerate(words):
            followers[*words[:index]].add(word)
    brief = []
    for name, words in zip(names, split, strict=True):
        forks = [index for index in range(len(words)) if len(followers[*words[:index]]) > 1]
        last = max(forks, default=0) if len(name) > _SHORT else 0
        kept = (word if i in forks or i >= last else "\0" for i, word in enumerate(words))
        brief.append(re.sub(r"[\W_]*\0+", "…", "".join(kept)))
    return brief
