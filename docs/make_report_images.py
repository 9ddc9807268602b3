"""Regenerate the walk-throughs' pictures in docs/images from the sample data.

xvfb-run -a -s "-screen 0 1400x900x24" python docs/make_report_images.py [PRESET]
"""

import sys

import napari
from make_screenshots import open_sample, pause, press, shoot
from napari.settings import get_settings

from napari_gcbd import presets


def finish(panel) -> None:
    while panel.busy:
        pause(200)
    if panel.job.state != "done":
        sys.exit(panel.problem.text())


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
    panel = check(viewer, "Is the noise model right?", fwhm=4, offset=100)
    for kind in ("residual", "standard_error"):
        panel.map_buttons[kind].click()
        finish(panel)
    shoot_grid(viewer, panel, "microscopy.png")


def astronomy() -> None:
    viewer = open_sample("star_field")
    shoot_grid(viewer, check(viewer, "What happens to my objects?", fwhm=3.5), "astronomy.png")


if __name__ == "__main__":
    if sys.argv[1:]:  # another preset in place of the default, for a fast look at the layout
        presets.PRESETS["standard"] = presets.PRESETS[sys.argv[1]]
    get_settings(None)  # the defaults, and the user's own are left alone
    microscopy()
    astronomy()
