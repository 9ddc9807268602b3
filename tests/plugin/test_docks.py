"""The docks without a window: choices, errors, Cancel, and the console."""

import gc
import inspect
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

import napari_gcbd as gcbd
from napari_gcbd.plugin import stages
from napari_gcbd.plugin.jobs import Job
from napari_gcbd.plugin.status import TORCH_FIRST, Status, sentence
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise
from napari_gcbd.plugin.widgets.training import ExtractBlocks, TrainDenoiser, TrainNoiseModel
from napari_gcbd.progress import Monitor


def test_one_button_gives_a_layer_and_a_model(viewer, noisy, press, train_briefly, monkeypatch):
    train_briefly(monkeypatch)
    panel = Denoise(viewer)
    source = viewer.add_image(noisy(2, 48, 48), name="<b>cells</b>")
    result = press(panel)
    assert result.data.std() < source.data.std() / 2
    assert result.data.mean() == pytest.approx(source.data.mean(), abs=0.1)
    assert result.metadata["provenance"].model == gcbd.results["<b>cells</b> denoiser"].fingerprint
    assert "<b>cells</b> denoised" in panel.headline.text()
    assert panel.headline.textFormat() == Qt.TextFormat.PlainText
    assert panel.image.layer is source


def test_deleting_a_result_frees_its_memory(viewer, noisy, gate, until):
    viewer.add_image(noisy(2, 32, 32))
    panel = Denoise(viewer)
    panel.run_button.click()
    until(lambda: gate.regions)
    gate.allow(1)  # the preview's tile
    until(lambda: len(gate.regions) > 1)
    gate.allow(1000)
    while Job.alive:  # Qt's loop gets no turn after the job's last, as on a busy machine
        panel.job._collect()
        time.sleep(0.01)
    pixels = weakref.ref(panel.job.result.data)
    viewer.layers.selection.active = viewer.layers[0]  # napari remembers the last one selected
    viewer.layers.pop()
    gc.collect()
    assert pixels() is None


@pytest.mark.parametrize(
    ("dock", "words"),
    [
        (Denoise, "Open an image"),
        (ExtractBlocks, "Open an image"),
        (TrainNoiseModel, "Run step 1"),
        (TrainDenoiser, "Run step 2"),
        (Apply, "Run step 3"),
    ],
)
def test_missing_input_names_the_way_out(viewer, noisy, dock, words):
    if "step" in words:
        viewer.add_image(noisy(8, 8))
    panel = dock(viewer)
    panel.run_button.click()
    assert words in panel.problem.text()
    assert panel.job is None


@pytest.mark.parametrize(
    ("data", "words"), [(np.zeros((64, 64)), "No noise was found"), (np.eye(8), "too small")]
)
def test_bad_image_is_a_sentence(viewer, until, data, words):
    viewer.add_image(data)
    panel = Denoise(viewer)
    panel.run_button.click()
    until(lambda: not panel.busy)
    assert words in panel.problem.text()
    assert panel.run_button.isEnabled()
    assert len(viewer.layers) == 1


def test_axes_are_shown_and_can_be_corrected(viewer, noisy, qtbot, press):
    viewer.add_image(noisy(2, 48, 48))
    panel, other = Denoise(viewer), ExtractBlocks(viewer)
    assert panel.axes.text() == "QYX"
    panel.axes.clear()
    qtbot.keyClicks(panel.axes, "cy")
    panel.run_button.click()
    assert "name 2 axes of 3" in panel.problem.text()
    qtbot.keyClicks(panel.axes, "x")
    assert other.images.ticked[1] == ["CYX"]
    assert "2 channels" in panel.hint.text()
    press(panel)
    assert gcbd.results["Image denoiser"].channels == 2


@pytest.mark.parametrize("stage", ["blocks", "noise", "denoiser", "apply"])
@pytest.mark.parametrize("how", ["Cancel", "closing the dock"])
def test_cancel_leaves_nothing_and_the_next_run_works(
    viewer, noisy, until, press, monkeypatch, train_briefly, stage, how
):
    reached, steps_after, advance = threading.Event(), [], Monitor.advance

    def held(monitor, *args, **kwargs):
        if monitor.stage == stage:
            reached.set()
            while not monitor.stop():
                threading.Event().wait(0.01)
        advance(monitor, *args, **kwargs)
        steps_after.extend([monitor.stage] * reached.is_set())

    source = viewer.add_image(noisy(2, 32, 32))
    dock, panel = QWidget(), Denoise(viewer)
    panel.setParent(dock)
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "advance", held)
        if stage in ("noise", "denoiser"):
            train_briefly(patch)
        panel.run_button.click()
        until(lambda: reached.is_set() and len(viewer.layers) == 2)
        panel.cancel_button.click() if how == "Cancel" else panel.setParent(None)
        assert (panel.headline.text(), list(viewer.layers)) == ("Cancelled.", [source])
        until(lambda: not Job.alive)
    assert not steps_after
    assert list(viewer.layers) == [source]
    assert bool(gcbd.results) == (stage == "apply")  # a finished model is kept
    if how == "Cancel":
        assert press(panel).data.shape == (2, 32, 32)


def test_runtime_error_in_the_worker_is_reported(viewer, noisy, until, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("DefaultCPUAllocator: can't allocate memory")

    monkeypatch.setattr("napari_gcbd.pipeline.train", fail)
    job = stages.denoise(viewer, viewer.add_image(noisy(32, 32)))
    until(lambda: job.state == "failed")
    assert "ran out of memory" in job.error


def test_windows_dll_failure_names_the_way_out():
    error = OSError("A dynamic link library (DLL) initialization routine failed")
    error.winerror = 1114
    assert TORCH_FIRST in sentence(error)


def test_time_left_ignores_setting_up():
    status = Status()
    for done, now in ((1, 50), (2, 52), (3, 54)):
        status.take(gcbd.Update("noise", done, 13), now)
    assert str(status) == "Learning the noise: about 20 seconds left."


def test_no_time_is_estimated_for_steps_that_may_be_skipped():
    status, said = Status(), []
    for done, sure, now in ((1, 20, 0), (2, 20, 1), (20, 20, 19), (299, 20, 19), (300, 20, 19)):
        status.take(gcbd.Update("noise", done, 600, sure=sure), now)
        said.append(status.time_left)
    assert said == ["", "at least 18 seconds left", "", "", ""]


def test_models_are_saved_and_loaded(viewer, model, done, until, tmp_path, monkeypatch):
    path = tmp_path / "scope.gcbd"
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *_: (path, False))
    monkeypatch.setattr(dialogs, "ask_to_open", lambda *_: path)
    monkeypatch.setattr(dialogs, "ask_for_notes", lambda *_: "<i>60×</i>")
    training, applying = TrainDenoiser(viewer), Apply(viewer)
    gcbd.results["mine"] = model
    training.save_button.click()
    done(training.job)
    applying.load_button.click()
    done(applying.job)
    assert applying.model.currentText() == "scope"
    assert gcbd.results["scope"].fingerprint == model.fingerprint
    assert applying.model_notes.text() == "Notes: <i>60×</i>"
    path.write_text("broken")
    applying.load_button.click()
    until(lambda: "not a GCBD model" in applying.problem.text())


def test_console_runs_each_stage_in_the_background(viewer, noisy, done):
    def run(*args, **options):
        return done(gcbd.in_background(*args, viewer=viewer, **options))

    layer, clean = viewer.add_image(noisy(48, 48), name="a"), viewer.add_image(np.tri(80))
    blocks = run(gcbd.extract_blocks, layer)
    noise = run(gcbd.train_noise_model, gcbd.results[blocks], kind="gmm")
    model = gcbd.results[run("train_denoiser", noise, clean=[clean], seed=3)]
    result = run(model.apply, layer)
    assert (gcbd.results[noise].kind, model.seed) == ("gmm", 3)
    assert result is viewer.layers["a denoised"]
    np.testing.assert_allclose(result.data, model.apply(layer), atol=1e-3)
    with pytest.raises(gcbd.GCBDError, match="not a stage"):
        run(print, layer)


def test_console_takes_every_argument_of_its_functions(viewer, noisy, model, done, until):
    layer, heard = viewer.add_image(noisy(48, 48)), []
    blocks = gcbd.extract_blocks(layer, preset=gcbd.Recipe(gan_steps=1, tuning_steps=1))
    given = {
        **{"image": layer, "images": [layer], "axes": "YX", "variance": np.ones((48, 48))},
        **{"model": model, "blocks": blocks, "noise": gcbd.train_noise_model(blocks)},
        **{"out": np.zeros((48, 48), np.float32), "tile": 32, "strength": 0.5},
        **{"preset": blocks.settings, "progress": heard.append, "stop": lambda: False},
    }
    functions = gcbd.denoise, gcbd.fit, gcbd.extract_blocks, gcbd.train_noise_model
    for function in (*functions, gcbd.train_denoiser, gcbd.report, model.apply):
        heard.clear()
        parameters = inspect.signature(function).parameters.items()
        options = {name: given.get(name, p.default) for name, p in parameters}
        result = done(gcbd.in_background(function, viewer=viewer, **options))
        assert heard and all(isinstance(update, gcbd.Update) for update in heard)
    assert result.data is given["out"] and result.metadata["provenance"].strength == 0.5
    np.testing.assert_allclose(result.data, model.apply(**options | {"out": None}), atol=1e-3)

    other = viewer.add_image(noisy(40, 48))
    both = done(gcbd.in_background(model.apply, [layer, other], viewer=viewer))
    assert [layer.data.shape for layer in both] == [(48, 48), (40, 48)]
    job = gcbd.in_background(gcbd.denoise, layer, stop=lambda: True, viewer=viewer)
    until(lambda: job.state == "cancelled")


def modules_after(code):
    code += "\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_core_imports_neither_napari_nor_qt():
    loaded = modules_after("from napari_gcbd import *; in_background, results")
    assert not loaded & {"napari", "qtpy", "PyQt6", "magicgui"}


def test_opening_files_and_docks_imports_no_torch(tmp_path):
    loaded = modules_after(f"""
from qtpy.QtWidgets import QApplication
from napari.components import ViewerModel
import npe2
app, viewer = QApplication([]), ViewerModel()
npe2.PluginManager.instance().discover()
for name in ("a.fits", "a.ome.tif", "a.zarr"):
    path = {str(tmp_path)!r} + "/" + name
    viewer.open_sample("napari-gcbd", "star_field")[0].save(path, plugin="napari-gcbd")
    viewer.open(path, plugin="napari-gcbd")
docks = npe2.PluginManager.instance().get_manifest("napari-gcbd").contributions.widgets
docks = [dock.get_callable()(viewer) for dock in docks]
""")
    assert "napari_gcbd.plugin.widgets.training" in loaded
    assert "torch" not in loaded


def test_help_in_the_shell_imports_no_torch():
    loaded = modules_after(
        "from napari_gcbd.shell.cli import app; app(['--help'], standalone_mode=False)"
    )
    assert "Usage:" in loaded
    assert "torch" not in loaded


def test_napari_starts_without_torch(window):
    loaded = modules_after("""
import napari, npe2
napari.Viewer().close()
assert "napari-gcbd" in npe2.PluginManager.instance()
""")
    assert "torch" not in loaded
