"""How soon napari shows a preview, and how long it ever fails to answer, from a cold start."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data import FOLDER

IMAGE = FOLDER / "pairs" / "fmd" / "noisy" / "Confocal_MICE_4.png"
_HELP = """
import runpy, sys
sys.argv = ["gcbd", "--help"]
try:
    runpy.run_module("napari_gcbd", run_name="__main__")
except SystemExit as exit:
    assert not exit.code
print("torch" in sys.modules)
"""


def measure() -> dict:
    """Open the Denoise dock in a new napari, press its button at once, and wait for the result.

    The preview counts once it has been drawn. Stalls count from the dock's opening to the end.
    """
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "figures.json")
        command = [sys.executable, __file__, str(figures)]
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            command = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", *command]
        subprocess.run(command, check=True, env=os.environ | {"NAPARI_CONFIG": ""})
        found = json.loads(figures.read_text())
    printed = subprocess.check_output([sys.executable, "-c", _HELP], encoding="utf-8")
    return found | {"torch_at_help": printed.split()[-1] == "True"}


class Heartbeat:
    """A timer that notes how late it is, while the real event loop runs."""

    def __init__(self) -> None:
        from qtpy.QtCore import Qt, QTimer

        self.gaps: list[float] = []
        self._last, self._timer = time.perf_counter(), QTimer()
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start(10)

    def _beat(self) -> None:
        before, self._last = self._last, time.perf_counter()
        self.gaps.append(self._last - before)

    def wait(self, seconds: float, until=lambda: False) -> None:
        from qtpy.QtCore import QEventLoop

        loop, end = QEventLoop(), time.perf_counter() + seconds
        link = self._timer.timeout.connect(
            lambda: loop.quit() if until() or time.perf_counter() > end else None
        )
        loop.exec()
        self._timer.timeout.disconnect(link)

    def longest_stall(self) -> float:
        """Since it was last asked."""
        gaps, self.gaps = self.gaps, []
        return max(gaps)


def in_napari() -> dict:
    import imageio.v3 as iio
    import napari

    viewer = napari.Viewer()
    viewer.add_image(iio.imread(IMAGE))
    heart = Heartbeat()
    heart.wait(2)
    found = {"torch_at_napari_start": "torch" in sys.modules}
    heart.longest_stall()

    _, panel = viewer.window.add_plugin_dock_widget("napari-gcbd", "Denoise")
    heart.wait(0.1)
    opening = heart.longest_stall()

    def note_preview(_: object) -> None:
        if viewer.layers[-1].name.startswith("preview") and viewer.layers[-1].visible:
            found.setdefault("preview_seconds", time.perf_counter() - pressed)

    viewer.window._qt_viewer.canvas.events.draw.connect(note_preview, position="last")
    pressed = time.perf_counter()
    panel.run_button.click()
    heart.wait(600, until=lambda: not panel.busy)
    heart.wait(0.5)
    if panel.job.state != "done" or "preview_seconds" not in found:
        sys.exit(f"The run gave no preview, or no result. {panel.problem.text()}")
    running = heart.longest_stall()
    viewer.add_image(viewer.layers[-1].data.copy())
    heart.wait(0.5)
    stalls = {
        "opening_stall_seconds": opening,
        "running_stall_seconds": running,
        "napari_add_image_seconds": heart.longest_stall(),  # its own, to compare with
    }
    viewer.close()
    return found | stalls | {"longest_stall_seconds": max(opening, running)}


if __name__ == "__main__":
    if sys.argv[1:]:
        Path(sys.argv[1]).write_text(json.dumps(in_napari()))
    else:
        print(json.dumps(measure(), indent=2))
