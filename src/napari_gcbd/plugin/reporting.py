"""A report's maps as layers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.utils.colormaps import Colormap

from napari_gcbd.arrays.tiles import TILE
from napari_gcbd.plugin.filling import Filling
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.result_layer import ResultLayers, in_view
from napari_gcbd.plugin.sources import MAP, Source
from napari_gcbd.progress import Monitor

if TYPE_CHECKING:
    from napari_gcbd.checks.report.maps import Kind
    from napari_gcbd.checks.report.report import Report

_NAMES = {"residual": "residual", "excess": "residual excess", "standard_error": "standard error"}
# Clear up to one, so that the flagged areas show over whatever lies below.
_FLAGS = Colormap(
    [(0, 0, 0, 0), (0, 0, 0, 0), (1, 0.25, 0.5, 0.45), (1, 0.25, 0.5, 0.9)],
    controls=[0, 0.499, 0.501, 1],
    name="gcbd flags",
)


def add_map(viewer: Any, report: "Report", source: Source, kind: "Kind") -> Job:
    focus, shown = in_view(viewer, source), []

    def work(job: Job) -> None:
        plan = report.plan(kind, TILE, job.stopping)
        filling, looks = Filling(plan, source, focus), _looks(report, kind, source)
        job.post(
            lambda: shown.append(ResultLayers(viewer, source, filling, job, _NAMES[kind], looks))
        )
        filling.run(Monitor("map", total=len(plan.grid), **job.hooks))

    return Job(work, lambda _: shown[0].finish({MAP: kind, "provenance": None})[-1])


def _looks(report: "Report", kind: "Kind", source: Source) -> dict[str, Any]:
    sigma = max(channel.sigma for channel in report.channels) or 1.0
    gain = min(channel.gain_db or 0 for channel in report.channels)
    colormap, limits = {
        "residual": ("gray", (-3 * sigma, 3 * sigma)),
        "excess": (_FLAGS, (0, 2)),
        "standard_error": ("magma", (0, 3 * sigma * 10 ** (-gain / 20))),
    }[kind]
    looks: dict[str, Any] = {
        "contrast_limits_range": tuple(4 * np.array(limits)),
        "contrast_limits": limits,
    }
    looks |= {"gamma": 1, "blending": "translucent"}
    return looks if source.axes.endswith("S") else looks | {"colormap": colormap}
