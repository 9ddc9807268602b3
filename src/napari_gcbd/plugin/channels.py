"""An image's channels as a layer each, and such layers as one image again."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.containers import computed
from napari_gcbd.arrays.layers import layer_axes
from napari_gcbd.files.lazy import Box, LazyArray

T = TypeVar("T")
Layers = tuple[Any, ...]  # the image layers of one image: one, or one for each channel
# Keys of layer.metadata. The second holds the axis's letter, where the user has changed it from C.
CHANNEL, ACROSS = "gcbd_channel", "gcbd_across"


@dataclass(frozen=True)
class ChannelOf:
    """A layer's place in the image that it is a channel of."""

    image: str  # that image's name
    key: str  # shared by its layers, and by no others
    axis: int
    index: int
    name: str  # empty if the channel has none


def without(values: Sequence[T], axis: int) -> tuple[T, ...]:
    return (*values[:axis], *values[axis + 1 :])


def inserted(values: Sequence[T], axis: int, value: T) -> tuple[T, ...]:
    return (*values[:axis], value, *values[axis:])


def channel_of(array: Any, axis: int, index: int) -> Any:
    """One channel of an array, which is neither read nor copied."""
    if hasattr(array, "channel"):  # an unfinished result
        return array.channel(axis, index)
    if not isinstance(array, LazyArray):
        return array[(slice(None),) * axis + (index,)]

    def fetch(box: Box) -> NDArray:
        return array[inserted(box, axis, slice(index, index + 1))]

    return LazyArray(array.path, without(array.shape, axis), array.dtype, fetch)


class Stacked:
    """Arrays of one shape along a new axis, read a box at a time."""

    def __init__(self, arrays: Sequence[Any], axis: int) -> None:
        self.arrays, self.axis = arrays, axis
        self.shape = inserted(arrays[0].shape, axis, len(arrays))
        self.dtype = np.result_type(*(array.dtype for array in arrays))
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __getitem__(self, box: Box) -> NDArray:
        parts = [computed(array[without(box, self.axis)]) for array in self.arrays[box[self.axis]]]
        stack = np.ma.stack if any(map(np.ma.isMaskedArray, parts)) else np.stack
        return stack(parts, self.axis, dtype=self.dtype)


def grouped(items: Iterable[T], places: Iterable[tuple[Hashable, int]]) -> list[tuple[T, ...]]:
    """Each place is an image's key and an index in it. A second copy of a channel starts anew."""
    groups: list[tuple[Hashable, dict[int, T]]] = []
    for item, (key, index) in zip(items, places, strict=True):
        group = next((held for k, held in groups if k == key and index not in held), None)
        if group is None:
            groups.append((key, group := {}))
        group[index] = item
    return [tuple(group[index] for index in sorted(group)) for _, group in groups]


def place_of(metadata: dict[str, Any], frame: Hashable) -> tuple[Hashable, int]:
    """napari hands metadata on to projections and cuts, so channels must share a `frame` too."""
    channel = metadata.get(CHANNEL)
    return ((channel.key, frame), channel.index) if channel else (object(), 0)


def as_opened(layers: Sequence[Any]) -> list[Layers]:
    """The channels of one file, or of one result, go together. Any other layer stands alone."""
    return grouped(layers, map(_recorded_place, layers))


def as_chosen(layers: Sequence[Any]) -> list[Layers]:
    """So do layers that lie exactly on each other and came from one file, or from none."""
    return grouped(layers, (_likely_place(layer, i) for i, layer in enumerate(layers)))


def _recorded_place(layer: Any) -> tuple[Hashable, int]:
    return place_of(layer.metadata, _frame(layer))


def _likely_place(layer: Any, position: int) -> tuple[Hashable, int]:
    if CHANNEL in layer.metadata or layer.rgb or "C" in layer_axes(layer)[0]:
        return _recorded_place(layer)
    return (layer.source.path, id(layer.metadata.get("origin")), _frame(layer)), position


def _frame(layer: Any) -> Hashable:
    shapes = layer.level_shapes.tobytes()
    return shapes, str(layer.dtype), layer_axes(layer)[0], *layer.scale, *layer.translate


def channel_axis(layers: Layers) -> int | None:
    """Of the image that these layers make, the axis that runs across them."""
    if len(layers) == 1:
        return None
    channel = layers[0].metadata.get(CHANNEL)
    return min(channel.axis, layers[0].ndim - 2) if channel else 0


def layout(layers: Layers) -> tuple[str, tuple[int, ...], bool]:
    """That image's axes and shape, and whether some of its axes are a guess."""
    first, axis = layers[0], channel_axis(layers)
    (axes, guessed), shape = layer_axes(first), tuple(first.data.shape)
    if axis is None:
        return axes, shape, guessed
    letters = inserted(axes, axis, first.metadata.get(ACROSS, "C"))
    return "".join(letters), inserted(shape, axis, len(layers)), guessed


def image_name(layers: Layers) -> str:
    channel = layers[0].metadata.get(CHANNEL)
    if len(layers) > 1 and channel:
        return channel.image
    return " + ".join(layer.name for layer in layers)


def channel_name(layer: Any) -> str:
    channel = layer.metadata.get(CHANNEL)
    return channel.name if channel else layer.name
