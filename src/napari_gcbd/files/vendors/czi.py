"""Zeiss CZI, through pylibCZIrw. Each scene is an image, with its mosaic tiles put together."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from numpy.typing import NDArray
from pylibCZIrw import czi

from napari_gcbd.errors import GCBDError
from napari_gcbd.files.image import Image, Origin
from napari_gcbd.files.lazy import Box, LazyArray, by_plane, extent
from napari_gcbd.files.units import calibration


def read(path: Path, stem: str) -> list[Image]:
    with czi.open_czi(str(path)) as file:
        if len(set(file.pixel_types.values())) > 1:
            raise GCBDError(
                f"The channels of {path} differ in pixel type. Export them as separate files."
            )
        bounds = file.total_bounding_box
        planes = {d: range(*bounds[d]) for d in "VHIRBTCZ" if len(range(*bounds.get(d, (0,)))) > 1}
        scenes = file.scenes_bounding_rectangle_no_pyramid or {
            None: file.total_bounding_rectangle_no_pyramid
        }
        corner = next(iter(scenes.values()))
        pixel = file.read(roi=(corner.x, corner.y, 1, 1))
        metadata = ElementTree.fromstring(file.raw_metadata)
    samples = (3,) * (pixel.shape[-1] > 1)
    axes = "".join(d if d in "TCZ" else "Q" for d in planes) + "YX" + "S" * len(samples)
    images = []
    for scene, area in scenes.items():
        shape = (*map(len, planes.values()), area.h, area.w, *samples)
        data = LazyArray(path, shape, pixel.dtype, partial(_fetch, path, planes, scene, area))
        name = f"{stem} [{scene}]" if len(scenes) > 1 else stem
        origin = Origin((path,), data.shape)
        images.append(Image(data, axes, name, **_description(metadata, axes), origin=origin))
    return images


def _description(metadata: ElementTree.Element, axes: str) -> dict[str, Any]:
    steps = {
        item.get("Id", ""): (float(f"{float(item.findtext('Value') or 0) * 1e6:.15g}"), "µm")
        for item in metadata.findall("Metadata/Scaling/Items/Distance")
    }
    dimensions = "Metadata/Information/Image/Dimensions"
    if interval := metadata.findtext(f"{dimensions}/T/Positions/Interval/Increment"):
        steps["T"] = (float(interval), "s")
    names = tuple(c.get("Name", "") for c in metadata.findall(f"{dimensions}/Channels/Channel"))
    return {**calibration(axes, steps), "channel_names": names if any(names) else None}


def _fetch(path: Path, planes: dict[str, range], scene: int | None, area: Any, box: Box) -> NDArray:
    def read_plane(plane: tuple[int, ...], window: Box) -> NDArray:
        height, width = extent(window)[:2]
        where = {d: span[i] for (d, span), i in zip(planes.items(), plane, strict=True)}
        roi = area.x + window[1].start, area.y + window[0].start, width, height
        pixels = file.read(roi=roi, plane=where, scene=scene)
        return pixels[..., ::-1][..., window[2]] if len(window) == 3 else pixels  # stored as BGR

    with czi.open_czi(str(path)) as file:
        return by_plane(read_plane, len(box) - len(planes), box)
