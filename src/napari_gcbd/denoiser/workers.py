"""Denoising several tiles at once, while the caller reads the next and writes the last."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import Any

import torch

_FOR_EACH_GPU = 4  # so that one computes while others prepare and transfer
_ON_THE_CPU = 2  # each holds a tile's activations, and shares out its part of the cores


def _gpus(device: torch.device) -> list[int]:
    if device.type != "cuda":
        return []
    return list(range(torch.cuda.device_count())) if device.index is None else [device.index]


def overlapped(
    work: Callable[[Any], Any], tiles: Iterable[Any], device: torch.device, heavy: bool = False
) -> Iterator[Any]:
    """Like `map`. `tiles` is drawn from in the calling thread, a few ahead of the results.

    `heavy` tiles need so much memory that a CPU takes one at a time.
    """
    gpus, cores, turns = _gpus(device), torch.get_num_threads(), count()
    side_by_side = device.type == "cpu" and not heavy
    workers = _FOR_EACH_GPU * len(gpus) or (min(_ON_THE_CPU, cores) if side_by_side else 1)

    def settle() -> None:
        """A thread's cores, GPU and stream are its own."""
        torch.get_num_threads()  # torch sets a thread up at its first use, which would undo this
        torch.set_num_threads(-(-cores // workers))
        if gpus:
            torch.cuda.set_device(gpus[next(turns) % len(gpus)])
            torch.cuda.set_stream(torch.cuda.Stream())

    pool = ThreadPoolExecutor(workers, "gcbd-tile", settle)
    pending: deque[Future] = deque()
    try:
        for tile in tiles:
            pending.append(pool.submit(work, tile))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # it is also what new threads start with
