"""Running work on a GPU so that its failure costs only time: the CPU takes over, with a note."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from threading import RLock
from typing import Any, ParamSpec, TypeVar

import torch

from napari_gcbd.learning import devices
from napari_gcbd.learning.devices import CPU, MPS_TURN, DeviceFailure, choose_device
from napari_gcbd.progress import Monitor, is_from_callback

P = ParamSpec("P")
T = TypeVar("T")

# torch's errors for CUDA, memory and missing kernels are RuntimeErrors. MPS raises TypeErrors too.
_FAILURES = (RuntimeError, TypeError, DeviceFailure)
_WAIT_SECONDS = 0.1
_MPS_STAGE = RLock()  # held beside `MPS_TURN` by whatever keeps it for long
_said: set[str] = set()


def _failed(device: torch.device, error: Exception) -> str:
    if is_from_callback(error):
        raise error
    devices.distrust(device)
    return f"The GPU ({device}) failed: {devices.cause_of(error)}. The CPU takes over, more slowly."


def run_stage(work: Callable[[torch.device], T], name: str, monitor: Monitor) -> T:
    """`work` must change nothing that it is given, since it may start again."""
    device = choose_device(name)
    for sentence in devices.passed_over(name):
        if sentence not in _said:
            _said.add(sentence)
            monitor.note(sentence)
    if device != CPU:
        try:
            with _whole_stage(device, monitor):
                return work(device)
        except _FAILURES as error:
            sentence = _failed(device, error)
        monitor.note(f"{sentence} This stage starts again.")
    return work(CPU)


def falls_back(stage: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`run_stage` round a function with the keywords `device`, `progress` and `stop`."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        @wraps(function)
        def run(*args: Any, device: str = "auto", **options: Any) -> T:
            monitor = Monitor(stage, options.get("progress"), options.get("stop"))
            return run_stage(lambda on: function(*args, device=str(on), **options), device, monitor)

        return run

    return decorate


@contextmanager
def _whole_stage(device: torch.device, monitor: Monitor) -> Iterator[None]:
    with ExitStack() as held:
        if device.type == "mps":
            if not _MPS_STAGE.acquire(blocking=False):
                monitor.note("Waiting for another job to finish with Apple's MPS.")
                while not _MPS_STAGE.acquire(timeout=_WAIT_SECONDS):
                    monitor.check()
            held.callback(_MPS_STAGE.release)
            held.enter_context(MPS_TURN)
        yield


@contextmanager
def _turn_on(device: torch.device) -> Iterator[torch.device]:
    """A tile waits for other tiles. A stage could be waiting for it, so then it takes the CPU."""
    if device.type != "mps":
        yield device
        return
    while not MPS_TURN.acquire(timeout=_WAIT_SECONDS):
        if not _MPS_STAGE.acquire(blocking=False):
            yield CPU
            return
        _MPS_STAGE.release()
    try:
        yield device
    finally:
        MPS_TURN.release()


class TileDevice:
    """Where one image's tiles are computed, from any thread: the CPU, once the GPU has failed."""

    def __init__(self, name: str) -> None:
        self.name, self._has_failed = name, False
        self._notes: dict[str, bool] = {}  # whether each has been said
        self.relayed = False  # whether someone calls `relay`; if not, notes are warnings

    def __reduce__(self) -> tuple:
        return TileDevice, (self.name,)  # a worker has devices of its own

    def chosen(self) -> torch.device:
        if self._has_failed:
            return CPU
        device = choose_device(self.name)
        for sentence in devices.passed_over(self.name):
            if sentence not in _said:
                self._note(sentence)
        return device

    def run(self, work: Callable[[torch.device], T]) -> T:
        if (device := self.chosen()) != CPU:
            try:
                with _turn_on(device) as free:
                    return work(free)
            except _FAILURES as error:
                sentence, self._has_failed = _failed(device, error), True
                self._note(sentence)
        return work(CPU)

    def _note(self, sentence: str) -> None:
        self._notes.setdefault(sentence, False)
        if not self.relayed:
            self.relay(lambda words: warnings.warn(words, stacklevel=1))

    def relay(self, say: Callable[[str], None]) -> None:
        """Say what is new, in the caller's thread."""
        for sentence, said in list(self._notes.items()):
            if not said:
                self._notes[sentence] = True
                say(sentence)
