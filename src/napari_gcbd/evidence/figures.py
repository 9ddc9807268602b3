"""What a check has to show, described once for both the web page and the napari dock."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Told apart with any kind of colour vision, on dark and on light.
COLOURS = ("#e08a1e", "#4a7dff")
_FLAG = np.array([255, 60, 120])


@dataclass(frozen=True)
class Series:
    label: str
    x: NDArray
    y: NDArray
    error: NDArray | None = None
    style: Literal["line", "points", "both"] = "line"


class Placed(NamedTuple):
    """A series in the plot's coordinates, which are exponents on a log axis."""

    x: NDArray
    y: NDArray
    low: NDArray
    high: NDArray


class Scale(NamedTuple):
    low: float
    high: float
    log: bool

    @staticmethod
    def holding(values: NDArray, log: bool) -> "Scale":
        low, high = (float(values.min()), float(values.max())) if values.size else (0, 1)
        margin = 0.05 * (high - low) or 0.1 * abs(high) or 0.1
        return Scale(low - margin, high + margin, log)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values with their labels."""
        low, high, log = self
        if log and high - low > 0.6:
            factors = (1,) if high - low > 2.5 else (1, 3) if high - low > 1.4 else (1, 2, 5)
            decades = range(math.floor(low), math.ceil(high) + 1, math.ceil((high - low) / 6))
            values = [factor * 10.0**decade for decade in decades for factor in factors]
        else:
            first, last = (10**low, 10**high) if log else (low, high)
            unit = 10.0 ** math.floor(math.log10((last - first) / 5))
            step = next(unit * f for f in (1, 2, 5, 10) if (last - first) / (unit * f) <= 6)
            values = [step * i for i in range(math.ceil(first / step), math.floor(last / step) + 1)]
        placed = [(math.log10(v) if log else v, rounded(v, 6)) for v in values]
        return [(at, label) for at, label in placed if low <= at <= high]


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

    def placed(self) -> list[Placed]:
        """Each series without the points that the axes cannot show."""
        everything = []
        for series in self.series:
            error = 0 if series.error is None else series.error
            heights = np.array([series.y, series.y - error, series.y + error])
            rows = np.vstack([_along(series.x, self.log_x), _along(heights, self.log_y)])
            everything.append(Placed(*rows[:, np.isfinite(rows).all(0)]))
        return everything

    def scales(self) -> tuple[Scale, Scale]:
        x, *heights = np.concatenate(self.placed(), axis=1)
        span = _along(np.array(self.span or []), self.log_y)
        return Scale.holding(x, self.log_x), Scale.holding(np.r_[*heights, span], self.log_y)


def _along(values: NDArray, log: bool) -> NDArray:
    return np.log10(np.where(values > 0, values, np.nan)) if log else values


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
        colour = np.where(flags[..., None], (colour + _FLAG) / 2, colour)
    return np.ascontiguousarray(colour, np.uint8)


def rounded(value: float, digits: int = 2) -> str:
    """A few significant digits, with an exponent only at the extremes."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.0f}" if 1000 <= abs(short) < 1e7 else f"{short:g}"
