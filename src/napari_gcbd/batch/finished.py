"""Which outputs are finished results, so that a batch can go on where it stopped.

Each has a record in the user's cache. An output without a sound one is never taken for finished.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from napari_gcbd.batch.inputs import Item
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.files.paths import place_of, stamp
from napari_gcbd.learning import checkpoints
from napari_gcbd.model.model import Model
from napari_gcbd.version import __version__

_KEPT_SECONDS = 90 * 86_400  # far longer than anyone leaves a batch half done
# Every other option is taken to change the result.
_NO_EFFECT = {"device", "scheduler", "overwrite", "resume", "suffix", "progress", "stop", "on_file"}


def _folder() -> Path:
    return checkpoints.folder() / "finished"


class Record:
    """That an output, as it is now, was made from an input, as it is now, with these settings."""

    def __init__(self, item: Item, options: BatchOptions, model: Model | None) -> None:
        self._item, self._output = item, item.output
        self._file = _folder() / hashlib.sha256(os.fsencode(place_of(item.output))).hexdigest()
        names = sorted({field.name for field in fields(options)} - _NO_EFFECT)
        settings = [(name, getattr(options, name)) for name in names]
        fingerprint = None if model is None else model.fingerprint
        self._work = ascii((__version__, stamp(sorted(item.files)), fingerprint, settings))

    def write(self, verdict: str) -> None:
        """If the cache cannot be written, all that is lost is resuming."""
        record = {
            "work": self._work,
            "output": stamp([self._output]),
            "verdict": verdict,
            "outcomes": self._item.outcomes,
        }
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(record))

    def verdict(self) -> str | None:
        """The output's, if it is finished. The item then gets its outcomes too."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._file.read_text())
            if (record["work"], record["output"]) == (self._work, stamp([self._output])):
                self._item.outcomes = dict(record["outcomes"])
                return str(record["verdict"])
        return None


def forget_old_records() -> None:
    with suppress(OSError):
        for file in _folder().iterdir():
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()
