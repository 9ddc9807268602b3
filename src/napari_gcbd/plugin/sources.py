"""Image layers as inputs: their axes, whether to trust them, and what a result inherits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from napari.layers import Image, Labels

from napari_gcbd.arrays.containers import MISREAD_SUFFIXES, read_by_builtin_fits_reader, unwrap
from napari_gcbd.arrays.layers import tiff_header
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import channels
from napari_gcbd.plugin.channels import CHANNEL, ChannelOf, Layers, Stacked, without

# Keys of layer.metadata, which napari hands on to derived layers.
UNFINISHED, WRONG_FITS = "gcbd_unfinished", "gcbd_wrong_fits"
MAP, VERDICT, NEIGHBOURS = "gcbd_map", "gcbd_verdict", "gcbd_neighbours"
IN_DOUBT = "gcbd_in_doubt"  # a grain was kept, since it may be specimen
FINDINGS = "gcbd_findings"  # the verdict again, as a `LayerVerdict`
INPUT_TYPE = "gcbd_input_type"
IGNORED = "ignored"  # as `variance` or `bad`: do without the file's
_OF_ONE_LAYER = VERDICT, FINDINGS, INPUT_TYPE, NEIGHBOURS, IN_DOUBT, "variance", "difference"
_GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(frozen=True)
class Source:
    """An image's layers as they were when work began, so that the worker never touches them."""

    layers: Layers
    name: str
    planes: Planes
    channel_axis: int | None  # of `planes`, where it runs across several layers
    geometry: dict[str, Any]
    inherited: tuple[dict[str, Any], ...]  # the metadata of each layer
    levels: int
    findings: dict[str, Any] = field(default_factory=dict)  # more metadata, for the result

    @property
    def axes(self) -> str:
        return self.planes.axes

    @property
    def layer(self) -> Image:
        """The first, which lies where the others do."""
        return self.layers[0]

    @property
    def metadata(self) -> dict[str, Any]:
        return self.inherited[0]

    @classmethod
    def of(
        cls, image: Any, axes: str | None = None, variance: Any = None, bad: Any = None
    ) -> "Source":
        """From a layer, or from the layers of an image's channels."""
        if isinstance(image, Source):
            return image
        layers = tuple(map(bare, image if isinstance(image, list | tuple) else [image]))
        for layer in layers or [None]:
            check_usable(layer)
        if len(images := channels.as_chosen(layers)) > 1:
            raise GCBDError("These layers are not the channels of one image. Choose one image.")
        (layers,) = images
        axis, first = channels.channel_axis(layers), layers[0]
        planes = _planes(
            layers, axes, {"variance": bare(variance), "bad": bare(bad), "difference": None}
        )
        if first.rgb and planes.axes[-1] != "S":
            raise GCBDError(
                f"Layer {first.name!r} is shown in colour, so its axes must end in S. If its "
                "colours are really frames, type T in place of S in a GCBD dock."
            )
        if axis is not None and planes.axes[axis] in "YXS":
            raise GCBDError(
                f"Letter {axis + 1} of the axes stands for the {len(layers)} layers. Make it C, "
                "or T or Z if they are frames or slices."
            )
        inherited = tuple(_inherited(layer, planes.axes, axis) for layer in layers)
        name, levels = channels.image_name(layers), len(levels_of(first))
        return cls(layers, name, planes, axis, geometry_of(first), inherited, levels)

    def for_layer(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """Of an entry for each of the image's axes, those that a layer has."""
        return tuple(values) if self.channel_axis is None else without(values, self.channel_axis)

    def parts(self, array: Any) -> list[Any]:
        """An array of the image's shape, as one for each layer."""
        if (axis := self.channel_axis) is None:
            return [array]
        return [channels.channel_of(array, axis, i) for i in range(len(self.layers))]

    def derived_metadata(self, word: str) -> list[dict[str, Any]]:
        """For the layers of a new image, named by `word`. They go together, as these do."""
        key, derived = uuid4().hex, []
        for index, (layer, inherited) in enumerate(zip(self.layers, self.inherited, strict=True)):
            derived.append(metadata := dict(inherited))
            if self.channel_axis is not None or CHANNEL in metadata:
                axis, name = self.channel_axis or 0, channels.channel_name(layer)
                metadata[CHANNEL] = ChannelOf(f"{self.name} {word}", key, axis, index, name)
        return derived


def _planes(layers: Layers, axes: str | None, given: dict[str, Any]) -> Planes:
    axis, first = channels.channel_axis(layers), layers[0]
    if axes is None:
        axes = channels.layout(layers)[0]
    elif axis is not None and len(axes) == first.ndim:  # those of each layer
        axes = "".join(channels.inserted(axes, axis, "C"))
    maps = {key: _pixel_map(layers, key, chosen) for key, chosen in given.items()}
    if axis is None:
        planes = Planes(first, axes, **maps)
    else:
        pixels = Stacked([unwrap(layer) for layer in layers], axis)
        planes = Planes(pixels, axes, mosaic=first.metadata.get("mosaic"), **maps)
        alone = Planes(first)
        planes.beam, planes.spectral = alone.beam, alone.spectral
    for key, chosen in given.items():
        if chosen is IGNORED:
            setattr(planes, key, None)
    return planes


def _pixel_map(layers: Layers, key: str, chosen: Any) -> Any:
    """A variance, mask or difference for `Planes`, which finds a single layer's own by itself."""
    if any(chosen is layer for layer in layers):
        raise GCBDError(
            f"Layer {chosen.name!r} cannot be its own variance or mask. Choose another."
        )
    if isinstance(chosen, Image):
        check_usable(chosen)
        if chosen.ndim < layers[0].ndim:  # its names say which axes it lacks
            return chosen
    if isinstance(chosen, Image | Labels):
        chosen = unwrap(chosen.data)
    if chosen is IGNORED:
        return None
    if (axis := channels.channel_axis(layers)) is not None:
        each = [layer.metadata.get(key) if chosen is None else chosen for layer in layers]
        if all(getattr(part, "shape", None) == layers[0].data.shape for part in each):
            return Stacked(each, axis)
    return chosen


def _inherited(layer: Image, axes: str, channel_axis: int | None) -> dict[str, Any]:
    metadata = {**layer.metadata, "axes": axes}
    if channel_axis is not None:
        metadata["axes"] = "".join(without(axes, channel_axis))
        metadata[channels.ACROSS] = axes[channel_axis]
    for key in _OF_ONE_LAYER:
        metadata.pop(key, None)
    if layer.source.path:
        metadata["source_path"] = layer.source.path
    return metadata


def geometry_of(layer: Image) -> dict[str, Any]:
    state = layer.as_layer_data_tuple()[1]
    return {key: state[key] for key in _GEOMETRY}


def levels_of(layer: Image) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def remove_layers(viewer: Any, layers: Iterable[Image]) -> None:
    """Those that are still there. In one batch, since napari collects all garbage after each."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def is_result(layer: Image) -> bool:
    return layer.metadata.get("provenance") is not None or MAP in layer.metadata


def bare(wrapped: Any) -> Any:
    """napari hands plugins proxies of its viewer and layers, which fail tests of identity."""
    return getattr(wrapped, "__wrapped__", wrapped)


def check_usable(layer: Any) -> None:
    if not isinstance(layer, Image):
        raise GCBDError("There is no image layer to work on. Open an image, and choose it.")
    check_values(layer.name, layer.metadata | {WRONG_FITS: holds_wrong_fits(layer)})


def check_values(name: str, metadata: dict[str, Any]) -> None:
    """Refuse a layer that should be neither denoised nor saved."""
    if metadata.get(UNFINISHED):
        raise GCBDError(
            f"Layer {name!r} is a trial or an unfinished result. Denoise the whole image, and use "
            "that."
        )
    if metadata.get(WRONG_FITS):
        raise GCBDError(
            f"Layer {name!r} comes from napari's built-in reader, which changes the values in "
            "FITS files. Open the file again with the GCBD reader."
        )


def holds_wrong_fits(layer: Any) -> bool:
    if layer.metadata.get(WRONG_FITS) or read_by_builtin_fits_reader(layer):
        return True
    folder = Path(layer.source.path or "")
    if layer.source.reader_plugin != "napari" or not folder.is_dir():
        return False
    return any(file.suffix.lower() in MISREAD_SUFFIXES for file in folder.iterdir())


def mark_wrong_fits(layers: Any) -> None:
    """Merging or converting layers forgets their reader, but keeps their metadata."""
    for layer in layers:
        if holds_wrong_fits(layer):
            layer.metadata[WRONG_FITS] = True


def better_reopened(layer: Image) -> bool:
    """Whether the built-in reader lost something of this layer's file that ours would keep."""
    path = Path(layer.source.path or "")
    if layer.source.reader_plugin != "napari" or not path.is_file():
        return False
    return holds_wrong_fits(layer) or tiff_header(layer).calibrated


def record_verdict(result: Image, blended: bool) -> None:
    """Where a saved file will have it. The verdict is on the whole result, and not on a blend."""
    provenance, verdict = result.metadata["provenance"], result.metadata.get(VERDICT, "")
    if verdict and blended and provenance.strength != 1:
        verdict = f"At full strength: {verdict}"
    result.metadata["provenance"] = provenance.judged(verdict)
