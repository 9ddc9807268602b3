"""The preview that stands in the result's place while the denoiser trains."""

import threading

import numpy as np
import pytest

import napari_gcbd as gcbd
from napari_gcbd import pipeline
from napari_gcbd.plugin import stages, writer
from napari_gcbd.plugin.widgets.denoising import Denoise


@pytest.fixture
def fitting(monkeypatch, model):
    """The fit waits for `go`, then gives a model at once, or raises `error`."""

    class Fit:
        started, go, error = threading.Event(), threading.Event(), None

        def __call__(self, *_, **__):
            self.started.set()
            assert self.go.wait(120)
            if self.error:
                raise self.error
            return model

    monkeypatch.setattr(pipeline, "train", fit := Fit())
    yield fit
    fit.go.set()


def test_a_preview_is_marked_and_then_replaced(
    viewer, noisy, model, fitting, until, done, tmp_path
):
    source = viewer.add_image(noisy(3, 48, 48), name="cells", blending="additive")
    viewer.dims.set_current_step(0, 2)
    panel = Denoise(viewer)
    panel.run_button.click()
    until(lambda: "only a preview" in panel.headline.text() and viewer.layers[-1].visible)
    layer = viewer.layers[-1]
    assert (layer.name, layer.blending) == ("preview, unfinished: cells", "translucent_no_depth")
    assert np.isnan(layer.data[:].mean((1, 2))).tolist() == [True, True, False]
    np.testing.assert_allclose(layer.data[2], gcbd.preview(source.data)[2], atol=1e-3)
    assert not panel.save_button.isVisibleTo(panel)
    for misuse in (
        lambda: np.mean(layer.data),
        lambda: writer.write_layers(str(tmp_path / "a.tif"), [layer.as_layer_data_tuple()]),
        lambda: stages.denoise(viewer, layer),
    ):
        with pytest.raises(gcbd.GCBDError, match="unfinished"):
            misuse()

    fitting.go.set()
    assert list(viewer.layers) == [source, done(panel.job)] == [source, layer]
    assert (layer.name, layer.blending) == ("cells denoised", "additive")
    np.testing.assert_allclose(layer.data, model.apply(source.data, check="warn"), atol=1e-3)
    assert "preview" not in panel.headline.text() + panel.notes.text()


def test_only_the_tiles_near_the_view_are_previewed(viewer, noisy, fitting, until):
    stages.denoise(viewer, viewer.add_image(noisy(96, 96)), tile=32)
    until(fitting.started.is_set)
    shown = np.isfinite(viewer.layers[-1].data[:])
    assert (shown.sum(), shown[48, 48]) == (4 * 32**2, True)


@pytest.mark.parametrize("how", ["failing", "deleting it"])
def test_a_run_that_ends_early_leaves_no_preview(viewer, noisy, fitting, until, how):
    source = viewer.add_image(noisy(48, 48))
    job = stages.denoise(viewer, source)
    until(fitting.started.is_set)
    assert viewer.layers[-1].name.startswith("preview")
    if how == "failing":
        fitting.error = gcbd.GCBDError("It went wrong.")
        fitting.go.set()
    else:
        viewer.layers.pop()
    until(lambda: job.state != "running")
    assert job.state == ("failed" if how == "failing" else "cancelled")
    assert list(viewer.layers) == [source]
