"""What a microscopist does with a result, by clicks in a real window."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QPushButton
from scipy import ndimage
from synthetic import blobs, rms

import napari_gcbd as gcbd
from napari_gcbd import presets
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.places import Place
from napari_gcbd.checks.report.report import Report
from napari_gcbd.checks.verdict import Verdict
from napari_gcbd.denoiser import tuning
from napari_gcbd.noise import gan
from napari_gcbd.plugin.status import Status

OURS = "napari-gcbd"


@pytest.fixture
def open_tiff(window, tmp_path):
    """With pixels of 0.5 µm, and frames 2 s apart."""

    def open_tiff(data, axes):
        metadata = {"axes": axes, "unit": "um", "finterval": 2, "spacing": 3}
        path = tmp_path / "cells.tif"
        tifffile.imwrite(path, data, imagej=True, resolution=(2, 2), metadata=metadata)
        return window.open(path, plugin=OURS)

    return open_tiff


def titled(widget, title):
    (found,) = (b for b in widget.findChildren(QPushButton) if b.text() == title and b.isVisible())
    return found


def is_yellow(canvas):
    return (canvas[..., :2].min(-1) > 200) & (canvas[..., 2] < 80)


def panes(canvas):
    """What is lit in each half of the canvas."""
    halves = np.array_split(canvas[..., 0], 2, axis=1)
    return [half[np.ix_((half > 0).mean(1) > 0.5, (half > 0).mean(0) > 0.2)] for half in halves]


def test_a_finding_is_shown_in_its_place_and_run_again_with_its_cure(
    window, open_tiff, opened, click, shoot, noisy, monkeypatch
):
    data = (noisy(3, 2, 64, 96) + blobs((64, 96))).astype(np.uint16)
    box = slice(2, 3), slice(1, 2), slice(8, 24), slice(60, 80)
    words = "A spot {place} was filled as a spike: keep spikes if it is real."
    finding = Finding(Outcome.DOUBTFUL, words, Place(box, "ZCYX", data.shape), {"spikes": "keep"})
    sources, dock = open_tiff(data, "ZCYX"), opened("Denoise")
    window.dims.set_current_step(0, 0)
    with monkeypatch.context() as patch:
        patch.setattr(Verdict, "findings", [finding])
        patch.setattr(Verdict, "outcome", finding.outcome)
        first = click(dock.run_button, dock)
    assert dock.verdict.text() == (
        "Take care. A spot at y 4.0 to 11.5 µm, x 30.0 to 39.5 µm of z 6 µm was filled as a spike: "
        "keep spikes if it is real."
    )
    assert not is_yellow(shoot("1 finding")).any()

    click(titled(dock.verdict, "Show me"))
    assert window.dims.point[0] == 6
    assert window.scene.camera.center[1:] == pytest.approx((7.75, 34.75), abs=0.5)
    rows, columns = np.nonzero(is_yellow(canvas := shoot("2 shown")))
    assert np.ptp(columns) / np.ptp(rows) == pytest.approx(20 / 16, rel=0.03)
    assert (rows.mean(), columns.mean()) == pytest.approx(np.divide(canvas.shape[:2], 2), abs=12)

    again = click(titled(dock.verdict, "Rerun keeping spikes"), dock)
    assert [own[0].metadata["provenance"].spikes for own in (first, again)] == ["remove", "keep"]
    assert dock.spikes.value == "keep" and "filled as a spike" not in dock.verdict.text()
    assert list(window.layers) == [*sources, *first, *again]
    shoot("3 again")
    window.layers.selection.active = first[0]
    assert "filled as a spike" in dock.verdict.text()


def test_a_lower_strength_needs_no_run_and_the_verdict_says_what_it_is_about(
    window, opened, click, shoot, noisy, monkeypatch
):
    finding = Finding(
        Outcome.DOUBTFUL, "Detail is lost: lower the strength.", None, {"strength": 0.5}
    )
    monkeypatch.setattr(Verdict, "findings", [finding])
    monkeypatch.setattr(Verdict, "outcome", finding.outcome)
    source = window.add_image(noisy(48, 48), name="cells")
    result = click((dock := opened("Denoise")).run_button, dock)
    whole = result.data
    click(titled(dock.verdict, "Lower the strength to 50%"))
    assert not dock.busy and dock.verdict.text().startswith("At full strength: Take care.")
    np.testing.assert_allclose(result.data, (whole + source.data) / 2, rtol=1e-6)
    shoot("weaker")


def test_step_4_cures_a_grain_with_a_new_model(window, opened, click, model, noisy, monkeypatch):
    finding = Finding(Outcome.DOUBTFUL, "A grain was removed.", setting={"grain": "specimen"})
    monkeypatch.setattr(Verdict, "findings", [finding])
    window.add_image(noisy(48, 48), name="cells")
    gcbd.results["mine"] = model
    click((dock := opened("4. Apply denoiser")).run_button, dock)
    made = click(titled(dock.verdict, "Rerun keeping the grain"), dock).metadata["provenance"]
    assert (made.grain, made.model) == ("specimen", gcbd.results["cells denoiser"].fingerprint)


def test_a_finding_of_the_report_is_shown_on_a_colour_image(
    window, opened, click, shoot, noisy, monkeypatch
):
    box = slice(8, 24), slice(20, 40), slice(0, 3)
    finding = Finding(Outcome.FAILED, "Detail is lost {place}.", Place(box, "YXS", (48, 48, 3)))
    monkeypatch.setattr(Report, "findings", [finding])
    source = window.add_image(noisy(48, 48, 3).astype(np.uint8), scale=(2, 2), units="nm")
    gcbd.results["colour"] = gcbd.fit(source, progress=lambda _: None)
    click((dock := opened("Check the result")).run_button, dock)
    assert dock.verdict.text().endswith("Detail is lost at y 16 to 46 nm, x 40 to 78 nm.")
    click(titled(dock.verdict, "Show me"))
    assert window.scene.camera.center[1:] == pytest.approx((31, 59), abs=2)
    assert is_yellow(shoot("shown")).any()


def test_the_best_blur_stands_beside_the_result_and_a_trial_beside_its_own_field(
    window, open_tiff, opened, click, shoot, noisy, done
):
    clean = blobs((128, 160))
    (source,) = open_tiff(data := (noisy(128, 160) - 100 + clean).astype(np.float32), "YX")
    source.contrast_limits = 0, 200
    dock = opened("Denoise")
    shapes = window.add_shapes([[(16, 24), (47.5, 63.5)]], units="um")
    click(dock.try_button, dock)
    trial = window.layers[-1]
    click(dock.compare.buttons["Side by side"])
    np.testing.assert_array_equal(window.layers[0].data, data[32:96, 48:128])
    left, right = panes(shoot("1 trial, side by side"))
    assert left.shape == pytest.approx(right.shape, abs=1)
    assert left.shape[1] / left.shape[0] == pytest.approx(80 / 64, rel=0.02)
    both = [pane[:, : left.shape[1] - 1].ravel() for pane in (left, right)]
    assert np.corrcoef(both)[0, 1] > 0.8 and np.diff(left).std() > 2 * np.diff(right).std()
    click(dock.compare.buttons["Result"])
    assert list(window.layers) == [source, shapes, trial]

    result = click(dock.go_on_button, dock)
    click(dock.compare.buttons["Best blur"])
    done(dock.compare.job)
    blurred, shown = (layer for layer in window.layers if layer.visible)
    assert shown is result and blurred.contrast_limits == result.contrast_limits
    assert "best plain Gaussian blur (σ " in dock.compare.caption.text()
    best = min(rms(ndimage.gaussian_filter(data, s) - clean) for s in np.arange(0.5, 4, 0.1))
    assert rms(blurred.data - clean) == pytest.approx(best, rel=0.05)
    shoot("2 best blur")
    click(dock.compare.buttons["Result"])
    assert list(window.layers) == [source, shapes, result]


def test_a_trial_on_a_movie_plays_and_a_drawn_region_is_traced(
    window, open_tiff, opened, click, shoot, noisy, until, qtbot, monkeypatch
):
    monkeypatch.setattr("napari_gcbd.plugin.trial.MOVIE_FRAMES", 6)
    y, x = np.indices((48, 48)) - 23.5
    flash = np.exp(-((np.arange(12) - 6) ** 2) / 4)[:, None, None] * 30 * (np.hypot(y, x) < 8)
    (source,) = open_tiff(data := (noisy(12, 48, 48) + flash).astype(np.float32), "TYX")
    dock = opened("Denoise")
    window.reset_view()
    window.dims.set_current_step(0, 6)
    shoot("0 opened")  # napari learns what is in view as it draws
    click(dock.try_button, dock)
    trial, tools, seen = window.layers[-1], dock.compare.movie, set()
    click(tools.play_button)
    until(lambda: seen.add(window.dims.point[0]) or len(seen) >= 6)
    click(tools.play_button)
    assert seen == {6, 8, 10, 12, 14, 16} and tools.play_button.text() == "Play"

    click(tools.trace_button)
    canvas, left = window.window._qt_viewer.canvas.native, Qt.MouseButton.LeftButton
    middle, reach = canvas.rect().center(), round(2.5 * window.scene.camera.zoom)  # 5 pixels
    qtbot.mousePress(canvas, left, pos=middle - QPoint(reach, reach))

    def dragged():  # napari drops moves that come while it is busy
        for step in (reach - 1, reach):
            qtbot.mouseMove(canvas, middle + QPoint(step, step))
            qtbot.wait(30)
        return np.ptp(window.layers[-1].data[0], axis=0).min() > 9.8

    until(dragged)
    qtbot.mouseRelease(canvas, left, pos=middle + QPoint(reach, reach))
    until(lambda: tools.job and tools.job.state == "done" and tools.job.result)
    before, after = tools.job.result[0].series
    inside = np.hypot(y, x) < 5
    assert (list(before.x), tools.job.result[0].x_label) == (sorted(seen), "t (s)")
    np.testing.assert_allclose(before.y, data[3:9, inside].mean(1), atol=0.6)
    np.testing.assert_allclose(after.y, trial.data[:, inside].mean(1), atol=0.3)
    shoot("1 trial's trace")
    assert tools.plots[0].visibleRegion().boundingRect() == tools.plots[0].rect()  # scrolled to

    window.layers.selection.active = source
    result = click(dock.go_on_button, dock)
    until(lambda: tools.job.state == "done" and len(tools.job.result[0].series[1].y) == 12)
    after = tools.job.result[0].series[1]
    np.testing.assert_allclose(after.y, result.data[:, inside].mean(1), atol=0.3)
    assert window.layers[-1].name == "traced region"
    shoot("2 whole trace")


def test_a_result_is_saved_beside_its_input_in_its_type_and_its_errors_say_what_they_are(
    window, opened, click, shoot, noisy, tmp_path
):
    data = (noisy(64, 64) + blobs((64, 64))).astype(np.uint16)
    errors = fits.ImageHDU(np.full(data.shape, 5, np.float32), name="ERR")
    fits.HDUList([fits.PrimaryHDU(data), errors]).writeto(tmp_path / "field.fits")
    window.open(tmp_path / "field.fits", plugin=OURS)
    dock = opened("Denoise")
    result = click(dock.run_button, dock)
    (floats,) = click(dock.beside_button, dock)
    assert dock.rounded.text() == "Save as uint16"
    click(dock.rounded, pos=QPoint(8, dock.rounded.height() // 2))
    (integers,) = click(dock.beside_button, dock)
    shoot("saved")
    assert [floats, integers] == [tmp_path / f"field_denoised{n}.fits" for n in ("", "_2")]
    np.testing.assert_array_equal(fits.getdata(floats), result.data)
    np.testing.assert_array_equal(
        gcbd.read(integers)[0].data, np.rint(result.data).astype("u2"), strict=True
    )
    assert "describes the noisy input" in str(fits.getheader(integers, "ERR")["COMMENT"])


def test_blocks_have_outlines_and_training_that_is_dropped_says_why_and_promises_no_time(
    window, opened, click, shoot, noisy, monkeypatch
):
    recipe = replace(presets.PRESETS["standard"], gan_steps=300, tuning_steps=650, trial_steps=3)
    monkeypatch.setitem(presets.PRESETS, "standard", recipe)
    monkeypatch.setattr(gan, "_CRITIC_FIRST", 3)
    monkeypatch.setattr(gan.GANTrainer, "start_is_faulty", lambda _: False)
    monkeypatch.setattr(tuning, "_improvement_db", lambda *_: 0.0)
    goals, take = set(), Status.take

    def watched(status, update, now):
        take(status, update, now)
        if status.time_left:
            goals.add((status.stage, status.goal, status.time_left[:8]))

    monkeypatch.setattr(Status, "take", watched)
    window.add_image(noisy(64, 64) + blobs((64, 64)), name="cells")
    dock = opened("1. Extract blocks")
    points = window.layers[click(dock.run_button, dock)]
    window.reset_view()
    points.data = points.data[:1]
    canvas = shoot("1 one block")
    rows, columns = np.nonzero(np.ptp(canvas, axis=-1) > 100)
    side = 16 * window.scene.camera.zoom
    assert (np.ptp(rows), np.ptp(columns)) == pytest.approx((side, side), rel=0.08)
    assert len(rows) < side**2 / 4  # hollow
    window.layers.remove(points)
    click(dock.run_button, dock)
    shoot("1 blocks")

    for name, what in (("2. Train noise model", "generator"), ("3. Train denoiser", "fine-tuning")):
        dock = opened(name)
        click(dock.run_button, dock)
        assert f"{what} was not kept, since" in dock.notes.text()
        assert "That is no failure" in dock.notes.text()
        shoot(name)
    assert goals == {("noise", 3, "at least"), ("denoiser", 3, "at least")}
