"""Trying a denoiser on a small region, before the whole image is given to it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Shapes
from napari.utils.transforms import CompositeAffine
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import as_floats, to_samples_first
from napari_gcbd.arrays.regions import region_of
from napari_gcbd.arrays.tiles import Box, extent, middle_of, overlap, replaced, within
from napari_gcbd.errors import GCBDError
from napari_gcbd.options import RunOptions
from napari_gcbd.plugin.comparison import Crop, comparison_in
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.result_layer import channels_lit, in_view, layer_like
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.shapes import drawn_shape, on_image
from napari_gcbd.plugin.sky import ROWS_RISE
from napari_gcbd.plugin.sources import UNFINISHED, Source, remove_layers
from napari_gcbd.presets import Grain, Recipe
from napari_gcbd.progress import Update

if TYPE_CHECKING:
    from napari_gcbd.model.model import Model
    from napari_gcbd.model.plan import Plan

UNTRAINED = Recipe("untrained", sample_pixels=2**18, gan_steps=0, tuning_steps=0)
TRIAL = "gcbd_trial"  # in a layer's metadata
VIEW_SIDE = 384  # at most; with its halo, about half a second for each channel
DRAWN_SIDE = 1024  # at most: one tile
MOVIE_FRAMES = 32  # at most, around the one in view
MOVIE_SIDE, DRAWN_MOVIE_SIDE = 160, VIEW_SIDE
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
    shape = drawn_shape(viewer.layers.selection.active)
    wanted = _region(viewer, source, shape)
    chosen = replace(RunOptions(**choices), preset=UNTRAINED)
    name = "" if get_model else f"{source.name} untrained denoiser"

    def work(job: Job) -> tuple["Model", list[Crop], list[NDArray]]:
        job.report(Update("blocks"))
        model, plan = _planned(source, chosen, get_model() if get_model else None, job)
        box = _tried_box(plan, wanted, drawn=shape is not None)
        if (axis := source.channel_axis) is not None:
            box = replaced(box, axis, slice(0, len(source.layers)))
        noisy = source.parts(np.ma.getdata(source.planes.given(box)))
        crops = [Crop(source.for_layer(box), own) for own in noisy]
        return model, crops, source.parts(_computed(plan, box))

    def finish(made: tuple["Model", list[Crop], list[NDArray]]) -> str:
        model, crops, parts = made
        if name:
            results[name] = model
        _show(viewer, source, crops, parts)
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


def _tried_box(plan: "Plan", wanted: Box, drawn: bool) -> Box:
    """No more of the region than is quick to do; and of a movie, enough frames to play."""
    axes, side = plan.planes.axes, DRAWN_SIDE if drawn else VIEW_SIDE
    time = plan.borrowing.axis if plan.borrowing.windows else None
    if plan.planes.length("T") > 1:
        time = axes.index("T")
    if time is not None:
        side, length = DRAWN_MOVIE_SIDE if drawn else MOVIE_SIDE, plan.shape[time]
        first = max(0, min(wanted[time].start - MOVIE_FRAMES // 2, length - MOVIE_FRAMES))
        wanted = replaced(wanted, time, slice(first, min(first + MOVIE_FRAMES, length)))
    return middle_of(wanted, axes, side, _ALIGNED)


def _computed(plan: "Plan", box: Box) -> NDArray:
    values, parts = np.empty(extent(box), plan.dtype), list(plan.grid.parts(box))
    monitor = plan.options.monitor("apply")
    monitor.total = len(parts)
    for part in parts:
        monitor.check()
        part = overlap(part, box)
        values[within(part, box)] = plan.compute(part)
        monitor.advance()
    return values


def remove_trials(viewer: Any) -> None:
    remove_layers(viewer, [layer for layer in viewer.layers if layer.metadata.get(TRIAL)])


def _region(viewer: Any, source: Source, shape: NDArray | None) -> Box:
    """Part of the plane in view."""
    layer, letters = source.layer, source.for_layer(source.axes)
    if shape is None:
        corners = layer.corner_pixels * layer.downsample_factors[layer.data_level]
    else:
        corners = on_image(viewer, shape, layer)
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


def _show(viewer: Any, source: Source, crops: list[Crop], parts: list[NDArray]) -> None:
    active, comparison = viewer.layers.selection.active, comparison_in(viewer)
    remove_trials(viewer)
    comparison.make_way(source.layers)
    placed = {key: source.geometry[key] for key in ("scale", "translate", "rotate", "shear")}
    corner = CompositeAffine(**placed)([span.start for span in crops[0].box[: source.layer.ndim]])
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
    comparison.add(layers, source.layers, crops)
    if isinstance(active, Shapes) and active in viewer.layers:
        viewer.layers.selection.active = active  # ready for the next shape
