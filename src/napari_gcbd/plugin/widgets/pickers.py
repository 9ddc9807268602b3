"""Choosing layers with their axes, and earlier results by name."""

from contextlib import suppress
from typing import Any, cast

from napari.layers import Image
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import (
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from napari_gcbd.arrays.axes import checked_axes
from napari_gcbd.arrays.layers import layer_axes
from napari_gcbd.errors import GCBDError
from napari_gcbd.plugin import sources
from napari_gcbd.plugin.results import results
from napari_gcbd.plugin.widgets.parts import Choice

AXES_HELP = "One letter for each axis: T time, Z depth, C channel, Y, X, S colour, Q any other."


class _Relay(QObject):
    """Qt drops a connection to a widget that is gone, which a list of listeners would not."""

    results_changed = Signal()
    axes_changed = Signal()


relay = _Relay()
results.listeners.append(lambda: relay.results_changed.emit())


def _images(viewer: Any) -> list[Image]:
    """Top first, as in napari's list."""
    sources.mark_wrong_fits(viewer.layers)
    images = [layer for layer in reversed(viewer.layers) if isinstance(layer, Image)]
    return [layer for layer in images if not layer.metadata.get(sources.UNFINISHED)]


def _is_result(layer: Image) -> bool:
    return layer.metadata.get("provenance") is not None or sources.MAP in layer.metadata


def _likeliest(viewer: Any, images: list[Image]) -> Image | None:
    active = viewer.layers.selection.active
    ranked = sorted(images, key=lambda layer: (_is_result(layer), layer is not active))
    return ranked[0] if ranked else None


def _on_layers_changed(viewer: Any, method: Any) -> None:
    for name in ("inserted", "removed", "reordered", "renamed"):
        getattr(viewer.layers.events, name).connect(method)


def _follow_displayed_axes(viewer: Any) -> None:
    """Unnamed axes are read from the pair on screen. The layers hear of a change first."""
    viewer.dims.events.order.connect(_axes_changed, position="last")


def _axes_changed() -> None:
    relay.axes_changed.emit()


class ResultPicker(Choice):
    """The results of one kind. A new one is chosen as it arrives."""

    def __init__(self, kind: str, placeholder: str) -> None:
        super().__init__(placeholder)
        self.kind = kind
        relay.results_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        old, names = [self.itemText(i) for i in range(self.count())], results.names(self.kind)
        if names != old:
            kept = [name for name in names if name == self.currentText()]
            wanted = [*names, *kept, *(name for name in names if name not in old)]
            self.clear()
            self.addItems(names)
            self.setCurrentIndex(names.index(wanted[-1]) if wanted else -1)


class AxesField(QLineEdit):
    """A layer's axes. A correction stays with the layer, for every dock and for the console."""

    def __init__(self, layer: Image | None = None) -> None:
        super().__init__()
        self.layer = layer
        self.setToolTip(AXES_HELP)
        self.textEdited.connect(self._store)
        relay.axes_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        axes = "" if self.layer is None else layer_axes(self.layer)[0]
        self.setEnabled(self.layer is not None)
        if axes != self.text().upper():
            self.setText(axes)

    def _store(self, text: str) -> None:
        with suppress(GCBDError):  # half typed; if it is left so, the run says what is wrong
            if self.layer is not None:
                self.layer.metadata["axes"] = checked_axes(text, self.layer.data.shape)
                relay.axes_changed.emit()


class NeighboursPicker(Choice):
    """Along which axis planes borrow from each other. Its row is hidden where there is none."""

    def __init__(self, form: QFormLayout, axes: AxesField) -> None:
        super().__init__("")
        self._form, self._axes = form, axes
        self.setToolTip(
            "Automatic measures whether the planes beside each plane help to denoise it."
        )
        form.addRow("Neighbours", self)
        relay.axes_changed.connect(self.refresh)
        self.refresh()

    @property
    def value(self) -> str:
        return str(self.currentData())

    def refresh(self) -> None:
        chosen, layer = self.currentData(), self._axes.layer
        axes = [] if layer is None else zip(layer_axes(layer)[0], layer.data.shape, strict=True)
        letters = dict.fromkeys(letter for letter, length in axes if letter in "TZQ" and length > 1)
        choices = {"auto": "Automatic", "off": "Off"} | {a: f"Along {a}" for a in letters}
        self.clear()
        for value, title in choices.items():
            self.addItem(title, value)
        self.setCurrentIndex(max(self.findData(chosen), 0) if letters else 0)
        for widget in (self, self._form.labelForField(self)):
            cast(QWidget, widget).setVisible(bool(letters))


class LayerPicker(Choice):
    """One image layer. It follows the selection in napari's list, except onto results."""

    picked = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__("Open an image first")
        self.viewer = viewer
        self.layer: Image | None = None
        self._layers: list[Image] = []
        _on_layers_changed(viewer, self.refresh)
        _follow_displayed_axes(viewer)
        viewer.layers.selection.events.active.connect(self._follow)
        self.activated.connect(lambda index: self.pick(self._layers[index]))
        self.refresh()

    def refresh(self) -> None:
        layers = _images(self.viewer)
        names = [layer.name for layer in layers]
        if layers != self._layers or names != [self.itemText(i) for i in range(self.count())]:
            self._layers = layers
            self.clear()
            self.addItems(names)
            self.pick(self.layer if self.layer in layers else _likeliest(self.viewer, layers))

    def pick(self, layer: Image | None) -> None:
        self.setCurrentIndex(-1 if layer is None else self._layers.index(layer))
        if layer is not self.layer:
            self.layer = layer
            self.picked.emit()

    def _follow(self) -> None:
        self.refresh()
        active = self.viewer.layers.selection.active
        if active in self._layers and not _is_result(active):
            self.pick(active)


class VariancePicker(Choice):
    """An image layer that holds the noise's variance, or else what the image's file gave."""

    def __init__(self, viewer: Any, form: QFormLayout) -> None:
        super().__init__("")
        self.viewer = viewer
        self._layers: list[Image | None] = []
        self.setToolTip("A layer with the variance of each pixel's noise, right up to a factor.")
        form.addRow("Variance", self)
        _on_layers_changed(viewer, self.refresh)
        self.refresh()

    @property
    def layer(self) -> Image | None:
        return self._layers[self.currentIndex()] if self._layers else None

    def pick(self, layer: Image | None) -> None:
        self.setCurrentIndex(self._layers.index(layer) if layer in self._layers else 0)

    def refresh(self) -> None:
        chosen, images = self.layer, _images(self.viewer)
        names = ["The file's, if it has one", *(layer.name for layer in images)]
        if images != self._layers[1:] or names != [self.itemText(i) for i in range(self.count())]:
            self._layers = [None, *images]
            self.clear()
            self.addItems(names)
            self.pick(chosen)


class LayerList(QTreeWidget):
    """Image layers to tick, each with its axes."""

    def __init__(self, viewer: Any, tick_one: bool) -> None:
        super().__init__()
        self.viewer, self._tick_one = viewer, tick_one
        self._rows: dict[Image, QTreeWidgetItem] = {}
        self.setHeaderHidden(True)
        self.setColumnCount(2)
        self.setRootIsDecorated(False)
        self.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = cast(QHeaderView, self.header())
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, 70)
        _on_layers_changed(viewer, self.refresh)
        _follow_displayed_axes(viewer)
        self.refresh()

    @property
    def ticked(self) -> tuple[list[Image], list[str]]:
        """The layers, and their axes as typed."""
        rows = {
            k: row for k, row in self._rows.items() if row.checkState(0) == Qt.CheckState.Checked
        }
        return list(rows), [
            cast(AxesField, self.itemWidget(row, 1)).text() for row in rows.values()
        ]

    def tick(self, layer: Image, on: bool = True) -> None:
        self._rows[layer].setCheckState(0, Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)

    def refresh(self) -> None:
        layers = _images(self.viewer)
        for gone in [layer for layer in self._rows if layer not in layers]:
            self.takeTopLevelItem(self.indexOfTopLevelItem(self._rows.pop(gone)))
        for layer in layers:
            if layer not in self._rows:
                self._rows[layer] = QTreeWidgetItem(self)
                self.setItemWidget(self._rows[layer], 1, AxesField(layer))
                self.tick(layer, False)
            self._rows[layer].setText(0, layer.name)
        if self._tick_one and layers and not self.ticked[0]:
            self.tick(_likeliest(self.viewer, layers))
        self.setFixedHeight(min(max(len(layers), 1), 5) * max(self.sizeHintForRow(0), 24) + 8)
