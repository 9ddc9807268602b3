"""Choosing the device that the networks run on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import takewhile
from threading import Lock, RLock
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from napari_gcbd.errors import GCBDError
from napari_gcbd.learning.device_check import agrees_with_the_cpu

T = TypeVar("T")
CPU = torch.device("cpu")
MPS_TURN = RLock()  # two threads on MPS abort the process
_GLOBAL_RANDOM_STATE = Lock()
_faults: dict[torch.device, str] = {}  # of each device that was tried; empty if it works
_once_worked: set[torch.device] = set()
_free_streams: defaultdict[int, list[torch.cuda.Stream]] = defaultdict(list)


class DeviceFailure(GCBDError):
    """A device cannot go on, though torch has raised nothing, or nothing that helps."""


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, once it has been shown to work; "auto" is CUDA, else MPS, else the CPU.

    A named device that never worked is an error. One that has stopped working gives the CPU, since
    a run may be under way.
    """
    candidates = _candidates(name)
    for device in candidates:
        if not fault_of(device):
            every_card = name in ("auto", "cuda") and device == torch.device("cuda", 0)
            return torch.device("cuda") if every_card else device
    if name == "auto" or _once_worked.intersection(candidates):
        return CPU
    raise GCBDError(f"{' '.join(passed_over(name))} Or use device 'cpu'.")


def passed_over(name: str | torch.device) -> list[str]:
    """Why `choose_device` did not take the devices that it would have preferred."""
    return list(takewhile(bool, map(fault_of, _candidates(name))))


def fault_of(device: torch.device) -> str:
    """A sentence if the device fails a small test, which is tried once."""
    if device == CPU:
        return ""
    if (fault := _faults.get(device)) is None:
        fault = _faults[device] = _tried(device)
    return fault


def _tried(device: torch.device) -> str:
    if device.type == "mps" and not torch.backends.mps.is_macos_or_newer(14, 0):
        return "Apple's MPS is not used, because it needs macOS 14 or later. Update macOS."
    try:
        with MPS_TURN if device.type == "mps" else nullcontext():
            cause = "" if agrees_with_the_cpu(device) else "its numbers differ from the CPU's"
    except Exception as error:  # even starting CUDA can fail, and in several ways
        cause = cause_of(error)
    if not cause:
        _once_worked.add(device)
        return ""
    return (
        f"The GPU ({device}) is not used, because it failed a test: {cause}. Check that torch "
        f"{torch.__version__} supports it and its driver: see https://pytorch.org/get-started."
    )


def distrust(device: torch.device) -> None:
    """After a failure, which may or may not last, it is tried again before its next use."""
    for known in list(_faults):
        if known.type == device.type and known in _once_worked:
            _faults.pop(known, None)


def cause_of(error: Exception) -> str:
    """torch follows its first line with advice for debugging."""
    return str(error).strip().partition("\n")[0][:160].rstrip(".") or type(error).__name__


def cards() -> list[torch.device]:
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def _candidates(name: str | torch.device) -> list[torch.device]:
    """The best first. A name that means no device here is an error."""
    if name == "auto":
        apple = [torch.device("mps")] if torch.backends.mps.is_available() else []
        return (cards() if torch.cuda.is_available() else []) + apple
    kind, _, index = str(name).partition(":")
    if kind not in ("cpu", "cuda", "mps") or (index and not index.isdecimal()):
        raise GCBDError(f"There is no device {name!r}. Choose auto, cpu, cuda, cuda:N or mps.")
    if kind == "mps" and not torch.backends.mps.is_available():
        raise GCBDError("MPS needs a Mac with Apple silicon, and none was found. Use device 'cpu'.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        if not torch.backends.cuda.is_built():
            raise GCBDError(
                f"CUDA is not available: this torch ({torch.__version__}) is a CPU build. Install "
                "a CUDA build from https://pytorch.org/get-started, or use device 'cpu'."
            )
        raise GCBDError(
            f"Device {str(name)!r} is not available: CUDA sees {torch.cuda.device_count()} GPUs. "
            "Check the NVIDIA driver, or use device 'cpu'."
        )
    if kind != "cuda":
        return [torch.device(kind)]
    return [torch.device(kind, int(index))] if index else cards()


def take_stream(card: int) -> torch.cuda.Stream:
    """torch keeps memory for each stream that was ever used, so they are handed on."""
    try:
        return _free_streams[card].pop()
    except IndexError:
        return torch.cuda.Stream(card)


def give_back_stream(card: int, stream: torch.cuda.Stream) -> None:
    _free_streams[card].append(stream)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return "Apple's MPS" if device.type == "mps" else "the CPU"


def uploaded(values: ArrayLike, device: torch.device) -> Tensor:
    """As float32, since MPS has no float64. On the CPU it may share the array's memory."""
    return torch.from_numpy(np.require(np.asarray(values), np.float32, ["C", "W"])).to(device)


def has_bf16(device: torch.device = CPU) -> bool:
    """Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, enabled: bool | None = None) -> torch.autocast:
    """bf16; left to itself, where the hardware has it."""
    enabled = has_bf16(device) if enabled is None else enabled
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled=enabled)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Build networks from a seed, leaving the caller's random state as it was."""
    with _GLOBAL_RANDOM_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def within_memory(work: Callable[[int], T], size: int, smallest: int) -> tuple[T, int]:
    """Run `work(size)`, halving the size while the GPU runs out; gives the size that fitted."""
    while True:
        try:
            return work(size), size
        except RuntimeError as error:  # MPS has no error class of its own for this
            if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                raise
            if size // 2 < smallest:
                raise DeviceFailure(
                    "There is too little free memory. Close other programs that use it."
                ) from error
        size //= 2
