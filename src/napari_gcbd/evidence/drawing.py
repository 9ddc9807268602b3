"""A plot laid out in pixels, for the page to draw as SVG."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.evidence.figures import Plot, Scale

WIDTH, HEIGHT = 340, 230
LEFT, RIGHT, TOP, BOTTOM = 62, WIDTH - 14, 8, HEIGHT - 40


class Mark(NamedTuple):
    x: float
    y: float
    top: float  # of its error bar
    bottom: float


@dataclass(frozen=True)
class Drawing:
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    band: tuple[float, float] | None  # its top and bottom
    marks: list[list[Mark]]  # for each series

    @staticmethod
    def of(plot: Plot) -> "Drawing":
        across, up = plot.scales()

        def x(values: NDArray) -> NDArray:
            return _pixels(values, across, (LEFT, RIGHT))

        def y(values: NDArray) -> NDArray:
            return _pixels(values, up, (BOTTOM, TOP))

        marks = [
            [Mark(*row) for row in zip(x(p.x), y(p.y), y(p.high), y(p.low), strict=True)]
            for p in plot.placed()
        ]
        return Drawing(
            [(float(x(np.array(at))), label) for at, label in across.ticks()],
            [(float(y(np.array(at))), label) for at, label in up.ticks()],
            tuple(y(np.array(plot.band[::-1]))) if plot.band else None,
            marks,
        )


def _pixels(values: NDArray, scale: Scale, ends: tuple[int, int]) -> NDArray:
    return np.interp(values, (scale.low, scale.high), ends).round(1)
