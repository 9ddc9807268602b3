"""Regenerate the screenshots in docs/images from the sample data.

xvfb-run -a -s "-screen 0 1400x900x24" python docs/make_screenshots.py [PRESET]
"""

import sys
from pathlib import Path

import napari
from napari.settings import get_settings
from qtpy.QtCore import QEventLoop, QTimer

from napari_gcbd import presets

IMAGES = Path(__file__).parent / "images"


def pause(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def set_up() -> None:
    if sys.argv[1:]:  # another preset in place of the default, for a fast look at the layout
        presets.PRESETS["standard"] = presets.PRESETS[sys.argv[1]]
    get_settings(None)  # the defaults, and the user's own are left alone


def finish(panel) -> None:
    while panel.busy:
        pause(200)
    if panel.job is None or panel.job.state != "done":
        sys.exit(panel.problem.text())


def press(viewer: napari.Viewer, name: str):
    """Open a dock, press its button, and wait for the result."""
    dock, panel = viewer.window.add_plugin_dock_widget("napari-gcbd", name)
    panel.run_button.click()
    finish(panel)
    return dock


def shoot(viewer: napari.Viewer, name: str) -> None:
    pause(300)
    viewer.reset_view()
    pause(500)
    viewer.screenshot(str(IMAGES / name), canvas_only=False, flash=False)


def open_sample(key: str) -> napari.Viewer:
    viewer = napari.Viewer()
    viewer.window.resize(1400, 680)
    viewer.open_sample("napari-gcbd", key)
    return viewer


def one_button() -> None:
    viewer = open_sample("microscopy_stack")
    _, panel = viewer.window.add_plugin_dock_widget("napari-gcbd", "Denoise")
    panel.run_button.click()
    finish(panel)
    panel.compare.buttons["Side by side"].click()
    shoot(viewer, "napari.png")
    viewer.close()


def facility() -> None:
    viewer = open_sample("two_channels")
    viewer.window.resize(1300, 700)
    _, panel = viewer.window.add_plugin_dock_widget("napari-gcbd", "Denoise")
    viewer.add_shapes([[(2, 48, 64), (2, 48, 175), (2, 239, 175), (2, 239, 64)]], **placed(viewer))
    panel.try_button.click()
    finish(panel)
    viewer.layers.remove("Shapes")
    viewer.layers.selection.active = viewer.layers[0]
    shoot(viewer, "trial.png")
    panel.run_button.click()
    finish(panel)
    panel.compare.slider.setValue(85)
    panel.compare.buttons["Side by side"].click()
    shoot(viewer, "channels.png")
    viewer.close()


def placed(viewer: napari.Viewer) -> dict:
    return {name: getattr(viewer.layers[0], name) for name in ("scale", "units")}


def steps() -> None:
    viewer = open_sample("star_field")
    viewer.window.resize(1200, 800)
    press(viewer, "1. Extract blocks")
    shoot(viewer, "blocks.png")
    viewer.close()


if __name__ == "__main__":
    set_up()
    one_button()
    facility()
    steps()
