"""One layer of a network along a stack, computed a few planes at a time as they are asked for."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from napari_gcbd.arrays.tiles import spans


class Layer:
    """Tensors hold all the crops of one plane, then those of the next, along their first axis.

    A stack streams through a chain of these, so memory does not grow with its length.
    """

    def __init__(self, compute: Callable[[Sequence[int]], Tensor], at_once: int) -> None:
        self._compute, self._at_once = compute, at_once
        self._held: dict[int, Tensor] = {}

    def peek(self, planes: Sequence[int]) -> Tensor:
        """For a reader that another comes after."""
        missing = sorted(set(planes) - self._held.keys())
        for at in spans(len(missing), self._at_once):
            some = missing[at]
            self._held |= zip(some, self._compute(some).chunk(len(some)), strict=True)
        return joined([self._held[plane] for plane in planes])

    def take(self, planes: Sequence[int], but: int = 0) -> Tensor:
        """Then forgets them and all before them, `but` for the last few."""
        taken = self.peek(planes)
        self._held = {t: held for t, held in self._held.items() if t > planes[-1] - but}
        return taken


def joined(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """`torch.cat`, which would copy a single one."""
    return tensors[0] if len(tensors) == 1 else torch.cat(tuple(tensors), axis)
