"""What a command's options add to its images: a variance, a mask, or that they are mosaics."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from numpy.typing import NDArray

from napari_gcbd.arrays.pixel_maps import PixelMap, check_is_positive, pixel_map
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.errors import GCBDError, listed
from napari_gcbd.files import formats
from napari_gcbd.files.datasets import SeveralDatasets
from napari_gcbd.files.image import Image
from napari_gcbd.files.lazy import LazyArray


class KnownPixels:
    """The files of --variance and --mask, which serve every input."""

    def __init__(self, options: BatchOptions) -> None:
        self.options = options
        self._maps = {path: _read(path) for path in options.maps}
        origins = (image.origin for images in self._maps.values() for image in images)
        self.files = {file for origin in origins if origin for file in origin.files}

    def added_to(self, images: list[Image], in_file: list[str]) -> list[Image]:
        """`in_file` holds their axes as they were read, before --axes."""
        each = enumerate(zip(images, in_file, strict=True))
        return [self._added(image, axes, number, len(images)) for number, (image, axes) in each]

    def _added(self, image: Image, in_file: str, number: int, count: int) -> Image:
        options, shape = self.options, image.shape

        def map_in(path: Path) -> Image:
            """A map that was labelled as the input was is renamed with it."""
            own = self._map(path, number, count)
            return replace(own, axes=image.axes) if own.axes == in_file else own

        if options.mosaic is not None:  # a pattern that the header names is kept
            image = replace(image, mosaic=options.mosaic and (image.mosaic or True))
        if path := options.variance:
            own = map_in(path)
            if own.variance is not None:  # a science frame, with its own error plane
                own = replace(own, data=own.variance)
            variance = pixel_map(own, f"variance in {path}", "uif", shape, image.axes)
            check_is_positive(variance)
            image = replace(image, variance=LazyArray(path, shape, float, variance.__getitem__))
        if path := options.mask:
            mask = pixel_map(map_in(path), f"mask in {path}", "buif", shape, image.axes)
            image = replace(image, bad=LazyArray(path, shape, bool, partial(_bad, image, mask)))
        return image

    def _map(self, path: Path, number: int, count: int) -> Image:
        maps = self._maps[path]
        if len(maps) not in (1, count):
            raise GCBDError(
                f"{path} holds {len(maps)} images, and the input {count}. Give it one for all, or "
                "one for each."
            )
        return maps[number if len(maps) > 1 else 0]


def _read(path: Path) -> list[Image]:
    try:
        return formats.read(path)
    except SeveralDatasets as error:
        raise GCBDError(
            f"{path} holds several images ({listed(error.names)}), and --dataset chooses only "
            "among the inputs'. Save the map in a file of its own."
        ) from error


def _bad(image: Image, mask: PixelMap, box: Box) -> NDArray:
    """The file's own flags still hold."""
    masked = mask[box] != 0
    return masked if image.bad is None else masked | image.bad[box]
