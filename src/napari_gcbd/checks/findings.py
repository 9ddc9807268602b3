"""What a check has to say: how bad it is, where, and what to do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.checks.places import Place, Ruler


class Outcome(IntEnum):
    """From best to worst. Only the report has notes, and they have no say in the verdict."""

    NOTE = -1
    PASSED = 0
    UNTESTED = 1
    DOUBTFUL = 2
    FAILED = 3

    def __str__(self) -> str:
        return ("Passed", "Cannot be told", "Take care", "Failed", "Note")[self]

    @staticmethod
    def of(value: float, limits: tuple[float, float]) -> "Outcome":
        """Doubtful past the first limit, and failed past the second."""
        if value <= limits[0]:
            return Outcome.PASSED
        return Outcome.DOUBTFUL if value <= limits[1] else Outcome.FAILED


@dataclass(frozen=True)
class Finding:
    """One sentence, which for a fault ends with what to do."""

    outcome: Outcome
    template: str  # the sentence, with "{place}" where its place is told
    place: Place | None = None
    setting: Mapping[str, Any] = field(default_factory=dict)  # for `denoise`: the one cure, if any

    @property
    def box(self) -> Box | None:
        """A slice for every axis of the image."""
        return self.place.box if self.place else None

    @property
    def sentence(self) -> str:
        return self.in_words()

    def in_words(self, ruler: Ruler | None = None) -> str:
        """The sentence, with its place in the ruler's units."""
        return self.template.replace("{place}", self.place.in_words(ruler) if self.place else "")


def combined(faults: Iterable[Finding | None], otherwise: str) -> Finding:
    """The worst fault that was found, or else a pass."""
    found = filter(None, faults)
    return max(found, key=lambda own: own.outcome, default=Finding(Outcome.PASSED, otherwise))


def rounded(value: float, digits: int = 2) -> str:
    """A few significant digits, with an exponent only at the extremes."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.0f}" if 1000 <= abs(short) < 1e7 else f"{short:g}"
