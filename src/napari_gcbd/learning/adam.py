"""Fused Adam that a CUDA graph can replay and a checkpoint can hold.

torch's class makes its state only at the first step, and imports the compiler, which takes over a
second. This calls the same kernel.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

from napari_gcbd.learning.state import State, restore


class Adam:
    def __init__(
        self,
        weights: Iterable[Tensor],
        betas: tuple[float, float] = (0.9, 0.999),
        maximize: bool = False,
    ) -> None:
        self.weights, self.betas, self.maximize = list(weights), betas, maximize
        self._moments = {
            index: {
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
                "step": weight.new_zeros(()),
            }
            for index, weight in enumerate(self.weights)
        }

    def state_dict(self) -> State:
        """Laid out as torch's is."""
        return {"state": self._moments}

    def load_state_dict(self, saved: State) -> None:
        restore(self._moments, saved["state"])

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> None:
        moved = {i: w.grad for i, w in enumerate(self.weights) if w.grad is not None}
        means, squares, steps = (
            [self._moments[i][name] for i in moved] for name in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(
            [self.weights[i] for i in moved],
            list(moved.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            capturable=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=self.maximize,
        )
