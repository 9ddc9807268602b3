"""What a piece of work has reported so far, and how that reads."""

import re
from dataclasses import dataclass, field

from numpy.typing import NDArray

from napari_gcbd.errors import GCBDError
from napari_gcbd.progress import Update

STAGES = {
    "blocks": "Finding noise",
    "noise": "Learning the noise",
    "denoiser": "Training the denoiser",
    "apply": "Denoising",
    "report": "Checking the result",
    "register": "Registering",
    "combine": "Combining",
    "map": "Mapping",
    "blur": "Finding the best plain blur",
    "save": "Saving",
    "files": "Checking the files",
    "export": "Exporting",
}
_DLL_INIT_FAILED = 1114
TORCH_FIRST = 'python -c "import torch, napari; napari.Viewer(); napari.run()"'


@dataclass
class Status:
    stage: str = ""
    done: int = 0
    total: int = 0
    goal: int = 0  # as in `Update`
    notes: list[str] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    preview: tuple[NDArray, NDArray] | None = None
    time_left: str = ""
    rough: bool = False  # the viewer shows a preview in the result's place
    # The first step towards a goal, and its time. That step also pays for setting up, or skips.
    _first: tuple[Update, float] | None = None

    def take(self, update: Update, now: float) -> None:
        if update.stage != self.stage:
            self.stage, self.done, self.total, self.goal = update.stage, 0, 0, 0
            self.losses, self.preview, self.time_left, self._first = [], None, "", None
        if update.note and update.note not in self.notes:  # each channel may say the same
            self.notes.append(update.note)
        if update.loss is not None:
            self.losses.append(update.loss)
        if update.preview is not None:
            self.preview = update.preview
        if update.total:
            self._count(update, now)

    def _count(self, update: Update, now: float) -> None:
        self.done, self.total, self.goal = update.done, update.total, update.goal
        self.time_left = ""
        if self._first is None or self._first[0].goal != update.goal:
            self._first = update, now
        first, then = self._first
        if first.done < update.done < update.goal:
            each = (now - then) / (update.done - first.done)
            self.time_left = update.time_left(each * (update.goal - update.done))

    def __str__(self) -> str:
        doing = STAGES.get(self.stage, "Starting")
        return f"{doing}: {self.time_left}." if self.time_left else f"{doing}…"


def sentence(error: BaseException) -> str:
    """An error in words for the user: the cause, and the way out."""
    if isinstance(error, GCBDError):
        return str(error)
    if getattr(error, "winerror", None) == _DLL_INIT_FAILED:
        return (
            "Windows could not load PyTorch after Qt (WinError 1114). Update the Microsoft Visual "
            f"C++ Redistributable, or start napari with PyTorch first: {TORCH_FIRST}"
        )
    if isinstance(error, MemoryError) or re.search("out of memory|allocate memory", str(error)):
        return "The computer ran out of memory. Close other layers or programs, and try again."
    if isinstance(error, OSError):
        return f"{error}. Check that the file or disk is there, has room and may be used."
    return (
        f"GCBD stopped on an unexpected {type(error).__name__}: {str(error)[:300]}. "
        "Please report it, with the details from Help > Show logs."
    )
