"""The switches of a run, and its line to the user."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_gcbd.options import RunOptions


@dataclass(frozen=True)
class BatchOptions(RunOptions):
    axes: str | None = None
    dataset: str | None = None
    stack: bool = False  # numbered files are one stack
    overwrite: bool = False
    each: bool = False  # fit every input alone
    suffix: str | None = None  # of the outputs in a folder
    scheduler: str | None = None
    variance: Path | None = None
    mask: Path | None = None
    mosaic: bool | None = None  # left out, the header or the pixels tell

    @property
    def training(self) -> dict[str, Any]:
        """The keyword arguments of `fit`."""
        return {"preset": self.settings, "seed": self.seed, "device": self.device} | self.hooks

    @property
    def maps(self) -> list[Path]:
        return [path for path in (self.variance, self.mask) if path is not None]

    def say(self, sentence: str) -> None:
        self.monitor("files").note(sentence)
