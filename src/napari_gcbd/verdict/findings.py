"""What a test has to say: an outcome, and a sentence that explains it."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Outcome(IntEnum):
    """From best to worst. A note has no say in the verdict."""

    NOTE = -1
    PASSED = 0
    UNTESTED = 1
    DOUBTFUL = 2
    FAILED = 3

    def __str__(self) -> str:
        return ("Passed", "Not tested", "Take care", "Failed", "Note")[self]

    @staticmethod
    def of(value: float, limits: tuple[float, float]) -> "Outcome":
        """Doubtful past the first limit, and failed past the second."""
        if value <= limits[0]:
            return Outcome.PASSED
        return Outcome.DOUBTFUL if value <= limits[1] else Outcome.FAILED


class Finding(NamedTuple):
    outcome: Outcome
    sentence: str


def combined(faults: Iterable[Finding | None], otherwise: str) -> Finding:
    """The faults that were found, worst first; or else a pass."""
    found = sorted(filter(None, faults), key=lambda fault: -fault.outcome)
    if not found:
        return Finding(Outcome.PASSED, otherwise)
    return Finding(found[0].outcome, " ".join(fault.sentence for fault in found))


def rounded(value: float, digits: int = 2) -> str:
    """A few significant digits, with an exponent only at the extremes."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.0f}" if 1000 <= abs(short) < 1e7 else f"{short:g}"
