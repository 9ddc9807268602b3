import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import napari_gcbd as gcbd
from napari_gcbd import presets

os.environ["NAPARI_CONFIG"] = ""  # neither read nor change the user's settings

# Qt aborts the process where it cannot reach a display, so another process tries first.
PROBE = """
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QApplication
app = QApplication([])
raise SystemExit(app.platformName() in ("offscreen", "minimal") or not QOpenGLContext().create())
"""


def windows_work():
    return subprocess.run([sys.executable, "-c", PROBE], capture_output=True).returncode == 0


def start_xvfb():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-terminate", "60"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    os.environ["DISPLAY"] = ":" + server.stdout.readline().strip()
    server.stdout.close()
    return server


@pytest.fixture(scope="session")
def has_display():
    """Whether real windows can open. Where they cannot, the other tests run off screen."""
    if windows_work():
        return True
    if shutil.which("Xvfb") and "QT_QPA_PLATFORM" not in os.environ:
        # Qt exits if its server goes first, so the server ends by itself once left alone.
        start_xvfb.server = start_xvfb()
        if windows_work():
            return True
        start_xvfb.server.terminate()
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return False


@pytest.fixture(scope="session")
def qapp_args(has_display):
    return ["napari-gcbd tests"]


@pytest.fixture(autouse=True)
def short_and_separate(qapp, monkeypatch, tmp_path):
    """No training, and nothing left over for the next test."""
    from napari_gcbd.plugin.jobs import Job

    recipe = gcbd.Recipe("standard", sample_pixels=2**16, gan_steps=0, tuning_steps=0)
    monkeypatch.setitem(presets.PRESETS, "standard", recipe)
    monkeypatch.setenv("GCBD_SCRATCH", str(tmp_path / "scratch"))
    yield
    for job in list(Job.alive):
        job.cancel()
    deadline = time.monotonic() + 120
    while Job.alive and time.monotonic() < deadline:
        qapp.processEvents()
        time.sleep(0.01)
    assert not Job.alive
    gcbd.results.clear()


@pytest.fixture
def train_briefly(short_and_separate):
    """Makes the standard preset take two steps in each stage, until a patch is undone."""
    steps = {"gan_steps": 2, "tuning_steps": 2}
    recipe = replace(presets.PRESETS["standard"], **steps, safeguard=False)
    return lambda patch: patch.setitem(presets.PRESETS, "standard", recipe)


@pytest.fixture
def viewer():
    """Layers and sliders without a window."""
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture(scope="module")
def _shared_window(has_display, qapp):
    if not has_display:
        reason = "no display with OpenGL can be had; install Xvfb, or run on a desktop"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1200, 800)
    yield viewer
    viewer.close()


@pytest.fixture
def window(_shared_window):
    """A real napari window, with no layer and no dock of ours."""
    yield (viewer := _shared_window)
    for name, widget in list(viewer.window.dock_widgets.items()):
        if "gcbd" in name.lower():
            viewer.window.remove_dock_widget(widget)
            widget.deleteLater()
    viewer.layers.clear()
    viewer.theme, viewer.dims.ndisplay = "dark", 2


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)


@pytest.fixture
def done(until):
    """Wait for a job, which must succeed, and give its result."""

    def wait(job):
        until(lambda: job.state != "running")
        assert job.state == "done", job.error
        return job.result

    return wait


@pytest.fixture
def press(done):
    """Press a dock's main button, and give the result."""

    def press(panel):
        panel.run_button.click()
        assert panel.busy, panel.problem.text()
        return done(panel.job)

    return press


@pytest.fixture
def opened(window, qapp):
    """Open a dock by its name in the menu."""

    def opened(name):
        panel = window.window.add_plugin_dock_widget("napari-gcbd", name)[1]
        qapp.processEvents()
        return panel

    return opened


@pytest.fixture
def click(qtbot, done):
    """Click a button. If that starts a job in the dock, give its result."""
    from qtpy.QtCore import Qt

    def click(button, panel=None, **where):
        assert button.isVisible() and button.isEnabled()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton, **where)
        if panel is not None:
            assert panel.busy, panel.problem.text()
            return done(panel.job)

    return click


@pytest.fixture
def choose(click, qtbot):
    """Open a list, and go to an entry with the keys."""
    from qtpy.QtCore import Qt

    def choose(box, title):
        click(box)
        for key in (Qt.Key.Key_Home, *[Qt.Key.Key_Down] * box.findText(title), Qt.Key.Key_Return):
            qtbot.keyClick(box.view(), key)
        assert box.currentText() == title

    return choose


@pytest.fixture
def shoot(window, qtbot, tmp_path):
    """Give the canvas's picture. With GCBD_SCREENSHOTS=1, the window's is left in `tmp_path`."""

    def shoot(name):
        qtbot.wait(20)
        if os.environ.get("GCBD_SCREENSHOTS"):
            qtbot.wait(300)
            window.screenshot(str(tmp_path / f"{name}.png"), canvas_only=False, flash=False)
        return window.screenshot(flash=False)[..., :3].astype(float)

    return shoot


@pytest.fixture(scope="session")
def noisy():
    """Noise of σ 5 on a level of 100."""
    return lambda *shape: np.random.default_rng(0).normal(100, 5, shape).astype(np.float32)


@pytest.fixture(scope="session")
def model(noisy):
    recipe = gcbd.Recipe(gan_steps=0, tuning_steps=0)
    return gcbd.fit(noisy(96, 96), preset=recipe, progress=lambda _: None)


@pytest.fixture
def gate(monkeypatch):
    """Lets tiles be computed only as the test allows, and lists them in `regions`."""
    # So that a small stack has tiles.
    monkeypatch.setattr("napari_gcbd.stacks.windows._LONGEST_SLAB", 1)
    import threading
    from types import SimpleNamespace

    from napari_gcbd.model.plan import Plan

    passes, regions, compute = threading.Semaphore(0), [], Plan.compute

    def held(self, region):
        regions.append(region)
        assert passes.acquire(timeout=120)
        return compute(self, region)

    monkeypatch.setattr(Plan, "compute", held)
    yield SimpleNamespace(allow=passes.release, regions=regions)
    passes.release(1000)
