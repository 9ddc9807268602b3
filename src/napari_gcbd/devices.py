"""Choosing the device that the networks run on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from napari_gcbd.errors import GCBDError

T = TypeVar("T")
CPU = torch.device("cpu")
_GLOBAL_RANDOM_STATE = Lock()


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; "auto" is CUDA, else Apple's MPS, else the CPU."""
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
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
    return torch.device(f"{kind}:{int(index)}" if index else kind)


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
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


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
                raise GCBDError(
                    "The GPU has too little free memory. Close other programs that use it, "
                    "or use device 'cpu'."
                ) from error
        size //= 2
