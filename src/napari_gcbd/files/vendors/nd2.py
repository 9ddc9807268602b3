"""Nikon ND2, through nd2. Stage positions become an unnamed axis."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import Box, LazyArray, by_plane
from napari_gcbd.files.units import calibration


def read(path: Path, stem: str) -> list[Image]:
    with ND2File(path) as file:
        axes, shape = axes_from_names(list(file.sizes), file.shape), file.shape
        rank = sum(letter in "CYXS" for letter in file.sizes)  # the axes within one frame
        data = LazyArray(path, shape, file.dtype, partial(_fetch, path, shape, rank))
        return [Image(data, axes, stem, **_description(file, axes), origin=Origin((path,), shape))]


def _description(file: ND2File, axes: str) -> dict[str, Any]:
    channels = file.metadata.channels or []
    calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = zip("XYZ", file.voxel_size(), calibrated, strict=True)
    steps = {letter: (size, "µm") for letter, size, known in sizes if known}
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            steps["T"] = (loop.parameters.periodMs, "ms")
    names = tuple(channel.channel.name for channel in channels)
    return {**calibration(axes, steps), "channel_names": names if any(names) else None}


def _fetch(path: Path, shape: tuple[int, ...], rank: int, box: Box) -> NDArray:
    def read_frame(plane: tuple[int, ...], window: Box) -> NDArray:
        number = int(np.ravel_multi_index(plane, shape[:-rank])) if plane else 0
        return file.read_frame(number).reshape(shape[-rank:])[window].copy()

    with ND2File(path) as file:
        return by_plane(read_frame, rank, box)
