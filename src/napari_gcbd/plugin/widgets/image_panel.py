"""A dock that works on an image: its layers, its axes, and what else is known of its pixels."""

from typing import Any, cast

from napari.layers import Image, Labels
from qtpy.QtWidgets import QWidget

from napari_gcbd.arrays.notes import MANY_CHANNELS
from napari_gcbd.plugin import channels, reader, sources
from napari_gcbd.plugin.channels import Layers
from napari_gcbd.plugin.sources import IGNORED, Source
from napari_gcbd.plugin.widgets.choices import ROWS
from napari_gcbd.plugin.widgets.layer_pickers import AxesField, LayerPicker, on_layers_changed
from napari_gcbd.plugin.widgets.panel import Panel
from napari_gcbd.plugin.widgets.parts import Choice, Text
from napari_gcbd.plugin.widgets.pickers import relay

_NAMES = {"T": "frames", "Z": "slices", "C": "channels", "S": "colours", "Q": "planes"}


class ImagePanel(Panel):
    """Call `add_image_fields` where they belong in the form."""

    def add_image_fields(self, label: str = "Image") -> None:
        self.image, self.axes, self.hint = LayerPicker(self.viewer), AxesField(self.viewer), Text()
        self.reopen_button = self.job_button(
            "Reopen with the GCBD reader",
            lambda: reader.reopen(self.viewer, self.image.layer),
            lambda _: "Reopened.",
        )
        self.form.addRow(label, self.image)
        self.form.addRow("Axes", self.axes)
        self.form.addRow(self.hint)
        self.form.addRow(self.reopen_button)
        self.neighbours = self.add_choice("neighbours")
        self.variance, self.bad_pixels = self.add_choice("variance"), self.add_choice("bad")
        del self.choices["variance"], self.choices["bad"]  # they go with the image
        self.image.picked.connect(self._show_new_image)
        relay.axes_changed.connect(self._show_image)
        on_layers_changed(self.viewer, self._offer_maps)
        self._show_new_image()

    def sources(self) -> list[Source]:
        """The chosen images. Of several, each has its own axes, variance and bad pixels."""
        if len(images := channels.as_chosen(self.image.layers)) > 1:
            return [Source.of(layers) for layers in images]
        return [self.source()]

    def source(self) -> Source:
        maps = self.variance.value, self.bad_pixels.value
        return Source.of(self.image.layers, self.axes.text(), *maps)

    def _show_new_image(self) -> None:
        self._show_image()
        self.variance.value = self.bad_pixels.value = None  # these were the last image's

    def _show_image(self) -> None:
        images = channels.as_chosen(self.image.layers)
        layers = self.axes.layers = images[0] if len(images) == 1 else ()
        self.axes.refresh()
        if layers:
            self.hint.say(_hint(layers))
        elif images:
            self.hint.say(f"{len(images)} images. Choose one alone to see or correct its axes.")
        else:
            self.hint.say("Try File > Open Sample > GCBD.")
        self.reopen_button.setVisible(bool(layers) and sources.better_reopened(layers[0]))
        self._offer_in(self.neighbours, _neighbour_choices(images))
        self._offer_maps()

    def _offer_maps(self) -> None:
        layers = self.axes.layers
        others = [other for other in reversed(self.viewer.layers) if _may_describe(other, layers)]
        for picker, key, in_file, kinds in (
            (self.variance, "variance", "The file's error plane", Image),
            (self.bad_pixels, "bad", "Those that the file flags", Image | Labels),
        ):
            has_one = bool(layers) and layers[0].metadata.get(key) is not None
            titles: dict[Any, str] = {None: in_file, IGNORED: "None"} if has_one else {None: "None"}
            titles |= {other: other.name for other in others if isinstance(other, kinds)}
            self._offer_in(picker, titles)

    def _offer_in(self, picker: Choice, titles: dict[Any, str]) -> None:
        """A row is hidden while there is nothing to choose."""
        picker.offer(titles)
        for widget in (picker, self.form.labelForField(picker)):
            cast(QWidget, widget).setVisible(len(titles) > 1)


def _may_describe(other: Any, layers: Layers) -> bool:
    """Whether a layer could be the variance or the mask of an image."""
    if not layers or other in layers or not isinstance(other, Image | Labels):
        return False
    if sources.is_result(other) or {sources.UNFINISHED, channels.CHANNEL} & set(other.metadata):
        return False
    return set(other.data.shape) <= {1, *layers[0].data.shape}


def _neighbour_choices(images: list[Layers]) -> dict[str, str]:
    stacks = [
        {letter for letter, length in zip(axes, shape, strict=True) if length > 1} & set("TZQ")
        for axes, shape, _ in map(channels.layout, images)
    ]
    values = {"auto", "off", *set.intersection(*stacks)} if any(stacks) else {"auto"}
    return {value: title for value, title in ROWS["neighbours"].titles.items() if value in values}


def _hint(layers: Layers) -> str:
    first = layers[0]
    if sources.holds_wrong_fits(first):
        return "napari's built-in reader has changed this FITS file's values. Open it again."
    axes, lengths, guessed = channels.layout(layers)
    counts = {
        axis: f"{length} {_NAMES[letter]}"
        for axis, (letter, length) in enumerate(zip(axes, lengths, strict=True))
        if letter in _NAMES and length > 1
    }
    if (axis := channels.channel_axis(layers)) in counts and all(
        names := [channels.channel_name(layer) for layer in layers]
    ):
        # The verdict and the notes call channels by these numbers.
        counts[axis] += f" ({', '.join(f'{i}: {name}' for i, name in enumerate(names))})"
    plane = "×".join(str(lengths[axes.index(letter)]) for letter in "YX")
    hint = ", ".join([*counts.values(), f"{plane} pixels."])
    if guessed:
        hint += " If a Q is channels, type C in its place: each has noise of its own."
    if "C" in axes and lengths[axes.index("C")] >= MANY_CHANNELS:
        hint += " If those channels are frames or slices, type T or Z in place of C."
    if first.rgb and reader.SHOWN_ORDER in first.metadata:
        hint += " If those colours are frames, type T in place of S."
    if sources.better_reopened(first):
        hint += " napari's built-in reader has left out any pixel size and channel names."
    return hint
