"""Trying a denoiser on a small region, before the whole image is given to it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Shapes
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import as_floats, region_of, to_samples_first
from napari_gcbd.arrays.tiles import Box, replaced
from napari_gcbd.errors import GCBDError
from napari_gcbd.options import RunOptions
from napari_gcbd.plugin.comparison import comparison_in
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.result_layer import channels_lit, in_view, layer_like
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.sky import ROWS_RISE
from napari_gcbd.plugin.sources import UNFINISHED, Source, remove_layers
from napari_gcbd.presets import Grain, Recipe

if TYPE_CHECKING:
    from napari_gcbd.model.model import Model
    from napari_gcbd.model.plan import Plan

UNTRAINED = Recipe("untrained", sample_pixels=2**18, gan_steps=0, tuning_steps=0)
TRIAL = "gcbd_trial"  # in a layer's metadata
VIEW_SIDE = 384  # at most; with its halo, about half a second for each channel
MOVIE_SIDE = 160  # one frame needs the work of all the frames around it
DRAWN_SIDE = 1024  # at most: one tile
GRAIN_SIDE = 120  # two of these fit across a dock
GRAINS: tuple[Grain, ...] = "specimen", "noise"
_ALIGNED = 16  # the networks' stride on a mosaic: from there, values are those of the whole


def try_region(
    viewer: Any, source: Source, get_model: Callable[[], "Model"] | None, **choices: Any
) -> Job:
    """Denoise the selected shape, or else the middle of the view, into layers over the image.

    Without a model, the shipped network is told of the image's noise, and kept in `results`. The
    job's result is then its name.
    """
    wanted, drawn = _region(viewer, source), drawn_shape(viewer) is not None
    chosen = replace(RunOptions(preset=UNTRAINED), **choices)
    name = "" if get_model else f"{source.name} untrained denoiser"

    def work(job: Job) -> tuple["Model", Box, list[NDArray]]:
        model, plan = _planned(source, chosen, get_model() if get_model else None, job)
        side = DRAWN_SIDE if drawn else MOVIE_SIDE if plan.borrowing.windows else VIEW_SIDE
        box = tuple(
            _middle(s, side) if a in "YX" else s for a, s in zip(source.axes, wanted, strict=True)
        )
        monitor, parts = plan.options.monitor("apply"), []
        monitor.total, axis = len(source.layers), source.channel_axis
        for index in range(len(source.layers)):
            monitor.check()
            part = plan.compute(
                box if axis is None else replaced(box, axis, slice(index, index + 1))
            )
            parts.append(part if axis is None else part.squeeze(axis))
            monitor.advance()
        return model, box, parts

    def finish(made: tuple["Model", Box, list[NDArray]]) -> str:
        model, box, parts = made
        if name:
            results[name] = model
        _show(viewer, source, source.for_layer(box), parts)
        comparison_in(viewer).set_strength(chosen.strength)
        return name

    return Job(work, finish)


def try_grains(viewer: Any, source: Source) -> Job:
    """The job gives the middle of the view under each choice, as (samples, height, width)."""
    planes, middle = source.planes, in_view(viewer, source)
    corner = (max(0, middle[source.axes.index(a)] - GRAIN_SIDE // 2) for a in "YX")
    corner = (at // _ALIGNED * _ALIGNED for at in corner)
    rows, columns = (
        slice(at, min(at + GRAIN_SIDE, length))
        for at, length in zip(corner, (planes.height, planes.width), strict=True)
    )
    box = planes.slices(region_of(tuple(middle[a] for a in planes.plane_axes), rows, columns))

    def crop(grain: Grain, job: Job) -> NDArray:
        _, plan = _planned(source, RunOptions(UNTRAINED, neighbours="off", grain=grain), None, job)
        values = as_floats(to_samples_first(plan.compute(box), source.axes))
        return values[:, ::-1] if source.metadata.get(ROWS_RISE) else values

    return Job(lambda job: {grain: crop(grain, job) for grain in GRAINS}, lambda crops: crops)


def _planned(
    source: Source, options: RunOptions, model: "Model | None", job: Job
) -> tuple["Model", "Plan"]:
    from napari_gcbd.pipeline import Pipeline

    options = replace(options, strength=1.0, stop=job.stopping, progress=lambda _: None)
    pipeline = Pipeline(options, model)
    pipeline.add(source.planes, source.name)
    model = pipeline.model_for(source.planes)  # in silence: its notes are about training
    return model, pipeline.plan(source.planes, progress=job.report)


def drawn_shape(viewer: Any) -> NDArray | None:
    """The corners, in the world, of the active Shapes layer's selected or else newest shape."""
    layer = viewer.layers.selection.active
    if not isinstance(layer, Shapes) or not layer.data:
        return None
    corners = layer.data[max(layer.selected_data, default=-1)]
    return np.array([layer.data_to_world(corner) for corner in corners])


def remove_trials(viewer: Any) -> None:
    remove_layers(viewer, [layer for layer in viewer.layers if layer.metadata.get(TRIAL)])


def _region(viewer: Any, source: Source) -> Box:
    """Part of the plane in view."""
    layer, letters = source.layer, source.for_layer(source.axes)
    if (shape := drawn_shape(viewer)) is None:
        corners = layer.corner_pixels * layer.downsample_factors[layer.data_level]
    else:
        lacking = viewer.dims.point[: -shape.shape[1]]
        corners = np.array([layer.world_to_data([*lacking, *corner]) for corner in shape])
    point = zip(source.axes, in_view(viewer, source), source.planes.shape, strict=True)
    box = [slice(0, length) if letter == "S" else slice(i, i + 1) for letter, i, length in point]
    for letter in "YX":
        axis, along = source.axes.index(letter), corners[:, letters.index(letter)]
        low, high = (
            max(round(along.min()), 0),
            min(round(along.max()) + 1, source.planes.shape[axis]),
        )
        if high - low < 2:
            what = "The view shows no" if shape is None else "The shape covers no"
            raise GCBDError(f"{what} area of {source.name!r}. Move onto the image, in its YX view.")
        box[axis] = slice(low, high)
    return tuple(box)


def _middle(span: slice, most: int) -> slice:
    spare = max(0, span.stop - span.start - most) // 2
    return slice((span.start + spare) // _ALIGNED * _ALIGNED, span.stop - spare)


def _show(viewer: Any, source: Source, box: Box, parts: list[NDArray]) -> None:
    active, comparison = viewer.layers.selection.active, comparison_in(viewer)
    remove_trials(viewer)
    comparison.make_way(source.layers)
    placed = {key: source.geometry[key] for key in ("scale", "translate", "rotate", "shear")}
    corner = CompositeAffine(**placed)([span.start for span in box[: source.layer.ndim]])
    lit, layers = channels_lit(source), list[Image]()
    for index, (original, part) in enumerate(zip(source.layers, parts, strict=True)):
        layer = layer_like(
            original,
            part,
            name=f"trial: {original.name}",
            metadata={"axes": source.inherited[index]["axes"], UNFINISHED: True, TRIAL: True},
            visible=lit[index],
            # The first hides the input, which stays visible around it.
            blending="translucent_no_depth" if index == lit.index(True) else original.blending,
            **source.geometry | {"translate": corner},
        )
        # No frame: napari 0.10 can crash after a layer that shows its bounding box is removed.
        layers.append(viewer.add_layer(layer))
    comparison.add(layers, source.layers, box)
    if isinstance(active, Shapes) and active in viewer.layers:
        viewer.layers.selection.active = active  # ready for the next shape
