"""Views of a plane. The network errs a little differently in each, so their mean is better."""

from typing import NamedTuple

from torch import Tensor

from napari_gcbd.learning.network.trunk import padded


class View(NamedTuple):
    """A shift against the network's strides, and then one of the square's symmetries."""

    top: int = 0
    left: int = 0
    flipped: tuple[int, ...] = ()  # axes
    transposed: bool = False

    def of(self, planes: Tensor) -> Tensor:
        """Padded first, so that the strides fall alike in every tile."""
        planes = padded(planes, self.top, self.left)
        planes = planes.flip(self.flipped) if self.flipped else planes
        return planes.transpose(-2, -1).contiguous() if self.transposed else planes

    def undone(self, seen: Tensor, height: int, width: int) -> Tensor:
        seen = seen.transpose(-2, -1) if self.transposed else seen
        seen = seen.flip(self.flipped) if self.flipped else seen
        return seen[..., self.top : self.top + height, self.left : self.left + width]


TURNED = (
    View(),
    View(3, 5, (-2, -1)),
    View(6, 3, (-2,), True),
    View(5, 6, (-1,), True),
    View(1, 4, (-2,)),
    View(4, 1, (-1,)),
    View(2, 2, (), True),
    View(7, 7, (-2, -1), True),
)
SHIFTED = tuple(View(view.top, view.left) for view in TURNED)
