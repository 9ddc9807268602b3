"""Training a denoising network on fresh batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from napari_gcbd.learning.devices import within_memory
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.loop import Loop, Preview, Run
from napari_gcbd.learning.optimisers import Optimiser
from napari_gcbd.learning.randomness import RandomSource


@dataclass
class Trainer:
    """`examples` and `loss` run inside a CUDA graph, so the rules of `learning.graphs` hold."""

    network: nn.Module
    optimiser: Optimiser
    examples: Callable[[], Sequence[Tensor]]  # a batch, with crops along each first axis
    loss: Callable[..., Tensor]  # the mean over the crops that it is given of each tensor
    random: RandomSource  # that `examples` draws from
    run: Run
    at_once: int | None = None  # crops; all of a batch, until memory runs out

    def _accumulate(self, batch: Sequence[Tensor], size: int) -> Tensor:
        self.network.zero_grad()
        losses = []
        for part in zip(*(tensor.split(size) for tensor in batch), strict=True):
            self.run.monitor.check()
            loss = self.loss(*part) * (len(part[0]) / len(batch[0]))
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def step(self, rate: Tensor) -> Tensor:
        batch = self.examples()
        loss, self.at_once = within_memory(
            lambda size: self._accumulate(batch, size), self.at_once or len(batch[0]), smallest=1
        )
        self.optimiser.step(rate)
        return loss

    def train(self, rates: Sequence[float], inputs: object, preview: Preview | None = None) -> None:
        """A step for each rate. `inputs` is what the examples and the loss depend on."""
        state = {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
        step = Step(self.step, self.random)
        loop = Loop(self.run, self.random, len(rates), state, (rates, inputs))
        for done in loop:
            loop.report(step(rates[done]), preview)
        self.network.zero_grad()
