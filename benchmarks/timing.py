"""The clock, and the images that are timed."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from data import real_stack


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def all_cores() -> dict[str, str]:
    """An environment with every core, no GPU, and the allocator as a user would have it."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    threads = {f"{name}_NUM_THREADS": str(cores()) for name in ("OMP", "OPENBLAS", "MKL")}
    return kept | threads | {"CUDA_VISIBLE_DEVICES": ""}


def timed(work: Callable[[], Any], runs: int = 1) -> tuple[float, Any]:
    """The median wall time, and the last result."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def movie() -> np.ndarray:
    """Twenty real planes of 512², all from one camera."""
    return real_stack("ncs_eb3_time.tif")


def large_image() -> np.ndarray:
    """Sixteen of the movie's planes, laid out as one of 2048²."""
    return np.block([list(row) for row in np.split(movie()[:16], 4)])
