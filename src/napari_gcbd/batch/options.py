"""The switches of a run, and its line to the user."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_gcbd.presets import Preset, for_neighbours
from napari_gcbd.progress import Monitor, Progress, Stop


@dataclass(frozen=True)
class BatchOptions:
    axes: str | None = None
    dataset: str | None = None
    stack: bool = False  # numbered files are one stack
    preset: Preset = "standard"
    seed: int = 0
    device: str = "auto"
    keep_dtype: bool = False
    overwrite: bool = False
    each: bool = False  # fit every input alone
    suffix: str | None = None  # of the outputs in a folder
    check: str = "stop"  # what `apply` does about noise that is not the model's
    neighbours: str = "auto"
    scheduler: str | None = None
    variance: Path | None = None
    mask: Path | None = None
    mosaic: bool | None = None  # left out, the header or the pixels tell
    progress: Progress | None = None
    stop: Stop | None = None

    @property
    def training(self) -> dict[str, Any]:
        """The keyword arguments of `fit`."""
        own = {key: getattr(self, key) for key in ("seed", "device", "progress", "stop")}
        return own | {"preset": for_neighbours(self.preset, self.neighbours)}

    @property
    def maps(self) -> list[Path]:
        return [path for path in (self.variance, self.mask) if path is not None]

    def say(self, sentence: str) -> None:
        Monitor("files", self.progress).note(sentence)
