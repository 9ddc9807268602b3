"""A result beside its input: flipping, side by side, the residual, and the strength of the blend.

A result's `layer.data` is always what the layer shows. The whole result is kept here.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import ReferenceType, WeakKeyDictionary, proxy, ref

from napari.layers import Image
from qtpy.QtCore import QObject, QTimer, Signal

from napari_gcbd.arrays.containers import rewrap, unwrap
from napari_gcbd.arrays.tiles import Box
from napari_gcbd.plugin import blending
from napari_gcbd.plugin.contrast import around_zero
from napari_gcbd.plugin.sources import MAP, geometry_of, levels_of, record_verdict, remove_layers

RESULT, INPUT, SIDE_BY_SIDE, RESIDUAL = "Result", "Input", "Side by side", "Residual"
FLIP_KEY = "N"  # for "noisy"; napari gives it to nothing
_SHARED_LOOKS = ("colormap", "gamma", "contrast_limits")


@dataclass
class _Made:
    """How a result layer came about. It keeps no layer alive, and none of the input's pixels."""

    run: object  # shared by the channels of one result
    source: ReferenceType[Image]
    source_data: int  # the id of the array that was denoised
    whole: list[Any]  # at full strength, finest level first
    shown: int  # the id of the array that the layer was last given
    box: Box | None  # the part of the source that a trial covers
    strength: float = 1.0


class Comparison(QObject):
    """One for each viewer. It is about the newest result, or the one that was selected since."""

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.view = proxy(viewer), RESULT
        self._made: WeakKeyDictionary[Image, _Made] = WeakKeyDictionary()
        self._run: object = None
        self._residuals: dict[Image, tuple[Image, Image]] = {}
        self._before: tuple[list[tuple[ReferenceType, bool]], dict[str, Any]] | None = None
        viewer.layers.selection.events.active.connect(self._on_selected)
        viewer.layers.events.removed.connect(self._on_removed)
        with suppress(ValueError):  # the user has given that key to something else
            viewer.bind_key(FLIP_KEY, _flip)

    @property
    def pairs(self) -> list[tuple[Image, Image]]:
        """Each layer of the result with its source, while both hold what they did."""
        pairs = []
        for result in self.viewer.layers:
            made = self._made.get(result)
            source = made.source() if made and made.run is self._run else None
            if made is None or source is None or source not in self.viewer.layers:
                continue
            if (id(source.data), id(result.data)) == (made.source_data, made.shown):
                pairs.append((result, source))
        return pairs

    @property
    def strength(self) -> float:
        return next((self._made[result].strength for result, _ in self.pairs), 1.0)

    def add(
        self, results: Sequence[Image], sources: Sequence[Image], box: Box | None = None
    ) -> None:
        self._leave()
        self._run, self.view = object(), RESULT
        for result, source in zip(results, sources, strict=True):
            whole = [unwrap(level) for level in levels_of(result)]
            made = _Made(self._run, ref(source), id(source.data), whole, id(result.data), box)
            self._made[result] = made
        self.changed.emit()

    def make_way(self, sources: Sequence[Image]) -> None:
        """Show these inputs in place of their earlier results, which a new one would add to."""
        self._leave()
        self._hide_results_of(sources, but=None)
        self.view = RESULT if any(result.visible for result, _ in self.pairs) else INPUT
        self.changed.emit()

    def flip(self) -> None:
        in_sight = self.view == RESULT and any(result.visible for result, _ in self.pairs)
        self.show(INPUT if in_sight else RESULT)

    def show(self, view: str) -> None:
        self._leave()
        pairs = self.pairs
        self._hide_results_of([source for _, source in pairs], but=self._run)
        # A channel that the user has turned off stays off.
        lit = [pair for pair in pairs if pair[0].visible or pair[1].visible] or pairs
        for result, source in lit:
            _copy_looks(*((result, source) if result.visible else (source, result)))
            result.visible = view != INPUT
            covered = result.blending != "additive" or self._made[result].box is not None
            source.visible = view == INPUT or covered
        if lit and view in (SIDE_BY_SIDE, RESIDUAL):
            self._enter(view, lit)
        self.view = view if lit else RESULT
        self.changed.emit()

    def set_strength(self, strength: float) -> None:
        for result, source in self.pairs:
            made, axes = self._made[result], result.metadata["axes"]
            if strength == made.strength:
                continue
            levels = blending.blends(self._input(result, source), made.whole, axes, strength)
            like = source.data if made.box is None else None
            result.data = levels if result.multiscale else rewrap(levels[0], like)
            made.strength, made.shown = strength, id(result.data)
            _record(result, strength)
        for layer, pair in self._residuals.items():
            layer.data = self._residual(*pair)
        self.changed.emit()

    def _input(self, result: Image, source: Image) -> list[Any]:
        levels, box = [unwrap(level) for level in levels_of(source)], self._made[result].box
        return levels if box is None else [levels[0][box]]

    def _hide_results_of(self, sources: Sequence[Image], but: object) -> None:
        for result, made in list(self._made.items()):
            source = made.source()
            if made.run is not but and result.visible and source is not None and source in sources:
                result.visible, source.visible = False, True

    def _enter(self, view: str, lit: list[tuple[Image, Image]]) -> None:
        """These two views take over the canvas, and `_leave` gives it back as it was."""
        layers, grid = self.viewer.layers, self.viewer.canvas.grid
        settings = {name: getattr(grid, name) for name in ("enabled", "shape", "stride", "spacing")}
        self._before = [(ref(layer), layer.visible) for layer in layers], settings
        shown = [source for _, source in lit] + [result for result, _ in lit]
        for layer in layers:
            layer.visible = view == SIDE_BY_SIDE and layer in shown
        if view == SIDE_BY_SIDE:
            self._put_first(shown)  # napari fills each pane with consecutive layers
            grid.update({"enabled": True, "shape": (1, 2), "stride": len(lit), "spacing": 6})
        else:
            self._residuals = {self._add_residual(*pair, len(lit) == 1): pair for pair in lit}

    def _leave(self) -> None:
        if self._before is None:
            return
        (earlier, settings), self._before = self._before, None
        layers, residuals, self._residuals = self.viewer.layers, self._residuals, {}
        self.view = RESULT
        remove_layers(self.viewer, residuals)
        self.viewer.canvas.grid.update(settings)
        kept: list[Any] = [(weak(), visible) for weak, visible in earlier if weak() in layers]
        self._put_first([layer for layer, _ in kept])
        for layer, visible in kept:
            layer.visible = visible
        if residuals and not layers.selection:
            layers.selection.update(result for result, _ in self.pairs[-1:])

    def _put_first(self, wanted: Sequence[Any]) -> None:
        for place, layer in enumerate(wanted):
            self.viewer.layers.move(self.viewer.layers.index(layer), place)

    def _residual(self, result: Image, source: Image) -> Any:
        shown = [unwrap(level) for level in levels_of(result)]
        levels = blending.residuals(self._input(result, source), shown, result.metadata["axes"])
        return levels if result.multiscale else levels[0]

    def _add_residual(self, result: Image, source: Image, grey: bool) -> Image:
        data, axes = self._residual(result, source), result.metadata["axes"]
        return self.viewer.add_image(
            data,
            name=f"{source.name} residual",
            rgb=result.rgb,
            multiscale=result.multiscale,
            blending=result.blending,
            contrast_limits=around_zero(data[-1] if result.multiscale else data, axes),
            metadata={"axes": axes, MAP: "residual"},
            colormap="gray" if grey else result.colormap,
            **geometry_of(result),
        )

    def _on_selected(self) -> None:
        active = self.viewer.layers.selection.active
        made = None if active is None else self._made.get(active)
        if made and made.run is not self._run and self._before is None:
            self._run, self.view = made.run, RESULT if active.visible else INPUT
            self.changed.emit()

    def _on_removed(self, event: Any) -> None:
        made = self._made.pop(event.value, None)
        if made and event.value.visible and (source := made.source()) is not None:
            source.visible = True
        if self._before is not None:
            QTimer.singleShot(0, self._leave_now)  # napari is still busy with its list
        self.changed.emit()

    def _leave_now(self) -> None:
        self._leave()
        self.changed.emit()


def _copy_looks(shown: Image, hidden: Image) -> None:
    """A comparison at two contrasts would flatter one of them."""
    for name in _SHARED_LOOKS:
        setattr(hidden, name, getattr(shown, name))


def _record(result: Image, strength: float) -> None:
    if provenance := result.metadata.get("provenance"):
        result.metadata["provenance"] = replace(provenance, strength=strength)
        record_verdict(result, blended=True)
    name = re.sub(r" \d+%( \[\d+\])?$", "", result.name)
    result.name = name if strength == 1 else f"{name} {strength:.0%}"


def _flip(viewer: Any) -> None:
    """Flip between the GCBD result and its input."""
    comparison_in(viewer).flip()


_comparisons: WeakKeyDictionary[Any, Comparison] = WeakKeyDictionary()


def comparison_in(viewer: Any) -> Comparison:
    if viewer not in _comparisons:
        _comparisons[viewer] = Comparison(viewer)
    return _comparisons[viewer]
