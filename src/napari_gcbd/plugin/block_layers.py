"""Noise blocks as layers that the user can edit: a square on each, and their own rectangles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Layer, Points, Shapes
from numpy.typing import NDArray

from napari_gcbd.arrays.regions import Region
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin.sources import Source

if TYPE_CHECKING:
    from napari_gcbd.stages.blocks import Blocks

_PURE, _STRUCTURED = (0.2, 0.9, 0.45, 0.9), (1.0, 0.65, 0.15, 0.9)
_OUTLINE = 0.04  # of a block's side


@dataclass(frozen=True, eq=False)
class _Sheet:
    """One layer of one of the images: it gets points of its own."""

    image: int
    source: Source
    channel: int

    @property
    def layer(self) -> Image:
        return self.source.layers[self.channel]

    @property
    def letters(self) -> tuple[str, ...]:
        # A colour layer has no axis for S.
        return self.source.for_layer(self.source.axes)[: len(self.source.geometry["scale"])]

    def centre(self, place: Region) -> tuple[float, ...] | None:
        """In the layer's coordinates, if the place is on this layer."""
        fixed = {"Y": place.top + (place.height - 1) / 2, "X": place.left + (place.width - 1) / 2}
        fixed["S"] = 0
        plane, axis = iter(place.plane), self.source.channel_axis
        if place.image != self.image:
            return None
        centre = [float(fixed[a] if a in fixed else next(plane)) for a in self.source.axes]
        if axis is not None and centre[axis] != self.channel:
            return None
        return self.source.for_layer(centre)[: len(self.letters)]

    def region(self, corners: NDArray) -> Region:
        """The pixels whose centres lie within the corners."""
        if (axis := self.source.channel_axis) is not None:
            corners = np.insert(corners, axis, self.channel, 1)
        letters = self.source.axes
        low, high = np.ceil(corners.min(0)), np.floor(corners.max(0)) + 1
        others = [axis for axis, letter in enumerate(letters) if letter not in "YXS"]
        if np.ptp(corners[:, others], axis=0).any():
            raise GCBDError(
                "A rectangle crosses several planes. Delete it, and draw in the YX view."
            )
        y, x = letters.index("Y"), letters.index("X")
        plane = tuple(round(corners[0, axis]) for axis in others)
        box = low[y], low[x], high[y] - low[y], high[x] - low[x]
        return Region(self.image, plane, *map(int, box))


Spot = tuple[_Sheet, tuple[float, ...]]


@dataclass(frozen=True)
class Marks:
    """Where the blocks lie, in the coordinates of their layers' data."""

    blocks: "Blocks"
    spots: list[Spot]  # one for each of blocks.places
    colours: dict[_Sheet, dict[tuple[float, ...], tuple[float, ...]]]  # by position

    @classmethod
    def of(cls, blocks: "Blocks", sources: Sequence[Source]) -> "Marks":
        sheets = [_Sheet(i, s, c) for i, s in enumerate(sources) for c in range(len(s.layers))]
        spots = [(s, at) for place in blocks.places for s in sheets if (at := s.centre(place))]
        pure = np.concatenate([found.pure for found in blocks.sets.values()])
        colours: dict[_Sheet, dict] = {sheet: {} for sheet in sheets}
        for (sheet, centre), is_pure in zip(spots, pure, strict=True):
            colours[sheet][centre] = _PURE if is_pure else _STRUCTURED
        return cls(blocks, spots, colours)


class BlockLayers:
    """Blocks, with the layers that say which of them count."""

    stands_for = "Blocks"

    def __init__(self, viewer: Any, marks: Marks) -> None:
        self.viewer, self.marks = viewer, marks
        self.side = marks.blocks.places[0].height
        self.points = {sheet: self._add_points(sheet) for sheet in marks.colours}
        self.shapes: dict[_Sheet, Shapes] = {}
        self._slide_to_blocks([*self.points.values()][-1])

    def __repr__(self) -> str:
        return repr(self.marks.blocks)

    @property
    def name(self) -> str:
        sheet, points = next(iter(self.points.items()))
        return points.name if sheet.source.channel_axis is None else f"{sheet.source.name} blocks"

    def _add_points(self, sheet: _Sheet) -> Points:
        colours = self.marks.colours[sheet]
        return self.viewer.add_points(
            np.reshape(list(colours), (-1, len(sheet.letters))),
            ndim=len(sheet.letters),
            name=f"{sheet.layer.name} blocks",
            symbol="square",
            size=self.side,
            border_width=_OUTLINE,
            border_color=np.array(list(colours.values())) if colours else [_PURE],
            face_color="transparent",
            projection_mode="none",
            **sheet.source.geometry,
        )

    def _slide_to_blocks(self, points: Points) -> None:
        """Only a sample of a large stack is searched, so the plane in view may have no block."""
        dims = self.viewer.dims
        extra = dims.ndim - points.ndim
        sliders = [axis - extra for axis in dims.not_displayed if axis >= extra]
        if sliders and len(points.data):
            away = np.abs(points.data - points.world_to_data(dims.point))[:, sliders].sum(1)
            nearest = points.data_to_world(points.data[away.argmin()])
            dims.set_point([axis + extra for axis in sliders], [nearest[axis] for axis in sliders])

    def start_drawing(self) -> Shapes:
        """Select a layer for rectangles, over the source that is selected or else the first."""
        active = self.viewer.layers.selection.active
        owners = {s: (s.layer, points, self.shapes.get(s)) for s, points in self.points.items()}
        sheet = next((s for s in owners if active and active in owners[s]), next(iter(owners)))
        if not self._shown(self.shapes.get(sheet)):
            self.shapes[sheet] = self.viewer.add_shapes(
                ndim=len(sheet.letters),
                name=f"{sheet.layer.name} background",
                edge_color=[_PURE],
                face_color="transparent",
                **sheet.source.geometry,
            )
        self.viewer.layers.selection.active = self.shapes[sheet]
        self.shapes[sheet].mode = "add_rectangle"
        return self.shapes[sheet]

    def _shown(self, layer: Layer | None) -> bool:
        return any(layer is other for other in self.viewer.layers)

    @property
    def in_viewer(self) -> bool:
        return any(map(self._shown, (*self.points.values(), *self.shapes.values())))

    def snapshot(self) -> Callable[[], "Blocks"]:
        """Copy what the layers hold now. The function returned cuts those blocks."""
        points = {sheet: p.data.copy() for sheet, p in self.points.items() if self._shown(p)}
        drawn = [
            sheet.region(corners)
            for sheet, layer in self.shapes.items()
            if self._shown(layer)
            for corners in _rectangles(layer)
        ]
        return lambda: self._edited(points, drawn)

    def _edited(self, points: dict[_Sheet, NDArray], drawn: list[Region]) -> "Blocks":
        """A point that is on no block's centre was added or moved, and cuts a block of its own."""
        held = dict.fromkeys((s, tuple(point)) for s in points for point in points[s].tolist())
        found = set(self.marks.spots)
        added = [self._around(*spot) for spot in held if spot not in found]
        kept = [n for n, spot in enumerate(self.marks.spots) if spot in held]
        return self.marks.blocks.edited(kept, drawn + added)

    def _around(self, sheet: _Sheet, point: tuple[float, ...]) -> Region:
        region, half = sheet.region(np.array([point])), self.side // 2
        top, left = region.top - half, region.left - half
        return region._replace(top=top, left=left, height=self.side, width=self.side)


def _rectangles(layer: Shapes) -> list[NDArray]:
    """The box around any other shape would take in pixels that the user left out."""
    for corners, kind in zip(layer.data, layer.shape_type, strict=True):
        inset = np.minimum(corners - corners.min(0), corners.max(0) - corners)
        if kind != "rectangle" or inset.max() > 1:
            raise GCBDError(
                f"Layer {layer.name!r} holds a shape that is not a rectangle along the image's "
                "rows and columns. Delete that shape."
            )
    return layer.data
