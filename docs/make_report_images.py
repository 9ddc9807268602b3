"""Regenerate the walk-throughs' pictures in docs/images from the sample data.

xvfb-run -a -s "-screen 0 1400x900x24" python docs/make_report_images.py [PRESET]
"""

import napari
from make_screenshots import finish, open_sample, pause, press, set_up, shoot

from napari_gcbd.checks.report.channel import ADDED_SPOTS
from napari_gcbd.checks.verdict import REMOVED


def check(viewer: napari.Viewer, question: str, fwhm: float, offset: float = 0):
    viewer.window.resize(1400, 900)
    viewer.window.remove_dock_widget(press(viewer, "Denoise"))
    _, panel = viewer.window.add_plugin_dock_widget("napari-gcbd", "Check the result")
    panel.fwhm.value, panel.offset.value = fwhm, offset
    panel.run_button.click()
    finish(panel)
    panel.chosen.setCurrentIndex(list(panel.report.checks).index(question))
    return panel


def shoot_grid(viewer: napari.Viewer, panel, name: str) -> None:
    """With the dock scrolled down to the verdict."""
    viewer.canvas.grid.enabled = True
    pause(300)
    panel.verticalScrollBar().setValue(panel.verdict.parentWidget().y())
    shoot(viewer, name)
    viewer.close()


def microscopy() -> None:
    viewer = open_sample("microscopy_stack")
    panel = check(viewer, REMOVED, fwhm=4, offset=100)
    for kind in ("residual", "standard_error"):
        panel.map_buttons[kind].click()
        finish(panel)
    shoot_grid(viewer, panel, "microscopy.png")


def astronomy() -> None:
    viewer = open_sample("star_field")
    shoot_grid(viewer, check(viewer, ADDED_SPOTS, fwhm=3.5), "astronomy.png")


if __name__ == "__main__":
    set_up()
    microscopy()
    astronomy()
