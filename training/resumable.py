"""The loop that trains shipped weights, and resumes from the checkpoint beside its output."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from napari_gcbd.denoiser.muon import Muon
from napari_gcbd.learning.state import restore, snapshot

_WARM_UP, _SAVE_EVERY = 200, 250
_AVERAGED = 200  # steps over which the weights that are written are averaged


class Training:
    def __init__(self, network: nn.Module, output: Path, seed: int) -> None:
        torch.set_flush_denormal(True)
        self.network, self.optimiser, self.output = network, Muon(network), output
        self.checkpoint, self.done = output.with_suffix(".checkpoint"), torch.tensor(0)
        self.state = {
            "done": self.done,
            "network": network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
        }
        if self.checkpoint.exists():
            restore(self.state, load_file(self.checkpoint))
        self.rng = np.random.default_rng([seed, int(self.done)])

    def run(self, loss_at: Callable[[int], Tensor], steps: int, rate: float) -> None:
        losses, began = [], time.monotonic()
        average = {name: weight.clone() for name, weight in self.network.state_dict().items()}
        for step in range(int(self.done) + 1, steps + 1):
            loss = loss_at(step)
            self.network.zero_grad()
            loss.backward()
            gradients = [w.grad for w in self.network.parameters() if w.grad is not None]
            if nn.utils.get_total_norm(gradients).isfinite():
                self.optimiser.step(rate * min(step / _WARM_UP, 1.005 - step / steps))
                losses.append(loss.item())
            else:
                print(f"{step} is skipped: its gradient is not finite", flush=True)
            for name, weight in self.network.state_dict().items():
                average[name].lerp_(weight, 1 / _AVERAGED)
            if step % _SAVE_EVERY == 0 or step == steps:
                seconds = time.monotonic() - began
                print(f"{step} {np.mean(losses[-_SAVE_EVERY:]):.4f} {seconds:.0f} s", flush=True)
                self.done.fill_(step)
                save_file(snapshot(self.state), self.checkpoint)
                weights = snapshot(average)
                save_file({name: weight.half() for name, weight in weights.items()}, self.output)
