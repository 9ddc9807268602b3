"""The best plain blur of the result's input, made in the background."""

import math

from napari.layers import Image

from napari_gcbd.arrays.planes import Planes, result_type
from napari_gcbd.arrays.tiles import Box, extent, whole_box
from napari_gcbd.checks.comparing.blur import best_blur, write_blurred
from napari_gcbd.checks.comparing.pair import Pair
from napari_gcbd.plugin import storage
from napari_gcbd.plugin.comparison import Blurred, Comparison
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.sources import levels_of
from napari_gcbd.progress import Monitor


def blur_inputs(comparison: Comparison) -> Job | None:
    """The comparison keeps them. None if it has them all."""
    wanted = [pair for pair in comparison.pairs if comparison.blurred(pair[0]) is None]
    each = [(comparison.pixels(*pair, whole=True), _coarser(*pair)) for pair in wanted]

    def finish(made: list[Blurred]) -> None:
        for (result, _), blurred in zip(wanted, made, strict=True):
            comparison.keep_blurred(result, blurred)

    return Job(lambda job: [_blurred(*own, job) for own in each], finish) if wanted else None


def _coarser(result: Image, source: Image) -> list[Planes]:
    levels = levels_of(source)[1:] if result.multiscale else []
    return [Planes(level, result.metadata["axes"]) for level in levels]


def _blurred(pair: Pair, coarser: list[Planes], job: Job) -> Blurred:
    blur, levels = best_blur(pair, Monitor("blur", **job.hooks)), []
    parts: list[tuple[Planes, Box]] = [(level, whole_box(level.shape)) for level in coarser]
    for image, part in [(pair.noisy, pair.covered), *parts]:
        shape, dtype = extent(part), result_type(image.dtype, keep_dtype=False)
        folder = storage.folder_for(math.prod(shape) * dtype.itemsize)
        levels.append(out := storage.allocate(shape, dtype, folder))
        scaled = blur._replace(width=blur.width * image.width / pair.noisy.width)
        write_blurred(image, part, scaled, out, Monitor("blur", **job.hooks))
    return Blurred(levels, blur.in_words(pair.noisy.axes))
