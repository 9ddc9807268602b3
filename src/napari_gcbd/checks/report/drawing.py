"""Plots, drawn in one way for the page and for the docks."""

import io
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from napari_gcbd.checks.findings import rounded
from napari_gcbd.checks.report.figures import Plot

# Told apart with any kind of colour vision, on dark and on light.
_COLOURS = ("#e08a1e", "#4a7dff")
_GRID, _BAND = "#88888840", "#3caa6430"
_INK = "#010203"  # the page replaces it with the colour of its text
_POINTS = 9


def draw(plot: Plot, figure: Figure, ink: str) -> None:
    """Replaces what the figure held. Its background stays clear."""
    figure.clear()
    figure.set(layout_engine="tight", facecolor="none")
    axes = figure.add_subplot(facecolor="none")
    for series, colour in zip(plot.series, _COLOURS[-len(plot.series) :], strict=True):
        style = {"line": "-", "points": "o", "both": "o-"}[series.style]
        y = np.where(series.y > 0, series.y, np.nan) if plot.log_y else series.y
        axes.errorbar(series.x, y, series.error, fmt=style, color=colour, ms=3, label=series.label)
    if plot.band:
        axes.axhspan(*plot.band, color=_BAND, linewidth=0)
    if plot.span:
        axes.update_datalim([(1, y) for y in plot.span], updatex=False)
    axes.set(xscale="log" if plot.log_x else "linear", yscale="log" if plot.log_y else "linear")
    axes.autoscale_view()
    text: dict[str, Any] = {"color": ink, "fontsize": _POINTS}
    for axis, label in ((axes.xaxis, plot.x_label), (axes.yaxis, plot.y_label)):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log":
            axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        axis.set_major_formatter(lambda value, _: rounded(round(value, 12), 6))
        axis.set_minor_locator(ticker.NullLocator())
        axis.set_label_text(label, **text)
    axes.set_title(plot.title, fontweight="bold", **text)
    axes.tick_params(colors=ink, labelsize=_POINTS - 1, length=0)
    axes.spines[:].set_visible(False)
    axes.grid(color=_GRID)
    if len(plot.series) > 1:
        axes.legend(frameon=False, labelcolor=ink, fontsize=_POINTS)


def svg(plot: Plot) -> str:
    """An element for a page."""
    figure, text = Figure((3.6, 2.6)), io.StringIO()
    draw(plot, figure, _INK)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot.title}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawn = text.getvalue()
    return drawn[drawn.index("<svg") :].replace(_INK, "currentColor")
