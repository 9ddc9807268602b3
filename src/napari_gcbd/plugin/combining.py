"""Combining layers, or a stack's frames, into a new layer in the background."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from napari.layers import Image

import napari_gcbd as gcbd
from napari_gcbd.arrays.tiles import whole_box
from napari_gcbd.plugin import reader, sky, writer
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.reader import LayerData
from napari_gcbd.plugin.sources import Source
from napari_gcbd.plugin.unchanged import unchanged
from napari_gcbd.progress import Update


def combine(viewer: Any, sources: Sequence[Source], register: bool) -> Job:
    """The job's result is the new layer, or a list of its channels'."""
    states = [[layer.as_layer_data_tuple() for layer in source.layers] for source in sources]
    first = sources[0]

    def work(job: Job) -> list[LayerData]:
        job.report(Update("register"))
        with ExitStack() as watches:
            for source in sources:
                watches.enter_context(unchanged(source, job.stopping))
            frames = list(map(_frame, sources, states))
            deep = gcbd.combine(frames, register=register, **job.hooks)
        return reader.layer_data(deep.source, sky.ROWS_RISE in first.metadata)

    def finish(made: list[LayerData]) -> Image | list[Image]:
        placed = first.geometry if len(sources) > 1 else {}  # a stack's has an axis more
        layers = [viewer.add_image(data, **options | placed) for data, options, _ in made]
        return layers[0] if len(layers) == 1 else layers

    return Job(work, finish)


def _frame(source: Source, layers: Sequence[LayerData]) -> gcbd.Image:
    """As it would be saved, so that its header goes with it; and with what the dock has set."""
    planes = source.planes
    bad = planes.bad and planes.bad[whole_box(planes.shape)]
    return writer.image_of(
        layers, data=planes.data, axes=planes.axes, name=source.name, bad=bad, levels=()
    )
