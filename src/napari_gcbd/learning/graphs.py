"""A training step that CUDA replays as one graph, since its kernels are too small to launch singly.

After its first call such a step must launch the same work every time: no value read back, no copy
from the host, no shape that depends on data, and random numbers from its `RandomSource` alone.
"""

import os
import time
import warnings
import weakref
from collections.abc import Callable
from threading import Lock

import torch
from torch import Tensor

from napari_gcbd.learning.devices import give_back_stream, take_stream
from napari_gcbd.learning.randomness import RandomSource

_WARM_UP = 3  # real steps, in which cuDNN, cuBLAS and cuFFT make their plans
_TIMED_ON_CUDA = 10
_ONE_CAPTURE = Lock()  # torch allows one at a time in a process


class Step:
    """Calls `work(rate)`, and gives its loss. On CUDA the next call overwrites that tensor."""

    def __init__(self, work: Callable[[Tensor], Tensor], random: RandomSource) -> None:
        self._work, self._random, self._calls = work, random, 0
        self._rate, self._loss = torch.zeros((), device=random.device), torch.zeros(())
        self.graph: torch.cuda.CUDAGraph | None = None
        wanted = random.device.type == "cuda" and os.environ.get("GCBD_CUDA_GRAPHS") != "0"
        self._stream: torch.cuda.Stream | None = None
        if wanted:
            card = self._rate.device.index
            self._stream = take_stream(card)
            weakref.finalize(self, give_back_stream, card, self._stream)

    def __call__(self, rate: float) -> Tensor:
        self._rate.fill_(rate)
        if self._stream is None:
            return self._work(self._rate).detach()
        with torch.cuda.device(self._random.device):
            if self._calls == _WARM_UP:
                self._capture(self._stream)
            self._calls += 1
            if self.graph is None:
                return self._aside(self._stream)
            self.graph.replay()
            return self._loss

    def _aside(self, stream: torch.cuda.Stream) -> Tensor:
        """Warming up must be on a side stream, as capturing is."""
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                return self._work(self._rate).detach()
        finally:
            torch.cuda.current_stream().wait_stream(stream)

    def _capture(self, stream: torch.cuda.Stream) -> None:
        """Records the step without running it."""
        graph, before = torch.cuda.CUDAGraph(), self._random.generator.get_state()
        try:
            # The outer context puts the stream back even if the capture fails to end.
            with _ONE_CAPTURE, torch.cuda.stream(stream):
                if torch.__version__ < "2.14":  # from then on it is automatic, and deprecated
                    graph.register_generator_state(self._random.generator)
                # Other threads may be applying a model meanwhile.
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    self._loss = self._work(self._rate).detach()
        except RuntimeError as error:
            warnings.warn(f"Training goes on without a CUDA graph: {error}", stacklevel=2)
            # The old generator may still believe that it is being captured.
            self._random.generator = torch.Generator(self._random.device).set_state(before)
        else:
            self.graph = graph

    def seconds(self, rate: float) -> float:
        """The time of one step, once the first ones have paid for setting up."""
        first, timed = (_WARM_UP + 1, _TIMED_ON_CUDA) if self._rate.is_cuda else (1, 1)
        ends = []
        for count in (first, timed):
            [self(rate) for _ in range(count)][-1].item()  # reading a loss waits for the device
            ends.append(time.perf_counter())
        return (ends[1] - ends[0]) / timed
