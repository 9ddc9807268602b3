"""Work on a background thread. No other file starts one.

The worker never touches Qt. It queues its reports, and the viewer's thread collects them a few
times a second, so a fast stage cannot flood the event loop.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any, ClassVar

from qtpy.QtCore import QObject, QTimer, Signal

from napari_gcbd.errors import Cancelled, GCBDError, NoiseMismatch
from napari_gcbd.plugin.status import Status, sentence
from napari_gcbd.progress import Update

_COLLECT_MS = 100


def prepare_overlays() -> None:
    """From a worker: napari's first layer that is no image would hold it to import pandas."""
    import_module("pandas")


class Job(QObject):
    """Runs `work(job)` in the background, then `finish(its value)` on the viewer's thread.

    `state` is "running", then "done", "cancelled" or "failed". A job that is done has a `result`,
    and one that failed has a sentence in `error`. If the noise was not the model's, `mismatch`
    says how.
    """

    changed = Signal()
    ended = Signal()
    alive: ClassVar[set["Job"]] = set()  # every job whose thread has not ended

    def __init__(
        self, work: Callable[["Job"], Any], finish: Callable[[Any], Any], *, writes: bool = False
    ) -> None:
        super().__init__()
        self._writes = writes
        self.state, self.status, self.error = "running", Status(), ""
        self.result: Any = None
        self.mismatch = ""
        self.listeners: list[Callable[[Update], Any]] = []  # called on the viewer's thread
        self._finish, self._stop = finish, threading.Event()
        self._mail: SimpleQueue[Callable[[], Any]] = SimpleQueue()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._collect)
        self._timer.start(_COLLECT_MS)
        self._thread = threading.Thread(target=self._run, args=(work,), name="gcbd")
        Job.alive.add(self)
        self._thread.start()

    def __repr__(self) -> str:
        detail = {"running": self.status, "failed": self.error, "done": repr(self.result)}
        return f"<GCBD job, {self.state}. {detail.get(self.state, 'It left nothing.')}>"

    @staticmethod
    def writing(write: Callable[..., Any], path: Path, overwrite: bool) -> "Job":
        """For a function that takes those two. The job's result is the path."""
        return Job(lambda _: write(path, overwrite=overwrite), lambda _: path, writes=True)

    @property
    def hooks(self) -> dict[str, Any]:
        """The `progress` and `stop` arguments of the core's functions."""
        return {"progress": self.report, "stop": self.stopping}

    def post(self, action: Callable[[], Any]) -> None:
        """From the worker: have the viewer's thread do something, unless the job ends first."""
        self._mail.put(action)

    def post_and_wait(self, action: Callable[[], Any]) -> None:
        """For a slow action, and the drawing that follows it: the worker would slow both."""
        over = threading.Event()
        self.post(action)
        self.post(lambda: QTimer.singleShot(_COLLECT_MS, over.set))
        while not over.wait(0.1):
            if self.stopping():
                raise Cancelled("Cancelled.")

    def report(self, update: Update) -> None:
        now = time.monotonic()
        self.post(lambda: self._take(update, now))

    def _take(self, update: Update, now: float) -> None:
        self.status.take(update, now)
        for listener in self.listeners:
            listener(update)

    def stopping(self) -> bool:
        # Python waits for its threads before it exits, so quitting napari must end the work.
        return self._stop.is_set() or not threading.main_thread().is_alive()

    def cancel(self) -> None:
        """End the job now. The thread follows at its next step, and what it made is dropped.

        A job that writes a file ends with its thread, since only that knows if it was too late.
        """
        self._stop.set()
        if not self._writes:
            self._end("cancelled")

    def _run(self, work: Callable[["Job"], Any]) -> None:
        try:
            value = work(self)
        except Cancelled:
            self.post(lambda: self._end("cancelled"))
        except Exception as error:
            self._fail(error)
        else:
            self.post(lambda: self._succeed(value))
            prepare_overlays()

    def _succeed(self, value: Any) -> None:
        self.result = self._finish(value)
        self._end("done")

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, GCBDError):
            logging.getLogger("napari.gcbd").error("GCBD failed", exc_info=error)
        self.error = sentence(error)
        self.mismatch = error.difference if isinstance(error, NoiseMismatch) else ""
        self._stop.set()
        self.post(lambda: self._end("failed"))

    def _end(self, state: str) -> None:
        if self.state == "running":
            self.state = state
            self._stop.set()
            self.ended.emit()

    def _collect(self) -> None:
        over = not self._thread.is_alive()
        while not self._mail.empty():
            action = self._mail.get()
            if self.state == "running":
                self._attempt(action)
        if self.state == "running":
            self.changed.emit()
        if over:
            self._release()

    def _release(self) -> None:
        """Let go of the callbacks, and so of the images that they hold.

        Qt keeps a disconnected lambda until a later turn of its loop, but never holds a method's
        object. So whatever holds pixels connects only methods.
        """
        self._timer.stop()
        self._finish, self.listeners = id, []
        for signal in (self.changed, self.ended):
            with suppress(TypeError, RuntimeError):  # nothing was connected
                signal.disconnect()
        Job.alive.discard(self)

    def _attempt(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except Exception as error:
            self._fail(error)
            self._end("failed")
