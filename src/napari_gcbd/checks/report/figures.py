"""What a check has to show, described once for both the web page and the napari dock."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

_FLAG = np.array([255, 60, 120])


@dataclass(frozen=True)
class Series:
    label: str
    x: NDArray
    y: NDArray
    error: NDArray | None = None
    style: Literal["line", "points", "both"] = "line"


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    log_x: bool = False
    log_y: bool = False
    band: tuple[float, float] | None = None  # a shaded range of y
    span: tuple[float, float] | None = None  # a range of y that is always in view


@dataclass(frozen=True)
class Pictures:
    images: dict[str, NDArray]  # by caption; each is (height, width, 3) bytes


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    caption: str = ""


Figure = Plot | Pictures | Table


def picture(values: NDArray, limits: tuple[float, float], flags: NDArray | None = None) -> NDArray:
    """One or three samples (samples, height, width) as bytes; `flags` are tinted."""
    shades = np.interp(np.nan_to_num(values, nan=limits[0]), limits, (0, 255))
    colour = np.moveaxis(np.broadcast_to(shades, (3, *shades.shape[1:])), 0, -1)
    if flags is not None:
        colour = np.where(flags[..., None], (2 * colour + _FLAG) / 3, colour)
    return np.ascontiguousarray(colour, np.uint8)
