"""A box of the user's array, and where that is in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from napari_gcbd.arrays.tiles import Box

PLANES = {"T": "frame", "Z": "slice"}


class Ruler(NamedTuple):
    """A position is offset + scale × index. Each has an entry for every axis of the array.

    An axis whose unit is empty is told by its index.
    """

    scale: Sequence[float]
    offset: Sequence[float]
    unit: Sequence[str]


@dataclass(frozen=True)
class Place:
    box: Box  # a slice for every axis of the array as it is stored
    axes: str
    shape: tuple[int, ...]

    def in_words(self, ruler: Ruler | None = None) -> str:
        """As in "at the top right (rows 0 to 71, columns 88 to 159 of frame 3)"."""
        y, x = self.axes.index("Y"), self.axes.index("X")
        down, across = (
            words[3 * (self.box[axis].start + self.box[axis].stop) // (2 * self.shape[axis])]
            for axis, words in ((y, ("top", "", "bottom")), (x, ("left", "", "right")))
        )
        part = f"at the {f'{down} {across}'.strip()}" if down or across else "in the middle"
        spans = f"{self._span(y, 'row', ruler)}, {self._span(x, 'column', ruler)}"
        planes = [
            self._span(axis, PLANES.get(letter, "plane"), ruler)
            for axis, letter in enumerate(self.axes)
            if letter not in "YXSC" and self.box[axis] != slice(0, self.shape[axis])
        ]
        spans += f" of {', '.join(planes)}" if planes else ""
        # A viewer may show the rows upside down, so only the array has a top.
        return f"at {spans}" if ruler else f"{part} ({spans})"

    def _span(self, axis: int, noun: str, ruler: Ruler | None) -> str:
        ends = dict.fromkeys((self.box[axis].start, self.box[axis].stop - 1))
        if ruler is None or not (ruler.unit[axis] and ruler.scale[axis]):
            return f"{noun}{'s' * (len(ends) - 1)} {' to '.join(map(str, ends))}"
        scale, offset = ruler.scale[axis], ruler.offset[axis]
        digits = max(0, math.ceil(-math.log10(abs(scale))))  # enough to tell pixels apart
        positions = (f"{at:z.{digits}f}" for at in sorted(offset + scale * end for end in ends))
        return f"{self.axes[axis].lower()} {' to '.join(positions)} {ruler.unit[axis]}"
