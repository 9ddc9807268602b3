"""Saving the model of `gcbd fit`, which exists nowhere else."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.atomic import only_if
from napari_gcbd.files.claims import scratch_folder, writing
from napari_gcbd.files.image import Image
from napari_gcbd.files.limits import check_space, reserve
from napari_gcbd.files.watch import Watch
from napari_gcbd.learning import checkpoints
from napari_gcbd.model.model import Model

_BYTES_PER_CHANNEL = 12 * 2**20  # a little more than the widest networks take


@contextmanager
def room_for_model(out: Path, images: Sequence[Image]) -> Iterator[None]:
    """Hold the disk space that the model will need, while it trains."""
    size = _BYTES_PER_CHANNEL * max(image.length("C") for image in images)
    check_space(out, size)
    with scratch_folder(out) as folder:
        with writing(out), (folder / "room").open("wb") as file:
            reserve(file, 0, size)
        yield


def save_or_rescue(model: Model, out: Path, overwrite: bool, inputs: Watch) -> None:
    """If the model cannot have its name, it is kept elsewhere, and the error says where."""
    try:
        with only_if(inputs.check):
            model.save(out, overwrite=overwrite)
    except GCBDError as error:
        for folder in (checkpoints.folder(), Path(tempfile.gettempdir())):
            if _saved(model, rescued := folder / f"model-{model.fingerprint}.gcbd"):
                raise GCBDError(f"{error} The trained model is kept as {rescued}.") from error
        raise


def _saved(model: Model, path: Path) -> bool:
    with suppress(GCBDError):
        model.save(path, overwrite=True)  # the name is this model's alone
        return True
    return False
