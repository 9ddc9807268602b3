"""torch's fused optimisers, set up so that a CUDA graph can replay them and a checkpoint hold them.

The first one that is built imports torch's compiler, which takes over a second.
"""

from collections.abc import Iterable
from typing import Any, Protocol

import torch
from torch import Tensor

from napari_gcbd.learning.state import State


class Optimiser(Protocol):
    def step(self, rate: float | Tensor) -> None: ...

    def state_dict(self) -> State: ...


class Fused:
    """`Fused(torch.optim.Adam, weights, betas=...)`. Its state exists from the start."""

    def __init__(
        self, kind: type[torch.optim.Adam | torch.optim.SGD], weights: Iterable[Tensor], **how: Any
    ) -> None:
        self.weights = list(weights)
        self._torch = kind(self.weights, lr=0.0, fused=True, **how)
        # torch makes its state in the first step, so take one that moves nothing, and forget it.
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight)
        self._torch.step()
        self._torch.zero_grad()
        for state in self._torch.state.values():
            for tensor in state.values():
                tensor.zero_()

    def state_dict(self) -> State:
        return self._torch.state_dict()["state"]

    def step(self, rate: float | Tensor) -> None:
        # torch refuses a capture unless this is set, and warns if it is set outside one.
        capturing = self.weights[0].is_cuda and torch.cuda.is_current_stream_capturing()
        self._torch.param_groups[0].update(lr=rate, capturable=capturing)
        self._torch.step()
