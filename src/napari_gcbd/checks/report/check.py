"""A section of the report: an outcome, a sentence that explains it, and figures."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.figures import Figure


class Check(Protocol):
    @property
    def outcome(self) -> Outcome: ...

    @property
    def sentence(self) -> str: ...

    def figures(self) -> list[Figure]: ...


class Remark(NamedTuple):
    """A check that holds no measurements of its own."""

    outcome: Outcome
    sentence: str
    figures: Callable[[], list[Figure]] = list
