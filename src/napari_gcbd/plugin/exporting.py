"""Exporting a model from a dock.

`gcbd export` runs in a process of its own: in a thread, torch's exporter would hold the
interpreter, and so the viewer, for seconds at a time, and could not be cancelled.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_gcbd.errors import Cancelled, GCBDError
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.results import results
from napari_gcbd.progress import Update

_POLL_SECONDS = 0.1


def export_model(name: str, path: Path, overwrite: bool) -> Job:
    model = results[name]

    def work(job: Job) -> None:
        job.report(Update("export"))
        with whole_file(path, overwrite) as scratch, TemporaryDirectory() as folder:
            saved, package = Path(folder, "model.gcbd"), Path(folder, "model.zip")
            model.save(saved)
            _run_gcbd(["export", saved, "-o", package], folder, job)
            shutil.copyfile(package, scratch)

    return Job(work, lambda _: path, writes=True)


def _run_gcbd(arguments: list[str | Path], folder: str, job: Job) -> None:
    """Its temporary files go in `folder`, since it cannot remove them if it is killed."""
    command = [sys.executable, "-P", "-X", "utf8", "-m", "napari_gcbd", *arguments]
    variables = os.environ | {"TMPDIR": folder}
    with subprocess.Popen(
        command, env=variables, stderr=subprocess.PIPE, encoding="utf-8"
    ) as process:
        while not job.stopping():
            with suppress(subprocess.TimeoutExpired):
                said = process.communicate(timeout=_POLL_SECONDS)[1].strip()
                break
        else:
            process.kill()
            raise Cancelled("Cancelled.")
    if process.returncode:
        raise GCBDError(
            said.rpartition("\n")[2] or "The export was ended, perhaps for lack of memory."
        )
