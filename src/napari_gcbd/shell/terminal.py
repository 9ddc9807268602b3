"""Showing a run in a terminal or a log: notes, and progress with the time left."""

import time

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from napari_gcbd.progress import Update, printable

_TITLES = {
    "files": "Checking files",
    "register": "Registering",
    "combine": "Combining",
    "blocks": "Finding noise",
    "noise": "Learning the noise",
    "denoiser": "Training the denoiser",
    "apply": "Denoising",
    "report": "Checking the result",
    "export": "Exporting",
}
_LOG_SECONDS = 30


class Terminal:
    """A `progress` callback that writes to standard error. A log gets lines in place of a bar."""

    def __init__(self) -> None:
        self.console = Console(
            stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False
        )
        columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left")
        self.bars = Progress(
            TextColumn("{task.description}"),
            *columns,
            console=self.console,
            transient=True,
            speed_estimate_period=300,
            disable=not self.console.is_terminal,
        )
        self.task: TaskID | None = None
        self.last = Update("")
        self.logged = time.monotonic()

    def __enter__(self) -> "Terminal":
        self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def __call__(self, update: Update) -> None:
        if update.note:
            self.say(update.note)
        elif update.total:
            self._advance(update)

    def say(self, sentence: str) -> None:
        self.console.print(printable(sentence))

    def _advance(self, update: Update) -> None:
        title = _TITLES.get(update.stage, update.stage)
        is_new = (update.stage, update.goal) != (self.last.stage, self.last.goal)
        if self.task is None or is_new or update.done <= self.last.done:
            if self.task is not None:
                self.bars.remove_task(self.task)
            self.task = self.bars.add_task(title, total=update.goal, completed=update.done)
        self.bars.update(self.task, completed=update.done, visible=update.done < update.goal)
        self.last, seconds = update, self.bars.tasks[0].time_remaining
        if self.bars.disable and seconds and time.monotonic() - self.logged > _LOG_SECONDS:
            self.say(f"{title}: {update.done / update.total:.0%}, {update.time_left(seconds)}.")
            self.logged = time.monotonic()
