"""A drawn region's trace through the result and its input, made in the background."""

from importlib import import_module
from typing import Any

from napari.layers import Image
from numpy.typing import NDArray

from napari_gcbd.checks.comparing.pair import Pair
from napari_gcbd.checks.report.figures import Plot, Series
from napari_gcbd.plugin.channels import channel_name
from napari_gcbd.plugin.comparison import comparison_in
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.places import ruler_of
from napari_gcbd.plugin.shapes import on_image
from napari_gcbd.progress import Monitor, printable

_NAMES = {"T": "Frame", "Q": "Plane", "Z": "Slice"}  # in order of choice


def stack_axis(layer: Image) -> int | None:
    """The axis to play or trace a result along."""
    axes = layer.metadata["axes"]
    found = (axes.rfind(letter) for letter in _NAMES)
    return next((axis for axis in found if axis >= 0 and layer.data.shape[axis] > 1), None)


def trace_plots(viewer: Any, shape: NDArray, axis: int) -> Job:
    """The job gives a plot for each channel in view."""
    comparison = comparison_in(viewer)
    lit, source = comparison.lit, comparison.lit[0][1]
    pairs = [comparison.pixels(*pair, whole=False) for pair in lit]
    titles = [channel_name(own) if len(lit) > 1 else "Mean in the shape" for _, own in lit]
    axes, points = pairs[0].noisy.axes, on_image(viewer, shape, source)
    outline = points[:, [axes.index("Y"), axes.index("X")]]
    at = [*(round(index) for index in source.world_to_data(viewer.dims.point)), *[0] * source.rgb]
    ruler = ruler_of(source)
    scale, offset, unit = ruler.scale[axis], ruler.offset[axis], ruler.unit[axis]

    def plot(title: str, pair: Pair, job: Job) -> Plot:
        from napari_gcbd.checks.comparing.trace import trace

        planes, before, after = trace(pair, axis, outline, at, Monitor("trace", stop=job.stopping))
        x = offset + scale * planes if unit else planes
        label = f"{axes[axis].lower()} ({unit})" if unit else _NAMES[axes[axis]]
        lines = Series("Input", x, before), Series("Result", x, after)
        return Plot(printable(title).replace("$", r"\$"), label, "", lines)  # or it is a formula

    def work(job: Job) -> list[Plot]:
        import_module("napari_gcbd.checks.report.drawing")  # matplotlib would hold the viewer
        return [plot(*own, job) for own in zip(titles, pairs, strict=True)]

    return Job(work, lambda plots: plots)
