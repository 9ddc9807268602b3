"""Writing a model as a BioImage.IO package."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_gcbd.errors import GCBDError
from napari_gcbd.export.graph import PlaneGraph
from napari_gcbd.files.atomic import whole_file
from napari_gcbd.model.model import Model
from napari_gcbd.progress import Monitor, Progress, Stop


def export_bioimageio(
    model: Model,
    path: str | PathLike[str],
    *,
    mosaic: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    stop: Stop | None = None,
) -> None:
    """Write a model as a `.zip` that Fiji and ilastik take. It needs the `export` extra.

    The package denoises plane by plane, in the image's own units, as `model.apply` does with
    `neighbours="off"` and `check="off"`. But it does not look for faint lattices, to keep them.

    Parameters
    ----------
    mosaic
        The package is for raw 2×2 colour mosaics. Without it, a model that was fitted on those
        takes their four sites as four channels.

    Examples
    --------
    >>> gcbd.export_bioimageio(gcbd.load("scope.gcbd"), "scope.zip")  # doctest: +SKIP
    """
    path = Path(path)
    if not isinstance(model, Model):
        raise GCBDError("Give the model itself, as gcbd.fit or gcbd.load returns it.")
    if path.suffix != ".zip":
        raise GCBDError(f"A BioImage.IO package's name ends in .zip. Try {path}.zip.")
    graph = PlaneGraph(model, mosaic)
    try:
        from napari_gcbd.export.contents import STEPS, write_package
    except ModuleNotFoundError as error:
        raise GCBDError(
            f"Exporting needs the 'export' extra ({error.name} is missing). In your copy of the "
            'napari-gcbd repository, run: pip install ".[export]"'
        ) from error
    with whole_file(path, overwrite) as scratch, TemporaryDirectory() as folder:
        write_package(graph, Path(folder), scratch, Monitor("export", progress, stop, STEPS))
