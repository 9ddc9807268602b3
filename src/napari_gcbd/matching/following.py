"""Following bleaching and drift: each plane of a stack is compared with its typical plane."""

import warnings
from collections.abc import Callable, Mapping

from numpy.typing import NDArray

from napari_gcbd.blocks.channels import Channel
from napari_gcbd.matching import wording
from napari_gcbd.matching.adaptation import Adaptation
from napari_gcbd.matching.survey import compare_plane
from napari_gcbd.matching.yardstick import Yardstick

Adaptations = dict[Channel, tuple[Adaptation, ...]]  # only the channels that need any
Plane = tuple[int, ...]


class Follower:
    """A plane's adaptations depend on its own pixels alone, so planes may come in any order."""

    def __init__(self, yardsticks: Mapping[Channel, Yardstick], warned: bool) -> None:
        self.yardsticks = yardsticks
        self.warned = warned  # the user has been told that the whole stack's noise is another
        self.adapted: set[Plane] = set()
        self.different: set[Plane] = set()
        self._known: dict[Plane, Adaptations] = {}

    def follow(self, plane: Plane, index: int, read: Callable[[], NDArray]) -> Adaptations:
        """`read` gives the plane's sample, and is called once for all its tiles."""
        if plane not in self._known:
            adaptations, different = self._compare(read(), index)
            if different:
                self.different.add(plane)
            elif adaptations:
                self.adapted.add(plane)
            self._known[plane] = adaptations
        return self._known[plane]

    def follow_lazily(self, plane: Plane, index: int, sample: NDArray) -> Adaptations:
        """For dask's tasks, which have no caller to send a note to."""
        adaptations, different = self._compare(sample, index)
        if different:
            words = f"The noise of plane {plane} is not the model's. {wording.APPLIED_ANYWAY}"
            warnings.warn(words, stacklevel=1)
        return adaptations

    def summary(self, total: int) -> str:
        return wording.of_planes(len(self.adapted), list(self.different), total)

    def _compare(self, sample: NDArray, index: int) -> tuple[Adaptations, bool]:
        findings = compare_plane(self.yardsticks, sample, index)
        different = any(finding.outcome == "different" for finding in findings.values())
        adaptations = {c: f.adaptations for c, f in findings.items() if f.adaptations}
        return adaptations, different and not self.warned
