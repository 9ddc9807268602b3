"""Denoising several tiles at once, while the caller reads the next and writes the last."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Barrier, Lock
from typing import Any

import torch

from napari_gcbd.learning.devices import cards, fault_of, give_back_stream, take_stream

_FOR_EACH_GPU = 4  # so that one computes while others prepare and transfer
_ON_THE_CPU = 2  # each holds a tile's activations, and shares out its part of the cores
_STARTING = Lock()


def _gpus(device: torch.device) -> list[int]:
    if device.type != "cuda":
        return []
    if device.index is not None:
        return [device.index]
    return [card.index for card in cards() if not fault_of(card)]


def overlapped(
    work: Callable[[Any], Any], tiles: Iterable[Any], device: torch.device, heavy: bool = False
) -> Iterator[Any]:
    """Like `map`. `tiles` is drawn from in the calling thread, a few ahead of the results.

    `heavy` tiles need so much memory that a CPU takes one at a time.
    """
    gpus, streams = _gpus(device), []

    def settle(number: int, threads: int, all_settled: Barrier) -> None:
        """A thread's cores, GPU and stream are its own. A GPU that fails here fails a tile too."""
        try:
            torch.get_num_threads()  # torch sets a thread up at its first use, undoing what follows
            torch.set_num_threads(threads)
            if gpus:
                torch.cuda.set_device(card := gpus[number % len(gpus)])
                streams.append((card, stream := take_stream(card)))
                torch.cuda.set_stream(stream)
        finally:
            all_settled.wait()

    with _STARTING:
        cores, side_by_side = torch.get_num_threads(), device.type == "cpu" and not heavy
        workers = _FOR_EACH_GPU * len(gpus) or (min(_ON_THE_CPU, cores) if side_by_side else 1)
        pool, all_settled = ThreadPoolExecutor(workers, "gcbd-tile"), Barrier(workers + 1)
        try:
            for number in range(workers):
                pool.submit(settle, number, -(-cores // workers), all_settled)
            all_settled.wait()
        finally:
            all_settled.abort()  # so that Ctrl-C leaves no thread waiting
            torch.set_num_threads(cores)  # the last number set is what new threads start with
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
        for card, stream in streams:
            give_back_stream(card, stream)
