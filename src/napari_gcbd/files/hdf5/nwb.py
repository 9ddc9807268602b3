"""Movies and images in a Neurodata Without Borders file, which is HDF5 with a schema."""

from typing import Any

import h5py
import numpy as np

from napari_gcbd.files.hdf5.attributes import text
from napari_gcbd.files.units import calibration, time_step

# They would make a result pass for a whole NWB file.
IDENTITY = ("nwb_version", "neurodata_type", "namespace", "object_id")
_MICROSCOPES = ("TwoPhotonSeries", "OnePhotonSeries")
_MOVIES = (*_MICROSCOPES, "ImageSeries", "OpticalSeries")
_PICTURES = ("GrayscaleImage", "RGBImage", "RGBAImage")


def is_nwb(file: h5py.File) -> bool:
    return "nwb_version" in file.attrs


def is_image(dataset: h5py.Dataset) -> bool:
    return _is_movie(dataset) or _type(dataset) in _PICTURES


def _type(item: h5py.HLObject) -> str:
    return text(item.attrs.get("neurodata_type"))


def _is_movie(dataset: h5py.Dataset) -> bool:
    series = dataset.parent
    is_data = dataset.name.endswith("/data") and dataset.ndim in (3, 4)
    return is_data and (_type(series) in _MOVIES or "imaging_plane" in series)


def description(dataset: h5py.Dataset) -> dict[str, Any]:
    """The schema puts x before y."""
    if not _is_movie(dataset):
        return {"axes": "XYS"[: dataset.ndim]}
    series = dataset.parent
    colour = _type(series) not in _MICROSCOPES and dataset.shape[-1] == 3
    axes = ("TXYS" if colour else "TXYZ")[: dataset.ndim]
    steps, notes = {}, tuple[str, ...]()
    if (grid := series.get("imaging_plane/grid_spacing")) is not None:
        unit = text(grid.attrs.get("unit", "meters"))
        steps = {a: (str(size), unit) for a, size in zip("XYZ", grid[()], strict=False)}
    if (times := series.get("timestamps")) is not None:
        steps["T"], notes = time_step(np.diff(times[()]), "s")
    elif (start := series.get("starting_time")) is not None and start.attrs.get("rate"):
        steps["T"] = (str(1 / float(start.attrs["rate"])), "s")
    return {"axes": axes, **calibration(axes, steps), "notes": notes}
