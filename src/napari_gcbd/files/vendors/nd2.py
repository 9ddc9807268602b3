"""Nikon ND2, through nd2. Each stage position is an image."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names, own_letters, side_view_notes
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.files import colours
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import by_plane
from napari_gcbd.files.units import calibration, time_step
from napari_gcbd.files.vendors.positions import by_position

_MOST_STAMPS = 200  # a limit on the time to open: each is parsed from the file


def read(path: Path) -> list[Image]:
    with ND2File(path) as file:
        rank = sum(letter in "CYXS" for letter in file.sizes)  # the axes within one frame
        fetch = partial(_fetch, path, file.shape, rank)
        parts = list(by_position(path, file.sizes, file.dtype, fetch, "P"))
        fields = _description(file, parts[0].shape)
    return [Image(data, name=str(number), **fields) for number, data in enumerate(parts)]


def _description(file: ND2File, shape: tuple[int, ...]) -> dict[str, Any]:
    dimensions = [name for name in file.sizes if name != "P"]
    axes = axes_from_names(dimensions, shape, rgb=False)
    channels = file.metadata.channels or []
    calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = zip("XYZ", file.voxel_size(), calibrated, strict=True)
    steps = {letter: (size, "µm") for letter, size, known in sizes if known}
    steps["T"], notes = time_step(_intervals(file), "ms")
    names = tuple(channel.channel.name for channel in channels)
    return {
        "axes": axes,
        **calibration(own_letters(dimensions, axes), steps),
        "channel_names": names if any(names) else None,
        "channel_colours": colours.complete(
            colours.from_rgb(channel.channel.color[:3]) for channel in channels
        ),
        "notes": (*side_view_notes(dimensions, axes), *notes),
    }


def _intervals(file: ND2File) -> NDArray:
    """Between time points: as planned, or as stamped where the plan was "no delay"."""
    planned: list[float] = []
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            planned += [loop.parameters.periodMs] * loop.count
        elif loop.type == "NETimeLoop":
            planned += [p.periodMs for p in loop.parameters.periods for _ in range(p.count)]
    count = file.sizes.get("T", 1)
    if count == 1 or (planned and all(planned)) or file.is_legacy:  # which has no such stamps
        return np.array(planned[: count - 1])
    loops = [name for name in file.sizes if name not in "CYXS"]
    stride = math.prod(file.sizes[name] for name in loops[loops.index("T") + 1 :])
    frames = range(0, min(count * stride, file.attributes.sequenceCount), stride)[:_MOST_STAMPS]
    stamps: list[Any] = [file.frame_metadata(frame) for frame in frames]
    return np.diff([stamp.channels[0].time.relativeTimeMs for stamp in stamps])


def _fetch(path: Path, shape: tuple[int, ...], rank: int, box: Box) -> NDArray:
    def read_frame(plane: tuple[int, ...], window: Box) -> NDArray:
        number = int(np.ravel_multi_index(plane, shape[:-rank])) if plane else 0
        return file.read_frame(number).reshape(shape[-rank:])[window].copy()

    with ND2File(path) as file:
        return by_plane(read_frame, rank, box)
