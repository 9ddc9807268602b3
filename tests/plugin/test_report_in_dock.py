import numpy as np
import pytest
from matplotlib.colors import to_rgb
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

import napari_gcbd as gcbd
from napari_gcbd.checks.report.channel import ADDED_SPOTS
from napari_gcbd.plugin.comparison import comparison_in
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.charts import PlotView
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise
from napari_gcbd.plugin.widgets.report import CheckResult
from napari_gcbd.plugin.widgets.training import TrainDenoiser, TrainNoiseModel


@pytest.fixture
def dock(viewer, model, noisy, qtbot):
    viewer.add_image(noisy(96, 96), name="<b>cells", scale=(2, 2))
    gcbd.results["mine"] = model
    qtbot.addWidget(panel := CheckResult(viewer))
    return panel


def test_the_dock_shows_the_verdict_and_plots_and_saves_the_page(
    dock, viewer, press, done, tmp_path, monkeypatch
):
    dock.fwhm.value = 2.5
    report = press(dock)
    assert dock.verdict.text() == f"<b>cells: {report.verdict}"
    assert "2.5 pixels wide" in report.checks[ADDED_SPOTS].sentence
    named = [label for label in dock.findChildren(QLabel) if "<b>" in label.text()]
    assert {label.textFormat() for label in named} == {Qt.TextFormat.PlainText}
    dock.chosen.setCurrentIndex(list(report.checks).index(ADDED_SPOTS))
    viewer.theme = "light"
    plots = [plot for plot in dock.findChildren(PlotView) if plot.isVisibleTo(dock)]
    assert len(plots) == 1
    assert max(to_rgb(plots[0].figure.axes[0].title.get_color())) < 0.5
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *_: (tmp_path / "page.html", False))
    dock.save_button.click()
    assert "&lt;b&gt;cells" in done(dock.job).read_text("utf-8")


def test_maps_lie_over_their_source_and_the_report_goes_with_it(dock, viewer, model, press, done):
    (source,) = viewer.layers
    press(dock)
    layers = {}
    for kind, button in dock.map_buttons.items():
        button.click()
        layers[kind] = done(dock.job)
        assert tuple(layers[kind].scale) == (2, 2)
    expected = source.data - model.apply(source.data)
    np.testing.assert_allclose(layers["residual"].data, expected, atol=1e-4)
    assert layers["standard_error"].name == "<b>cells standard error"
    assert 0 < layers["standard_error"].data.mean() < 2
    assert dock.image.layer is source
    viewer.layers.remove(source)
    assert dock.report is None


def test_one_button_ends_with_the_verdict_and_its_result_is_not_taken_as_noisy(dock, viewer, press):
    one_button = Denoise(viewer)
    result = press(one_button)
    assert one_button.verdict.text() == result.metadata["gcbd_verdict"]
    assert "Checks passed." in one_button.verdict.text()
    dock.image.pick(result)
    dock.run_button.click()
    assert "Choose the noisy image" in dock.problem.text()


def test_step_4_ends_with_the_verdict_and_a_saved_layer_would_record_it(dock, viewer, press):
    step = Apply(viewer)
    result = press(step)
    verdict = str(gcbd.judge(viewer.layers[0].data, result.data))
    assert step.verdict.text() == verdict
    assert result.metadata["provenance"].verdict == verdict
    comparison_in(viewer).set_strength(0.5)
    assert result.metadata["provenance"].verdict == f"At full strength: {verdict}"


def test_the_training_docks_say_what_was_really_made(viewer, noisy, press, qtbot):
    untrained = gcbd.Recipe(gan_steps=0, tuning_steps=0)
    gcbd.results["cells"] = gcbd.extract_blocks(noisy(96, 96), preset=untrained)
    for kind, words in (
        (TrainNoiseModel, "without the GAN's generator"),
        (TrainDenoiser, "not fine-tuned"),
    ):
        qtbot.addWidget(panel := kind(viewer))
        press(panel)
        assert words in panel.headline.text()


def test_the_console_runs_a_report_in_the_background(viewer, model, noisy, done):
    layer = viewer.add_image(noisy(48, 48), name="small")
    report = done(gcbd.in_background(gcbd.report, model, layer, viewer=viewer))
    assert (report.name, report.headline) == ("small", "Not fully checked.")
