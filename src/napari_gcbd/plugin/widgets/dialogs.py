"""Asking for file names and notes."""

import re
from pathlib import Path

from napari.utils.history import get_save_history, update_save_history
from qtpy.QtWidgets import QFileDialog, QInputDialog, QWidget

MODEL_FILES = "GCBD models (*.gcbd)"


def ask_to_open(parent: QWidget, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, "Open", get_save_history()[0], kinds)
    return Path(name) if name else None


def ask_to_open_several(parent: QWidget, kinds: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, "Open", get_save_history()[0], kinds)
    return list(map(Path, names))


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, get_save_history()[0])
    return Path(name) if name else None


def ask_for_notes(parent: QWidget, notes: str) -> str | None:
    prompt = "Notes for whoever uses this model: the instrument, objective, camera settings, …"
    text, accepted = QInputDialog.getMultiLineText(parent, "Save model", prompt, notes)
    return text.strip() if accepted else None


def ask_to_save(parent: QWidget, name: str, suffix: str, kinds: str) -> tuple[Path, bool] | None:
    """A path, and whether the dialog has asked about replacing that very file."""
    proposal = Path(get_save_history()[0], re.sub(r"[^\w\- ]+", "_", name) + suffix)
    chosen, _ = QFileDialog.getSaveFileName(parent, "Save", str(proposal), kinds)
    if not chosen:
        return None
    update_save_history(chosen)
    return (Path(chosen), True) if Path(chosen).suffix else (Path(chosen + suffix), False)
