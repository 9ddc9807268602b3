"""A result beside its input: flipping, side by side, a blur, the residual, and the strength.

A result's `layer.data` is always what the layer shows. The whole result is kept here.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple
from weakref import ReferenceType, WeakKeyDictionary, proxy, ref

from napari.layers import Image
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer, Signal

from napari_gcbd.arrays.containers import rewrap, unwrap
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.arrays.tiles import Box, whole_box
from napari_gcbd.checks.comparing.pair import Pair
from napari_gcbd.plugin import blending, camera
from napari_gcbd.plugin.contrast import around_zero
from napari_gcbd.plugin.result_layer import layer_like
from napari_gcbd.plugin.sources import (
    MAP,
    UNFINISHED,
    geometry_of,
    levels_of,
    record_verdict,
    remove_layers,
)

RESULT, INPUT, RESIDUAL = "Result", "Input", "Residual"
SIDE_BY_SIDE, BLUR = "Side by side", "Best blur"  # each has the result on its right
FLIP_KEY = "N"  # for "noisy"; napari gives it to nothing
_SHARED_LOOKS = ("colormap", "gamma", "contrast_limits")


class Crop(NamedTuple):
    """The part of an input layer that a trial covers."""

    box: Box
    noisy: NDArray


class Blurred(NamedTuple):
    levels: list[NDArray]
    words: str  # its widths


class _Before(NamedTuple):
    """The viewer as it was before a view took over its canvas."""

    layers: list[tuple[ReferenceType, bool]]  # in order, and whether each was visible
    active: ReferenceType | None
    grid: dict[str, Any]
    pose: dict[str, Any]


@dataclass
class _Made:
    """How a result layer came about. It keeps neither layer alive, nor the input's array."""

    run: object  # shared by the channels of one result
    source: ReferenceType[Image]
    source_data: int  # the id of the array that was denoised
    whole: list[Any]  # at full strength, finest level first
    shown: int  # the id of the array that the layer was last given
    crop: Crop | None  # of a trial
    strength: float = 1.0
    blurred: Blurred | None = None  # once it has been asked for


class Comparison(QObject):
    """One for each viewer. It is about the newest result, or the one that was selected since."""

    changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer, self.view = proxy(viewer), RESULT
        self._made: WeakKeyDictionary[Image, _Made] = WeakKeyDictionary()
        self._run: object = None
        self._residuals: dict[Image, tuple[Image, Image]] = {}
        self._left: list[Image] = []  # layers that were made to stand beside the result
        self._before: _Before | None = None
        self._entered: dict[str, Any] = {}  # the camera's pose then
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

    @property
    def lit(self) -> list[tuple[Image, Image]]:
        """The pairs, less any channel that the user has turned off."""
        pairs = self.pairs
        return [pair for pair in pairs if pair[0].visible or pair[1].visible] or pairs

    def source_of(self, result: Image) -> Image | None:
        """While it is in the viewer."""
        source = self._made[result].source() if result in self._made else None
        return source if source is not None and source in self.viewer.layers else None

    def pixels(self, result: Image, source: Image, whole: bool) -> Pair:
        """For a worker. The result is at full strength if `whole`, and else as it is shown."""
        made, axes = self._made[result], result.metadata["axes"]
        noisy, clean = Planes(source, axes), Planes(made.whole[0] if whole else result.data, axes)
        return Pair(noisy, clean, made.crop.box if made.crop else whole_box(noisy.shape))

    def blurred(self, result: Image) -> Blurred | None:
        return self._made[result].blurred

    def keep_blurred(self, result: Image, blurred: Blurred) -> None:
        self._made[result].blurred = blurred

    def add(
        self, results: Sequence[Image], sources: Sequence[Image], crops: Sequence[Crop] = ()
    ) -> None:
        self._leave()
        self._run, self.view = object(), RESULT
        for result, source, crop in zip_longest(results, sources, crops):
            whole = [unwrap(level) for level in levels_of(result)]
            made = _Made(self._run, ref(source), id(source.data), whole, id(result.data), crop)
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
        """For `BLUR`, each lit result must have been given its blur."""
        self._leave()
        self._hide_results_of([source for _, source in self.pairs], but=self._run)
        for result, source in (lit := self.lit):
            _copy_looks(*((result, source) if result.visible else (source, result)))
            result.visible = view != INPUT
            covered = result.blending != "additive" or self._made[result].crop is not None
            source.visible = view == INPUT or covered
        if lit and view not in (INPUT, RESULT):
            self._enter(view, lit)
        self.view = view if lit else RESULT
        self.changed.emit()

    def set_strength(self, strength: float) -> None:
        for result, source in self.pairs:
            made, axes = self._made[result], result.metadata["axes"]
            if strength == made.strength:
                continue
            levels = blending.blends(self._input(result, source), made.whole, axes, strength)
            like = source.data if made.crop is None else None
            result.data = levels if result.multiscale else rewrap(levels[0], like)
            made.strength, made.shown = strength, id(result.data)
            _record(result, strength)
        for layer, pair in self._residuals.items():
            layer.data = self._residual(*pair)
        self.changed.emit()

    def _input(self, result: Image, source: Image) -> list[Any]:
        crop = self._made[result].crop
        return [crop.noisy] if crop else [unwrap(level) for level in levels_of(source)]

    def _hide_results_of(self, sources: Sequence[Image], but: object) -> None:
        for result, made in list(self._made.items()):
            source = made.source()
            if made.run is not but and result.visible and source is not None and source in sources:
                result.visible, source.visible = False, True

    def _enter(self, view: str, lit: list[tuple[Image, Image]]) -> None:
        """These views take over the canvas, and `_leave` gives it back as it was."""
        layers, grid = self.viewer.layers, self.viewer.canvas.grid
        active = layers.selection.active
        self._before = _Before(
            [(ref(layer), layer.visible) for layer in layers],
            None if active is None else ref(active),
            {name: getattr(grid, name) for name in ("enabled", "shape", "stride", "spacing")},
            camera.pose(self.viewer),
        )
        if view == RESIDUAL:
            self._show_only([])
            self._residuals = {self._add_residual(*pair, len(lit) == 1): pair for pair in lit}
        else:
            self._show_beside([self._left_of(view, *pair) for pair in lit], [r for r, _ in lit])
        self._entered = camera.pose(self.viewer)

    def _show_only(self, shown: Sequence[Image]) -> None:
        for layer in self.viewer.layers:
            layer.visible = layer in shown

    def _show_beside(self, left: list[Image], results: list[Image]) -> None:
        is_trial = self._made[results[0]].crop is not None
        fit = is_trial or not camera.is_zoomed_into(self.viewer, results)
        self._show_only(left + results)
        self._put_first(left + results)  # napari fills each pane with consecutive layers
        settings = {"enabled": True, "shape": (1, 2), "stride": len(left), "spacing": 6}
        self.viewer.canvas.grid.update(settings)
        camera.slide_into(self.viewer, results[0])
        if self._left:  # which napari has selected
            self.viewer.layers.selection.active = results[-1]
        if fit:
            self.viewer.fit_to_view(layers=results)

    def _left_of(self, view: str, result: Image, source: Image) -> Image:
        """It covers just what the result does."""
        made = self._made[result]
        if view == BLUR and made.blurred:
            levels, word = made.blurred.levels, "blurred"
        elif made.crop:
            levels, word = [made.crop.noisy], "under the trial"
        else:
            return source
        layer = layer_like(
            result,
            levels if len(levels) > 1 else levels[0],
            multiscale=len(levels) > 1,
            name=f"{source.name} {word}",
            metadata={"axes": result.metadata["axes"], MAP: word, UNFINISHED: bool(made.crop)},
            **geometry_of(result),
        )
        self._left.append(self.viewer.add_layer(layer))
        return layer

    def _leave(self) -> None:
        if self._before is None:
            return
        before, layers, added = self._before, self.viewer.layers, [*self._residuals, *self._left]
        self._before, self._residuals, self._left, self.view = None, {}, [], RESULT
        has_moved = camera.pose(self.viewer) != self._entered
        self.viewer.canvas.grid.update(before.grid)
        remove_layers(self.viewer, added)
        kept: list[Any] = [(weak(), visible) for weak, visible in before.layers if weak() in layers]
        self._put_first([layer for layer, _ in kept])
        for layer, visible in kept:
            layer.visible = visible
        if added and before.active is not None and before.active() in layers:
            layers.selection.active = before.active()
        if not has_moved:
            self.viewer.scene.camera.update(before.pose)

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
