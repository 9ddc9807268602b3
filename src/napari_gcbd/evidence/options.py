"""The choices that a report takes, checked before any work."""

import math
from dataclasses import dataclass
from numbers import Real

from napari_gcbd.errors import GCBDError
from napari_gcbd.presets import checked_seed

FWHM = 3.0
FWHM_RANGE = (1.0, 12.0)


@dataclass(frozen=True)
class ReportOptions:
    fwhm: float = FWHM
    offset: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        checked_seed(self.seed)
        low, high = FWHM_RANGE
        if not isinstance(self.fwhm, Real) or not low <= self.fwhm <= high:
            raise GCBDError(
                f"fwhm is the width of your point sources: give {low:g} to {high:g} pixels, not "
                f"{self.fwhm!r}."
            )
        if not isinstance(self.offset, Real) or not math.isfinite(self.offset):
            raise GCBDError(f"offset is the level of no light: give a number, not {self.offset!r}.")
