"""The loop round every training step: it counts, reports, checkpoints and resumes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.learning.checkpoints import Checkpoints
from napari_gcbd.learning.devices import DeviceFailure
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.learning.state import State, digest, restore, snapshot
from napari_gcbd.progress import Monitor
from napari_gcbd.version import __version__

Preview = Callable[[], tuple[NDArray, NDArray]]

_READ_EVERY = 10  # steps on a GPU, where reading a loss makes the host wait
_PREVIEW_EVERY = 25


@dataclass(frozen=True)
class Run:
    """Where a stage trains, whom it tells, and where it keeps its checkpoints."""

    device: torch.device
    monitor: Monitor
    checkpoints: Checkpoints = field(default_factory=Checkpoints)


class Loop:
    """Yields the numbers of the steps that are still to do, from zero.

    `state` holds every tensor that the steps change, and `inputs` all else that decides them. A
    checkpoint is named by the hash of both at the start, so only the very same training finds it.
    Whatever is computed between two loops is simply computed again. After each count of steps in
    `trials`, the caller may `end_early`.
    """

    def __init__(
        self,
        run: Run,
        random: RandomSource,
        steps: int,
        state: State,
        inputs: object,
        trials: Sequence[int] = (),
    ) -> None:
        self._run, self._random, self._steps, self._state = run, random, steps, state
        self._done, self._ends = 0, (*trials, steps)
        versions = __version__, str(torch.__version__), run.device.type
        self._key = digest((versions, steps, self._snapshot(), inputs))

    def _snapshot(self) -> dict[str, Tensor]:
        done, random = torch.tensor(self._done), self._random.generator.get_state()
        return snapshot({**self._state, "done": done, "random": random})

    def _resume(self) -> None:
        if saved := self._run.checkpoints.read(self._key):
            restore(self._state, saved)
            self._random.generator.set_state(saved["random"].clone())
            self._done = int(saved["done"])
            self._run.monitor.note(
                f"Resumed from a checkpoint, after step {self._done:,} of {self._steps:,}."
            )
            self._run.monitor.skip(self._done)

    def __iter__(self) -> Iterator[int]:
        before = self._run.monitor.done
        self._resume()
        while self._done < self._steps:
            self._run.monitor.sure = before + min(end for end in self._ends if end > self._done)
            yield self._done
            self._done += 1
            if self._run.checkpoints.due or self._done == self._steps:
                self._run.checkpoints.keep(self._key, self._snapshot(), self._run.monitor)

    def report(self, loss: Tensor, preview: Preview | None = None) -> None:
        """Call it after each step."""
        read = loss.device.type == "cpu" or self._done % _READ_EVERY == 0
        watched = self._run.monitor.progress is not None and self._done % _PREVIEW_EVERY == 0
        # Read even if nobody listens: steps queued far ahead of the GPU could not be cancelled.
        value = loss.item() if read else None
        if value is not None and loss.device.type != "cpu" and not math.isfinite(value):
            raise DeviceFailure("its loss is not a number")
        self._run.monitor.advance(value, preview() if preview and watched else None)

    def end_early(self) -> None:
        """Make the present step the last."""
        self._run.monitor.skip(self._steps - 1 - self._done)
        self._done = self._steps - 1
