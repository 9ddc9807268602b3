"""Progress reports and cancelling, shared by every stage."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from numpy.typing import NDArray

from napari_gcbd.errors import Cancelled

# Control codes, marks that reverse the text, and the bytes of a name that is not valid Unicode.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FROM_CALLBACK = "It was raised by the progress or stop callback."


def printable(text: str) -> str:
    """Names and headers stay text on one line, and give the terminal no command."""
    return _NOT_TEXT.sub(lambda found: ascii(found[0])[1:-1], text)


@dataclass(frozen=True)
class Update:
    """One report from a stage: "blocks", "noise", "denoiser" or "apply".

    An update with a `note` carries a sentence for the user, and no count.
    """

    stage: str
    done: int = 0
    total: int = 0
    note: str = ""
    loss: float | None = None
    # Two images to show side by side: real and generated noise, or before and after.
    preview: tuple[NDArray, NDArray] | None = None
    sure: int | None = None  # the count that will be reached, if later steps may be skipped

    @property
    def goal(self) -> int:
        """The count that an estimate of the time left may run to."""
        return self.total if self.sure is None else max(self.sure, self.done)

    def time_left(self, seconds: float) -> str:
        """In words, from the time until `goal`."""
        return f"{'about' if self.goal == self.total else 'at least'} {duration(seconds)} left"


Progress = Callable[[Update], None]
Stop = Callable[[], bool]


@contextmanager
def _calling_back() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_from_callback(error):
            error.add_note(_FROM_CALLBACK)
        raise


def is_from_callback(error: Exception) -> bool:
    """Such an error is the caller's own, and no fault of a GPU or a file."""
    return _FROM_CALLBACK in getattr(error, "__notes__", ())


@dataclass
class Monitor:
    """A stage's line to its caller. Without a `progress` callback, notes go to standard error."""

    stage: str
    progress: Progress | None = None
    stop: Stop | None = None
    total: int = 0
    sure: int | None = None  # as in `Update`
    done: int = field(default=0, init=False)

    def check(self) -> None:
        with _calling_back():
            stopped = self.stop is not None and self.stop()
        if stopped:
            raise Cancelled("Cancelled.")

    def note(self, sentence: str) -> None:
        """An empty one is passed over."""
        if not sentence:
            return
        if self.progress is None:
            print(f"gcbd: {printable(sentence)}", file=sys.stderr)
        else:
            with _calling_back():
                self.progress(Update(self.stage, note=sentence))

    def skip(self, steps: int) -> None:
        """Count steps that turned out not to be needed."""
        if steps:
            self.done += steps - 1
            self.advance()

    def advance(
        self, loss: float | None = None, preview: tuple[NDArray, NDArray] | None = None
    ) -> None:
        self.check()
        self.done += 1
        update = Update(self.stage, self.done, self.total, "", loss, preview, self.sure)
        if self.progress is not None:
            with _calling_back():
                self.progress(update)


def duration(seconds: float) -> str:
    """A rough length of time in words."""
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
