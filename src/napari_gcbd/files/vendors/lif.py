"""Leica LIF, through liffile. Each series is an image, and so is each tile of a tile scan."""

from functools import partial
from pathlib import Path
from typing import Any

from liffile import LifFile
from numpy.typing import NDArray

from napari_gcbd.arrays.axes import axes_from_names, own_letters, side_view_notes
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files import colours
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import RawArray, by_plane
from napari_gcbd.files.units import calibration
from napari_gcbd.files.vendors.positions import Fetch, by_position

_CHANNELS = "Data/Image/ImageDescription/Channels/ChannelDescription"


def read(path: Path) -> list[Image]:
    with LifFile(path) as file:
        usable = [i for i, one in enumerate(file.images) if not one.is_flim and one.ndim > 1]
        left_out = [one.path for i, one in enumerate(file.images) if i not in usable]
        if not usable:
            raise GCBDError(f"{path} holds no intensity image. Export one from LAS X.")
        note = f"Left out, as raw lifetime data or lines: {listed(left_out)}."
        images: list[Image] = []
        for number in usable:
            series = file.images[number]
            fetch = _fetcher(path, number, series)
            tiles = list(by_position(path, series.sizes, series.dtype, fetch, "M"))
            for tile, data in enumerate(tiles):
                label = f"{series.path}, tile {tile}" if len(tiles) > 1 else series.path
                fields = _description(series, data.shape)
                fields["notes"] += (note,) if left_out and not images else ()
                images.append(Image(data, name=label, **fields))
        return images


def _axes(dimensions: list[str], shape: tuple[int, ...]) -> str:
    """The two that were scanned fastest are the plane, which in an xzy scan is Z by X."""
    axes = axes_from_names(dimensions, shape, rgb=False)
    if axes.find("Z") > axes.index("Y"):
        return axes.translate(str.maketrans("YZ", "ZY"))
    return axes


def _description(series: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """Coordinates are in meters and seconds. Channels are known by their lookup tables."""
    dimensions, steps = [name for name in series.dims if name != "M"], {}
    axes = _axes(dimensions, shape)
    for name in set("TZYX") & series.coords.keys():
        size = series.coords[name][1] - series.coords[name][0]
        steps[name] = (f"{size:.9g}", "s") if name == "T" else (f"{size * 1e6:.9g}", "µm")
    channels = sorted(series.xml_element.findall(_CHANNELS), key=lambda c: int(c.get("BytesInc")))
    names = tuple(channel.get("LUTName") for channel in channels)
    named = all(names) and len(names) == series.sizes.get("C")
    return {
        "axes": axes,
        **calibration(own_letters(dimensions, axes), steps),
        "notes": side_view_notes(dimensions, axes),
        "channel_names": names if named else None,
        "channel_colours": colours.complete(map(colours.from_text, names)) if named else None,
    }


def _fetcher(path: Path, number: int, series: Any) -> Fetch:
    """Grey pixels lie in order, and are read without parsing the file's long header again."""
    block = series.memory_block
    raw = RawArray(path, block.offset, series.shape, series.dtype).checked()
    if "S" not in series.sizes and block.size == series.nbytes:
        return raw.__getitem__
    return partial(_fetch_frames, path, number)


def _fetch_frames(path: Path, number: int, box: Box) -> NDArray:
    def read_frame(plane: tuple[int, ...], window: Box) -> NDArray:
        return series.frame(**dict(zip(series.dims, plane, strict=False)))[window]

    with LifFile(path) as file:
        series: Any = file.images[number]
        return by_plane(read_frame, len(series.frames.frame_dims), box)
