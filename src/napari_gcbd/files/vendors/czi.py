"""Zeiss CZI, through pylibCZIrw. Each scene is an image, with its mosaic tiles put together."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from numpy.typing import NDArray
from pylibCZIrw import czi

from napari_gcbd.arrays.tiles import Box, extent
from napari_gcbd.errors import GCBDError
from napari_gcbd.files import colours
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import LazyArray, by_plane
from napari_gcbd.files.units import calibration

_DTYPES = {
    **dict.fromkeys(("Gray8", "Bgr24"), "uint8"),
    **dict.fromkeys(("Gray16", "Bgr48"), "uint16"),
    **dict.fromkeys(("Gray32Float", "Bgr96Float"), "float32"),
}


def read(path: Path) -> list[Image]:
    with czi.open_czi(str(path)) as file:
        indices, pixel_type = _survey(path, file)
        scenes = file.scenes_bounding_rectangle_no_pyramid or {
            None: file.total_bounding_rectangle_no_pyramid
        }
        metadata = ElementTree.fromstring(file.raw_metadata)
    samples = (3,) if pixel_type.startswith("Bgr") else ()
    images = []
    for scene, area in scenes.items():
        planes = {d: sorted(indices[scene][d]) for d in "VHIRBTCZ" if d in indices[scene]}
        long = {d: len(values) for d, values in planes.items() if len(values) > 1}
        axes = "".join(d if d in "TCZ" else "Q" for d in long) + "YX" + "S" * len(samples)
        shape = (*long.values(), area.h, area.w, *samples)
        fetch = partial(_fetch, path, planes, scene, area, pixel_type)
        data = LazyArray(path, shape, _DTYPES[pixel_type], fetch)
        fields = _description(metadata, axes, planes.get("C", [0]))
        images.append(Image(data, axes, str(scene), **fields))
    return images


def _survey(path: Path, file: Any) -> tuple[dict[int | None, dict[str, set[int]]], str]:
    """Each scene's indices, and the pixel type. The library's bounds all begin at 0."""
    indices: dict[int | None, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    types = set()

    def add(_: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        for dimension, index in place.items():
            indices[place.get("S")][dimension].add(index)
        types.add(block.pixelType.name)
        return True

    file.enumerate_subblocks(add)
    if len(types) > 1:
        raise GCBDError(
            f"The channels of {path} differ in pixel type. Export them as separate files."
        )
    return indices, types.pop()


def _description(metadata: ElementTree.Element, axes: str, channels: list[int]) -> dict[str, Any]:
    steps = {
        item.get("Id", ""): (float(f"{float(item.findtext('Value') or 0) * 1e6:.15g}"), "µm")
        for item in metadata.findall("Metadata/Scaling/Items/Distance")
    }
    dimensions = "Metadata/Information/Image/Dimensions"
    if interval := metadata.findtext(f"{dimensions}/T/Positions/Interval/Increment"):
        steps["T"] = (float(interval), "s")

    def listed(place: str) -> list[ElementTree.Element]:
        every = metadata.findall(f"{place}/Channels/Channel")
        # Some channels were not saved, but are still listed.
        return [every[channel] for channel in channels] if len(every) > max(channels) else every

    def colours_in(place: str) -> colours.Colours:
        return colours.complete(colours.from_text(c.findtext("Color")) for c in listed(place))

    names = tuple(channel.get("Name", "") for channel in listed(dimensions))
    return {
        **calibration(axes, steps),
        "channel_names": names if any(names) else None,
        "channel_colours": colours_in("Metadata/DisplaySetting") or colours_in(dimensions),
    }


def _fetch(
    path: Path, planes: dict[str, list[int]], scene: int | None, area: Any, kind: str, box: Box
) -> NDArray:
    long = [dimension for dimension, values in planes.items() if len(values) > 1]

    def read_plane(plane: tuple[int, ...], window: Box) -> NDArray:
        height, width = extent(window)[:2]
        at = dict(zip(long, plane, strict=True))
        where = {dimension: values[at.get(dimension, 0)] for dimension, values in planes.items()}
        roi = area.x + window[1].start, area.y + window[0].start, width, height
        pixels = file.read(roi=roi, plane=where, scene=scene, pixel_type=kind)
        return pixels[..., ::-1][..., window[2]] if len(window) == 3 else pixels  # stored as BGR

    with czi.open_czi(str(path)) as file:
        return by_plane(read_plane, len(box) - len(long), box)
