"""The dock that denoises many files from disk to disk, with the shell's own functions."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from qtpy.QtGui import QClipboard, QTextCursor
from qtpy.QtWidgets import QApplication, QCheckBox, QDoubleSpinBox, QLineEdit, QPlainTextEdit

from napari_gcbd.batch import table
from napari_gcbd.batch.options import BatchOptions, FileUpdate
from napari_gcbd.errors import GCBDError
from napari_gcbd.files.suffixes import READERS, suffix_of
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.status import Status
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.file_list import FileList
from napari_gcbd.plugin.widgets.panel import Panel, saved
from napari_gcbd.plugin.widgets.parts import button, row
from napari_gcbd.progress import Update, printable
from napari_gcbd.shell import command

_IMAGE_FILES = f"Images ({' '.join('*' + suffix for suffix in READERS)})"


class Batch(Panel):
    def __init__(self, napari_viewer: Any) -> None:
        about = "Denoises files into a folder. Press again to go on where it stopped."
        super().__init__(napari_viewer, about, "Denoise the files")
        self.files = FileList()
        self.add_models("Fit on the files", optional=True)
        self._add_choice_of_files()
        self._add_settings()
        self._add_records()
        self.model.currentTextChanged.connect(self._offer_fitting)

    def _add_choice_of_files(self) -> None:
        self.files_button = button("Files…", self._add_files)
        self.folder_button = button("Folder…", lambda: self.attempt(self._add_folder))
        buttons = self.files_button, self.folder_button, button("Clear", self._clear)
        self.form.insertRow(0, "Add", row(*buttons, wide=None))
        self.add_after(self.headline, self.files, self.files.details)
        self.files.itemSelectionChanged.connect(self._scroll_to_details)

    def _scroll_to_details(self) -> None:
        self.scroll_to(self.files.details)

    def _add_settings(self) -> None:
        self.strength, self.axes, self.out = QDoubleSpinBox(), QLineEdit(), QLineEdit()
        self.strength.setRange(0, 1)
        self.strength.setSingleStep(0.05)
        self.strength.setValue(1)
        self.strength.setToolTip("From 0, the input, to 1, the whole result.")
        self.axes.setPlaceholderText("Each file's own")
        self.axes.setToolTip("Such as TYX or ZCYX, for files that do not name their axes.")
        self.out_button = button("Choose…", self._choose_output)
        self.overwrite = QCheckBox("Overwrite other files of the same name")
        self.overwrite.setToolTip("Inputs and finished results are never overwritten.")
        self.form.addRow("Axes", self.axes)
        for name in ("neighbours", "spikes", "grain", "preset", "suffix", "keep_dtype"):
            self.add_choice(name)
        self.form.addRow("Strength", self.strength)
        self.form.addRow("Save in", row(self.out, self.out_button))
        self.form.addRow(self.overwrite)

    def _add_records(self) -> None:
        self.table_button = button("Save table…", self._save_table, "Each file's verdict, as CSV.")
        self.command_button = button(
            "Copy as a command",
            lambda: self.attempt(self._copy_command),
            "The gcbd command that does the same. On Windows, for PowerShell.",
        )
        self.shell = QPlainTextEdit()
        self.shell.setReadOnly(True)
        self.shell.hide()
        self.add_after(self.files, row(self.table_button, self.command_button, wide=None))
        self.add_below(self.shell)
        self.idle_only.append(self.table_button)

    def _offer_fitting(self) -> None:
        for name in ("grain", "preset"):  # a model has its own
            self.choices[name].setEnabled(self.model.value is None)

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

    def _batch(self) -> tuple[list[Path], str, BatchOptions]:
        """The inputs, the output folder and the options."""
        if not self.files.rows:
            raise GCBDError("There are no files to denoise. Add some files, or a folder.")
        if not (folder := Path(self.out.text()).expanduser()).is_absolute():
            raise GCBDError("Choose a folder to save the results in, or type its full path.")
        options = BatchOptions(
            strength=round(self.strength.value(), self.strength.decimals()),
            axes=self.axes.text().strip() or None,
            overwrite=self.overwrite.isChecked(),
            resume=True,
            **self.options(),
        )
        return list(self.files.rows), f"{folder}/", options

    def _show_command(self) -> str:
        """What a run says follows it, as in a terminal. Empty for a model that has no file."""
        self.shell.show()
        if (model := self.model.value) is not None and model not in results.files:
            return ""
        line = command.quoted(command.arguments(results.files.get(model), *self._batch()))
        if not self.shell.toPlainText().startswith(f"{line}\n"):
            self.shell.setPlainText(f"{line}\n")
        return line

    def _copy_command(self) -> None:
        if not (line := self._show_command()):
            raise GCBDError("A command needs a file. Press Save model… where this one was made.")
        cast(QClipboard, QApplication.clipboard()).setText(line)
        self.shell.moveCursor(QTextCursor.MoveOperation.Start)
        self.scroll_to(self.shell)

    def _save_table(self) -> None:
        updates = list(self.files.updates.values())
        if not updates:
            self.problem.say("There is no table yet. Denoise some files first.")
        elif target := dialogs.ask_to_save(self, "verdicts", ".csv", "Tables (*.csv)"):
            self.launch(lambda: Job.writing(partial(table.write, updates), *target), saved)

    def start(self) -> Job:
        (sources, out, options), model = self._batch(), results.get(self.model.value)
        self.files.start_again()
        self.shell.clear()
        self._show_command()
        self.scroll_to(self.table_button)  # the form fills a small screen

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

        return Job(work, lambda _: None, writes=True)

    def _note(self, sentence: str) -> None:
        self.files.note(sentence)
        self.shell.appendPlainText(printable(sentence))

    def _take(self, job: Job, update: FileUpdate) -> None:
        self.files.take(update)
        job.status = Status()  # the time left is each file's own

    def doing(self, job: Job) -> str:
        if self.files.working is None:
            return super().doing(job)
        begun = sum(update.state != "waiting" for update in self.files.updates.values())
        return f"File {begun} of {len(self.files.rows)}. {super().doing(job)}"

    def outcome(self, result: None) -> str:
        return f"{table.summary(self.files.updates.values())} Select a file to read its verdict."

    def _show_job(self) -> None:
        super()._show_job()
        if self.job is not None and self.busy:
            self.files.show_progress(self.job.status.done / max(self.job.status.total, 1))
        else:
            self.files.stop()


def _images_in(folder: Path) -> list[Path]:
    """A Zarr store is a folder too, and one image."""
    if suffix_of(folder):
        return [folder]
    found = [path for path in folder.iterdir() if suffix_of(path) and not path.name.startswith(".")]
    if not found:
        raise GCBDError(f"There are no images in {folder}. Choose the folder that holds the files.")
    return sorted(found)
