"""What every check has: an outcome, a sentence that explains it, and figures."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from napari_gcbd.evidence.figures import Figure


class Outcome(IntEnum):
    """From best to worst."""

    PASSED = 0
    UNTESTED = 1
    DOUBTFUL = 2
    FAILED = 3

    def __str__(self) -> str:
        return ("Passed", "Not tested", "Take care", "Failed")[self]

    @staticmethod
    def of(value: float, limits: tuple[float, float]) -> "Outcome":
        """Doubtful past the first limit, and failed past the second."""
        if value <= limits[0]:
            return Outcome.PASSED
        return Outcome.DOUBTFUL if value <= limits[1] else Outcome.FAILED


class Check(Protocol):
    @property
    def question(self) -> str: ...

    @property
    def outcome(self) -> Outcome: ...

    @property
    def sentence(self) -> str: ...

    def figures(self) -> list[Figure]: ...


@dataclass(frozen=True)
class Remark:
    """A check with nothing to draw, such as one that could not be made."""

    question: str
    outcome: Outcome
    sentence: str

    def figures(self) -> list[Figure]:
        return []
