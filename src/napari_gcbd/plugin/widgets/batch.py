"""The dock that denoises many files from disk to disk, with the shell's own functions."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from qtpy.QtGui import QClipboard, QTextCursor
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QDoubleSpinBox,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
)

import napari_gcbd as gcbd
from napari_gcbd.batch.options import BatchOptions, FileUpdate
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.suffixes import READERS, suffix_of
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.status import STAGES, Status
from napari_gcbd.plugin.widgets import dialogs, parts
from napari_gcbd.plugin.widgets.file_list import FileList
from napari_gcbd.plugin.widgets.panel import Panel
from napari_gcbd.progress import Update, printable
from napari_gcbd.shell import command

_IMAGE_FILES = f"Images ({' '.join('*' + suffix for suffix in READERS)})"


class Batch(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        about = "Denoises files into a folder. Press again to go on where it stopped."
        super().__init__(napari_viewer, about, "Denoise the files")
        self.files, self._states = FileList(), dict[Path, str]()
        self._add_choice_of_files()
        self._add_choice_of_model()
        self._add_settings()
        self._add_command()

    def _add_choice_of_files(self) -> None:
        self.files_button, self.folder_button = QPushButton("Files…"), QPushButton("Folder…")
        self.clear_button = QPushButton("Clear")
        buttons = self.files_button, self.folder_button, self.clear_button
        self.form.addRow("Add", parts.row(*buttons, wide=None))
        self.add_after(self.headline, self.files, self.files.details)
        self.files_button.clicked.connect(self._add_files)
        self.folder_button.clicked.connect(lambda: self.attempt(self._add_folder))
        self.clear_button.clicked.connect(self._clear)

    def _add_choice_of_model(self) -> None:
        self.model, self.load_button = parts.Choice(""), QPushButton("Load…")
        self.model_notes, self.preset = parts.Text(), parts.first_preset()
        self.model.addItem("Fit on these files", (None, ""))
        self.form.addRow("Model", parts.row(self.model, self.load_button))
        self.form.addRow(self.model_notes)
        self.form.addRow("Preset", self.preset.native)
        self.load_button.clicked.connect(self._load)
        self.model.currentIndexChanged.connect(self._show_model)

    def _add_settings(self) -> None:
        self.strength, self.axes = QDoubleSpinBox(), QLineEdit()
        self.strength.setRange(0, 1)
        self.strength.setSingleStep(0.05)
        self.strength.setValue(1)
        self.strength.setToolTip("From 0, the input, to 1, the whole result.")
        self.axes.setPlaceholderText("Each file's own")
        self.axes.setToolTip("Such as TYX or ZCYX, for files that do not name their axes.")
        self.out, self.out_button = QLineEdit(), QPushButton("Choose…")
        self.overwrite = QCheckBox("Overwrite other files of the same name")
        self.overwrite.setToolTip("Inputs and finished results are never overwritten.")
        self.form.addRow("Strength", self.strength)
        self.form.addRow("Axes", self.axes)
        self.form.addRow("Save in", parts.row(self.out, self.out_button))
        self.form.addRow(self.overwrite)
        self.out_button.clicked.connect(self._choose_output)

    def _add_command(self) -> None:
        self.command_button, self.shell = QPushButton("Copy as a command"), QPlainTextEdit()
        self.command_button.setToolTip(
            "The gcbd command that does the same. On Windows, for PowerShell."
        )
        self.shell.setReadOnly(True)
        self.shell.hide()
        self.add_below(self.command_button)
        self.add_below(self.shell)
        self.command_button.clicked.connect(lambda: self.attempt(self._copy_command))

    def _add_files(self) -> None:
        self._add(dialogs.ask_to_open_several(self, _IMAGE_FILES))

    def _add_folder(self) -> None:
        if folder := dialogs.ask_for_folder(self, "Denoise the images in"):
            self._add(_images_in(folder))

    def _add(self, paths: list[Path]) -> None:
        self.files.add(paths)
        if paths and not self.out.text():
            self.out.setText(str(paths[0].parent / "denoised"))

    def _clear(self) -> None:
        self.files.empty()
        self.out.clear()
        self.headline.say("")

    def _choose_output(self) -> None:
        if folder := dialogs.ask_for_folder(self, "Save the results in"):
            self.out.setText(str(folder))

    def _load(self) -> None:
        if path := dialogs.ask_to_open(self, dialogs.MODEL_FILES):
            self.launch(
                lambda: Job(lambda _: gcbd.load(path).notes, partial(self._add_model, path)),
                lambda _: f"Loaded {path.name}.",
            )

    def _add_model(self, path: Path, notes: str) -> None:
        self.model.addItem(printable(path.name), (path, notes))
        self.model.setCurrentIndex(self.model.count() - 1)

    def _show_model(self) -> None:
        path, notes = self.model.currentData()
        self.model_notes.say(notes)
        self.preset.enabled = path is None

    def _batch(self) -> tuple[Path | None, list[Path], str, BatchOptions]:
        """The model's file, the inputs, the output folder and the options."""
        if not self.files.rows:
            raise GCBDError("There are no files to denoise. Add some files, or a folder.")
        if not (folder := Path(self.out.text()).expanduser()).is_absolute():
            raise GCBDError("Choose a folder to save the results in, or type its full path.")
        model, _ = self.model.currentData()
        options = BatchOptions(
            strength=round(self.strength.value(), self.strength.decimals()),
            axes=self.axes.text().strip() or None,
            overwrite=self.overwrite.isChecked(),
            resume=True,
        )
        if model is None:
            options = replace(options, preset=self.preset.value)
        return model, list(self.files.rows), f"{folder}/", options

    def _show_command(self) -> str:
        """What a run says follows it, as in a terminal."""
        line = command.quoted(command.arguments(*self._batch()))
        if not self.shell.toPlainText().startswith(f"{line}\n"):
            self.shell.setPlainText(f"{line}\n")
        self.shell.show()
        return line

    def _copy_command(self) -> None:
        cast(QClipboard, QApplication.clipboard()).setText(self._show_command())
        self.shell.moveCursor(QTextCursor.MoveOperation.Start)
        self.ensureWidgetVisible(self.shell)

    def start(self) -> Job:
        model, sources, out, options = self._batch()
        self._states.clear()
        self.files.start_again()
        self.shell.clear()
        self._show_command()

        def work(job: Job) -> None:
            from napari_gcbd.batch.run import apply_files, denoise_files  # they import torch

            def progress(update: Update) -> None:
                if update.note:
                    job.post(partial(self._note, update.note))
                else:
                    job.report(update)

            def on_file(update: FileUpdate) -> None:
                job.post(partial(self._take, job, update))

            watched = replace(options, progress=progress, stop=job.stopping, on_file=on_file)
            if model is None:
                denoise_files(sources, out, watched)
            else:
                apply_files(model, sources, out, watched)

        return Job(work, lambda _: out, writes=True)

    def _note(self, sentence: str) -> None:
        self.files.note(sentence)
        self.shell.appendPlainText(printable(sentence))

    def _take(self, job: Job, update: FileUpdate) -> None:
        self._states[update.source] = update.state
        self.files.take(update)
        job.status = Status()  # the time left is each file's own

    def doing(self, job: Job) -> str:
        if self.files.working is None:
            return super().doing(job)
        return f"File {len(self._states)} of {len(self.files.rows)}. {super().doing(job)}"

    def outcome(self, result: str) -> str:
        counts = Counter(self._states.values())
        done = counts["done"] + counts["done earlier"]
        sentence = f"{done} of {done + counts['failed']} files have a result in {Path(result)}."
        if counts["failed"]:
            return f"{sentence} Select one that has none to see why."
        return f"{sentence} Select one to read its verdict."

    def _show_job(self) -> None:
        super()._show_job()
        if self.job is not None and self.busy:
            status = self.job.status
            share = status.done / max(status.total, 1)
            self.files.show_progress(f"{share:.0%} {STAGES.get(status.stage, 'Starting')}")
        else:
            self.files.show_progress("Stopped")
            self.files.working = None


def _images_in(folder: Path) -> list[Path]:
    """A Zarr store is a folder too, and one image."""
    if suffix_of(folder):
        return [folder]
    found = [path for path in folder.iterdir() if suffix_of(path) and not path.name.startswith(".")]
    if not found:
        raise GCBDError(f"There are no images in {folder}. Choose the folder that holds the files.")
    return sorted(found)
