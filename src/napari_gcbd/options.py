"""The choices of a run. They mean the same in Python, the shell and napari."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.errors import GCBDError
from napari_gcbd.presets import (
    Grain,
    Preset,
    Settings,
    checked_grain,
    checked_seed,
    settings_to_borrow,
)
from napari_gcbd.progress import Monitor, Progress, Stop

Check = Literal["stop", "warn", "off"]
Spikes = Literal["remove", "keep"]
FWHM_RANGE = (1.0, 12.0)
_SMALLEST_TILE = 8  # the networks' stride


@dataclass(frozen=True)
class RunOptions:
    """`denoise` and `Model.apply` say what each means."""

    preset: Preset = "standard"
    seed: int = 0
    device: str = "auto"
    keep_dtype: bool = False
    strength: float = 1.0
    check: Check = "stop"  # for a model that was fitted earlier
    neighbours: str = "auto"
    grain: Grain = "auto"
    spikes: Spikes = "remove"
    tile: int = TILE
    verdict: bool = True
    fwhm: float | None = None  # of the objects that the verdict measures; left out, any
    progress: Progress | None = None
    stop: Stop | None = None

    def __post_init__(self) -> None:
        checked_seed(self.seed)
        checked_grain(self.grain)
        low, high = FWHM_RANGE
        if self.fwhm is not None and not (isinstance(self.fwhm, Real) and low <= self.fwhm <= high):
            raise GCBDError(
                f"fwhm is the width of your point sources: give {low:g} to {high:g} pixels, not "
                f"{self.fwhm!r}."
            )
        if self.check not in get_args(Check):
            raise GCBDError(f"There is no check {self.check!r}. Choose one of stop, warn, off.")
        if self.spikes not in get_args(Spikes):
            raise GCBDError(f"spikes cannot be {self.spikes!r}. Choose one of remove, keep.")
        if not isinstance(self.neighbours, str):
            raise GCBDError(
                f"neighbours cannot be {self.neighbours!r}. Choose one of auto, off, T, Z, Q."
            )
        if not isinstance(self.strength, Real) or not 0 <= self.strength <= 1:
            raise GCBDError(
                f"strength runs from 0 (the input) to 1 (the whole result), not {self.strength!r}."
            )
        if not isinstance(self.tile, Integral) or self.tile < _SMALLEST_TILE:
            raise GCBDError(
                f"tile must be a whole number of pixels from {_SMALLEST_TILE} up, "
                f"not {self.tile!r}."
            )

    @property
    def hooks(self) -> dict[str, Any]:
        return {"progress": self.progress, "stop": self.stop}

    @property
    def settings(self) -> Settings:
        return settings_to_borrow(self.preset, self.neighbours)

    def monitor(self, stage: str) -> Monitor:
        return Monitor(stage, self.progress, self.stop)
