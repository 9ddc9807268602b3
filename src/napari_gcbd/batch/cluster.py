"""Denoising tiles on a dask.distributed cluster.

This process reads and writes, and workers get only pixels, so they need no shared disk.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import GCBDError
from napari_gcbd.model.plan import Plan
from napari_gcbd.model.tile import Piece, TileWorker
from napari_gcbd.version import __version__

CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def compute(self, plan: Plan, boxes: Iterable[Box]) -> Generator[NDArray, None, None]:
        """The boxes' results in order, with two in flight for each of the workers' threads."""
        with _as_sentences():
            worker = self.client.submit(_received, plan.worker, __version__, pure=False)
        pending: deque[Any] = deque()
        for box in boxes:
            piece = plan.read(box)
            with _as_sentences():
                pending.append(self.client.submit(_denoise, worker, __version__, piece, pure=False))
                room = 2 * sum(self.client.nthreads().values())
            while len(pending) > max(room, 2):
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())


def _received(worker: TileWorker, version: str) -> TileWorker:
    if version != __version__:
        raise GCBDError(
            f"A worker has napari-gcbd {__version__}, and this command has {version}. Install "
            "the same code there, and start the worker again."
        )
    return worker


def _denoise(worker: TileWorker, version: str, piece: Piece) -> NDArray:
    """Checked for each tile, since dask's workers hand it on, and may join late."""
    return _received(worker, version)(piece)


def _result(future: Any) -> NDArray:
    with _as_sentences():
        return future.result()


@contextmanager
def _as_sentences() -> Iterator[None]:
    try:
        yield
    except GCBDError:
        raise
    except Exception as error:
        raise GCBDError(
            f"The cluster failed ({type(error).__name__}: {str(error)[:200]}). Check that the "
            "scheduler and the workers are up, and have napari-gcbd and enough memory."
        ) from error


@contextmanager
def connected(address: str | None, say: Callable[[str], None]) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    import dask
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GCBDError(
            f"No dask scheduler answers at {address!r}. Give the address that it printed, as in "
            "tcp://HOST:8786."
        ) from error
    # A tile of several megabytes in each task is meant.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        workers = len(client.nthreads())
        say(
            f"Connected to {address}. "
            + (f"Workers: {workers}." if workers else "Waiting for workers.")
        )
        yield Cluster(client)
