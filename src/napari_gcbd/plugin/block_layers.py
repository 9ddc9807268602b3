"""Noise blocks as layers that the user can edit: a point on each, and rectangles of their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer, Points, Shapes
from numpy.typing import NDArray

from napari_gcbd.arrays.planes import Region
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin.sources import Source

if TYPE_CHECKING:
    from napari_gcbd.stages.blocks import Blocks

_PURE, _STRUCTURED = (0.2, 0.9, 0.45, 0.9), (1.0, 0.65, 0.15, 0.9)


@dataclass(frozen=True)
class Marks:
    """Where the blocks lie, in the coordinates of their layers' data."""

    blocks: "Blocks"
    centres: list[tuple[float, ...]]  # one for each of blocks.places
    points: list[tuple[NDArray, NDArray]]  # positions and colours, for each source

    @classmethod
    def of(cls, blocks: "Blocks", sources: Sequence[Source]) -> "Marks":
        places, pure = blocks.places, np.concatenate([s.pure for s in blocks.sets.values()])
        centres = [_centre(place, sources[place.image]) for place in places]
        colours: list[dict] = [{} for _ in sources]
        for place, centre, is_pure in zip(places, centres, pure, strict=True):
            colours[place.image][centre] = _PURE if is_pure else _STRUCTURED
        points = [
            (np.reshape(list(own), (-1, len(_letters(source)))), np.array(list(own.values())))
            for own, source in zip(colours, sources, strict=True)
        ]
        return cls(blocks, centres, points)


class BlockLayers:
    """Blocks, with the layers that say which of them count."""

    stands_for = "Blocks"

    def __init__(self, viewer: Any, sources: Sequence[Source], marks: Marks) -> None:
        self.viewer, self.sources, self.marks = viewer, sources, marks
        self.side = marks.blocks.places[0].height
        self.points = [self._add_points(*pair) for pair in zip(sources, marks.points, strict=True)]
        self.shapes: dict[int, Shapes] = {}
        self._slide_to_blocks(self.points[-1])

    def __repr__(self) -> str:
        return repr(self.marks.blocks)

    def _add_points(self, source: Source, points: tuple[NDArray, NDArray]) -> Points:
        positions, colours = points
        return self.viewer.add_points(
            positions,
            ndim=positions.shape[1],
            name=f"{source.name} blocks",
            symbol="square",
            size=self.side / 5,
            border_width=0,
            face_color=colours if len(colours) else [_PURE],
            projection_mode="none",
            **source.geometry,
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
        owners = [(s.layer, self.points[i], self.shapes.get(i)) for i, s in enumerate(self.sources)]
        image = next((i for i, own in enumerate(owners) if active and active in own), 0)
        if not self._shown(self.shapes.get(image)):
            self.shapes[image] = self.viewer.add_shapes(
                ndim=self.points[image].ndim,
                name=f"{self.sources[image].name} background",
                edge_color=[_PURE],
                face_color="transparent",
                **self.sources[image].geometry,
            )
        self.viewer.layers.selection.active = self.shapes[image]
        self.shapes[image].mode = "add_rectangle"
        return self.shapes[image]

    def _shown(self, layer: Layer | None) -> bool:
        return any(layer is own for own in self.viewer.layers)

    @property
    def in_viewer(self) -> bool:
        return any(self._shown(layer) for layer in (*self.points, *self.shapes.values()))

    def snapshot(self) -> Callable[[], "Blocks"]:
        """Copy what the layers hold now. The function returned cuts those blocks."""
        points = {i: p.data.copy() for i, p in enumerate(self.points) if self._shown(p)}
        drawn = [
            _region(corners, image, self.sources[image])
            for image, layer in self.shapes.items()
            if self._shown(layer)
            for corners in _rectangles(layer)
        ]
        return lambda: self._edited(points, drawn)

    def _edited(self, points: dict[int, NDArray], drawn: list[Region]) -> "Blocks":
        """A point that is on no block's centre was added or moved, and cuts a block of its own."""
        blocks = self.marks.blocks
        held = {(image, tuple(point)) for image in points for point in points[image].tolist()}
        found = [(p.image, c) for p, c in zip(blocks.places, self.marks.centres, strict=True)]
        added = [self._around(*point) for point in sorted(held.difference(found))]
        return blocks.edited([n for n, point in enumerate(found) if point in held], drawn + added)

    def _around(self, image: int, point: tuple[float, ...]) -> Region:
        source = self.sources[image]
        region, half = _region(np.array([point]), image, source), self.side // 2
        top, left = region.top - half, region.left - half
        return region._replace(top=top, left=left, height=self.side, width=self.side)


def _letters(source: Source) -> str:
    return source.axes[: len(source.geometry["scale"])]  # a colour layer has no axis for S


def _centre(place: Region, source: Source) -> tuple[float, ...]:
    fixed = {"Y": place.top + (place.height - 1) / 2, "X": place.left + (place.width - 1) / 2}
    fixed["S"] = 0
    plane = iter(place.plane)
    return tuple(float(fixed[a] if a in fixed else next(plane)) for a in _letters(source))


def _region(corners: NDArray, image: int, source: Source) -> Region:
    """The pixels whose centres lie within the corners."""
    letters = _letters(source)
    low, high = np.ceil(corners.min(0)), np.floor(corners.max(0)) + 1
    others = [axis for axis, letter in enumerate(letters) if letter not in "YXS"]
    if np.ptp(corners[:, others], axis=0).any():
        raise GCBDError("A rectangle crosses several planes. Delete it, and draw in the YX view.")
    y, x = letters.index("Y"), letters.index("X")
    plane = tuple(round(corners[0, axis]) for axis in others)
    return Region(image, plane, *map(int, (low[y], low[x], high[y] - low[y], high[x] - low[x])))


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
