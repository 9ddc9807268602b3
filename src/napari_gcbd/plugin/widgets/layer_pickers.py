"""Choosing images among the layers, and correcting their axes."""

from contextlib import suppress
from typing import Any, cast

from napari.layers import Image
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem

from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import channels, sources
from napari_gcbd.plugin.channels import Layers
from napari_gcbd.plugin.retyping import set_axes
from napari_gcbd.plugin.widgets.parts import Choice
from napari_gcbd.plugin.widgets.pickers import relay

AXES_HELP = "One letter for each axis: T time, Z depth, C channel, Y, X, S colour, Q any other."


def image_layers(viewer: Any) -> list[Image]:
    """Bottom first."""
    sources.mark_wrong_fits(viewer.layers)
    images = [layer for layer in viewer.layers if isinstance(layer, Image)]
    return [layer for layer in images if not layer.metadata.get(sources.UNFINISHED)]


def on_layers_changed(viewer: Any, method: Any) -> None:
    for name in ("inserted", "removed", "reordered", "renamed"):
        getattr(viewer.layers.events, name).connect(method)


def _images(viewer: Any) -> list[Layers]:
    """Top first, as in napari's list."""
    return channels.as_opened(image_layers(viewer))[::-1]


def _likeliest(viewer: Any, images: list[Layers]) -> Layers:
    active = viewer.layers.selection.active
    return min(images, key=lambda i: (sources.is_result(i[0]), active not in i), default=())


def _title(layers: Layers) -> str:
    if len(layers) == 1:
        return layers[0].name
    if len(channels.as_opened(layers)) > 1:
        return f"{len(layers)} selected layers"
    return f"{len(layers)} channels of {channels.image_name(layers)}"


def _follow_displayed_axes(viewer: Any) -> None:
    """Unnamed axes are read from the pair on screen."""
    viewer.dims.events.order.connect(_axes_changed, position="last")


def _axes_changed() -> None:
    relay.axes_changed.emit()


class AxesField(QLineEdit):
    """An image's axes. A correction stays with its layers, for every dock and for the console."""

    def __init__(self, viewer: Any, layers: Layers = ()) -> None:
        super().__init__()
        self.viewer, self.layers = viewer, layers
        self.setToolTip(AXES_HELP)
        self.textEdited.connect(self._store)
        relay.axes_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        axes = channels.layout(self.layers)[0] if self.layers else ""
        self.setEnabled(bool(self.layers))
        if axes != self.text().upper():
            self.setText(axes)

    def _store(self, text: str) -> None:
        with suppress(GCBDError):  # half typed; if it is left so, the run says what is wrong
            if self.layers:
                set_axes(self.viewer, self.layers, text)
                relay.axes_changed.emit()


class LayerPicker(Choice):
    """The layers to work on. It follows the selection in napari's list, except onto results.

    Selecting one channel chooses its whole image, since that is also how its contrast is set.
    """

    picked = Signal()

    def __init__(self, viewer: Any) -> None:
        tooltip = "For several at once, select them in the layer list."
        super().__init__("Open an image first", tooltip)
        self.viewer = viewer
        self.layers: Layers = ()
        on_layers_changed(viewer, self.refresh)
        _follow_displayed_axes(viewer)
        viewer.layers.selection.events.changed.connect(self._follow)
        self.activated.connect(self._on_activated)
        self._follow()

    @property
    def layer(self) -> Image | None:
        return self.layers[0] if self.layers else None

    def refresh(self) -> None:
        present = image_layers(self.viewer)
        kept = tuple(layer for layer in self.layers if layer in present)
        self.pick(kept or _likeliest(self.viewer, _images(self.viewer)))

    def pick(self, chosen: Image | Layers) -> None:
        chosen = chosen if isinstance(chosen, tuple) else (chosen,)
        entries: list[Layers] = []
        for image in _images(self.viewer):
            entries += dict.fromkeys([image, *((layer,) for layer in image)])
        if chosen and chosen not in entries:
            entries.insert(0, chosen)
        self.offer({entry: _title(entry) for entry in entries})
        self.value = chosen
        if chosen != self.layers:
            self.layers = chosen
            self.picked.emit()

    def _on_activated(self, index: int) -> None:
        self.pick(self.offered[index][0])

    def _follow(self) -> None:
        self.refresh()
        selection = self.viewer.layers.selection
        noisy = [layer for layer in image_layers(self.viewer) if not sources.is_result(layer)]
        selected = [layer for layer in noisy if layer in selection]
        if len(selected) > 1:
            self.pick(tuple(layer for image in channels.as_chosen(selected) for layer in image))
        elif selected and not (selected[0] in self.layers and self._is_one_image):
            self.pick(next(image for image in _images(self.viewer) if selected[0] in image))

    @property
    def _is_one_image(self) -> bool:
        return len(channels.as_chosen(self.layers)) == 1


class LayerList(QTreeWidget):
    """Images to tick, each with its axes."""

    def __init__(self, viewer: Any, tick_one: bool) -> None:
        super().__init__()
        self.viewer, self._tick_one = viewer, tick_one
        self._rows: dict[Layers, QTreeWidgetItem] = {}
        self.setHeaderHidden(True)
        self.setColumnCount(2)
        self.setRootIsDecorated(False)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = cast(QHeaderView, self.header())
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, 70)
        on_layers_changed(viewer, self.refresh)
        _follow_displayed_axes(viewer)
        self.refresh()

    @property
    def ticked(self) -> tuple[list[Layers], list[str]]:
        """The images, and their axes as typed."""
        rows = {
            k: row for k, row in self._rows.items() if row.checkState(0) == Qt.CheckState.Checked
        }
        return list(rows), [
            cast(AxesField, self.itemWidget(row, 1)).text() for row in rows.values()
        ]

    def tick(self, layer: Image, on: bool = True) -> None:
        row = next(row for image, row in self._rows.items() if layer in image)
        row.setCheckState(0, Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)

    def refresh(self) -> None:
        images = _images(self.viewer)
        for gone in [image for image in self._rows if image not in images]:
            self.takeTopLevelItem(self.indexOfTopLevelItem(self._rows.pop(gone)))
        for image in images:
            if image not in self._rows:
                self._rows[image] = QTreeWidgetItem(self)
                self.setItemWidget(self._rows[image], 1, AxesField(self.viewer, image))
                self.tick(image[0], False)
            self._rows[image].setText(0, _title(image))
        if self._tick_one and images and not self.ticked[0]:
            self.tick(_likeliest(self.viewer, images)[0])
        self.setFixedHeight(min(max(len(images), 1), 5) * max(self.sizeHintForRow(0), 24) + 8)
