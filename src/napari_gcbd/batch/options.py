"""The switches of a run, and its line to the user."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from napari_gcbd.checks.findings import Outcome
from napari_gcbd.options import RunOptions


class FileUpdate(NamedTuple):
    """What has become of one input."""

    source: Path
    state: Literal["waiting", "working", "stopped", "done", "done earlier", "failed", "in a set"]
    sentence: str = ""  # the verdict, or why there is no result
    output: Path | None = None
    outcome: Outcome | None = None  # the worst of its images'


@dataclass(frozen=True)
class BatchOptions(RunOptions):
    axes: str | None = None
    dataset: str | None = None
    stack: bool = False  # numbered files are one stack
    combine: bool = False  # the inputs are exposures, for one deep image
    register: bool = True  # them, before they are combined
    overwrite: bool = False
    resume: bool = False  # leave the outputs that an earlier run of the same work finished
    each: bool = False  # fit every input alone
    suffix: str | None = None  # of the outputs in a folder
    scheduler: str | None = None
    variance: Path | None = None
    mask: Path | None = None
    spike_mask: Path | None = None  # to write, for one input
    mosaic: bool | None = None  # left out, the header or the pixels tell
    on_file: Callable[[FileUpdate], None] = lambda update: None

    @property
    def training(self) -> dict[str, Any]:
        """The keyword arguments of `fit`."""
        choices = {"seed": self.seed, "device": self.device, "grain": self.grain}
        return {"preset": self.settings} | choices | self.hooks

    @property
    def maps(self) -> list[Path]:
        return [path for path in (self.variance, self.mask) if path is not None]

    def say(self, sentence: str) -> None:
        self.monitor("files").note(sentence)
