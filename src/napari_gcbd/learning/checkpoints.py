"""Checkpoints in the user's cache folder, from which a fit that was stopped resumes."""

import math
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from napari_gcbd.learning.state import digest
from napari_gcbd.progress import Monitor

_SECONDS = 60.0
_STALE_SECONDS = 30 * 86_400
_SUFFIX = ".gcbd-checkpoint"


def folder() -> Path:
    if chosen := os.environ.get("GCBD_CHECKPOINTS"):
        return Path(chosen)
    try:
        from platformdirs import user_cache_path
    except ImportError:  # the core also runs from its source, with little beside torch
        return Path(os.path.expanduser("~/.cache/napari-gcbd/checkpoints"))  # noqa: PTH111
    return user_cache_path("napari-gcbd") / "checkpoints"


def _interval() -> float:
    try:
        return float(os.environ.get("GCBD_CHECKPOINT_SECONDS", _SECONDS))
    except ValueError:
        return _SECONDS


def _age(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _checksum(key: str, tensors: dict[str, Tensor]) -> Tensor:
    return torch.tensor(list(digest((key, sorted(tensors.items()))).encode()), dtype=torch.uint8)


class Checkpoints:
    """Those of one fit, a file for each of its loops. No fault of a file's ever stops the fit.

    A loop that has ended is held in memory until a checkpoint is due, so short fits write nothing.
    """

    def __init__(self, earlier: "Checkpoints | None" = None) -> None:
        """`earlier` are those of the stage before, which are kept until this one ends too."""
        self._folder = folder()
        self._interval: float = earlier._interval if earlier else _interval()
        self._unwritten: dict[str, dict[str, Tensor]] = dict(earlier._unwritten) if earlier else {}
        self._keys: set[str] = set(earlier._keys) if earlier else set()
        self._written_at: float = earlier._written_at if earlier else time.monotonic()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key[:32]}{_SUFFIX}"

    def read(self, key: str) -> dict[str, Tensor] | None:
        self._keys.add(key)
        with suppress(OSError, SafetensorError, LookupError, RuntimeError, TypeError, ValueError):
            tensors = load(self._path(key).read_bytes())
            if torch.equal(tensors.pop("checksum"), _checksum(key, tensors)):
                return tensors
        return None

    @property
    def due(self) -> bool:
        return time.monotonic() - self._written_at >= self._interval

    def keep(self, key: str, tensors: dict[str, Tensor], monitor: Monitor) -> None:
        """Written now if a checkpoint is due, else along with the next one."""
        if math.isinf(self._interval):
            return
        self._unwritten[key] = tensors
        if not self.due:
            return
        try:
            for name, held in self._unwritten.items():
                self._write(name, held)
        except OSError as error:
            self._interval = math.inf
            monitor.note(
                f"Training goes on without checkpoints: {error}. "
                "GCBD_CHECKPOINTS names another folder for them."
            )
        self._unwritten, self._written_at = {}, time.monotonic()

    def _write(self, key: str, tensors: dict[str, Tensor]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        scratch = self._folder / f"{key[:32]}.{uuid.uuid4().hex}{_SUFFIX}"
        try:
            with scratch.open("wb") as file:
                file.write(save(tensors | {"checksum": _checksum(key, tensors)}))
                file.flush()
                os.fsync(file.fileno())  # a power cut must not leave the name on an empty file
            scratch.replace(self._path(key))
        finally:
            scratch.unlink(missing_ok=True)

    def _files(self) -> Iterator[Path]:
        with suppress(OSError):
            yield from list(self._folder.glob(f"*{_SUFFIX}"))

    def clear(self) -> None:
        """Delete this fit's files, and those of any fit that was given up a month ago."""
        names, self._unwritten = tuple(key[:32] for key in self._keys), {}
        for path in self._files():
            with suppress(OSError):
                if path.name.startswith(names) or _age(path) > _STALE_SECONDS:
                    path.unlink()
