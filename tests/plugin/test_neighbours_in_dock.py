"""Choosing whether planes borrow from their neighbours, and seeing what was chosen."""

import numpy as np
import pytest
from synthetic import blobs

import napari_gcbd as gcbd
from napari_gcbd.plugin import stages
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise
from napari_gcbd.plugin.widgets.report import CheckResult


@pytest.fixture
def movie(viewer, noisy):
    data = (noisy(4, 64, 64) + blobs((64, 64))).astype(np.float32)
    return viewer.add_image(data, name="movie", axis_labels=tuple("tyx"))


def titles(picker):
    return [picker.itemText(i) for i in range(picker.count())]


@pytest.mark.parametrize("dock", [Denoise, Apply, CheckResult])
def test_only_the_axes_of_the_layer_are_offered(viewer, noisy, qtbot, dock):
    panel = dock(viewer)
    assert panel.neighbours.isHidden()
    viewer.add_image(noisy(2, 1, 2, 8, 8), axis_labels=tuple("tzcyx"))
    assert titles(panel.neighbours) == ["Automatic", "Off", "Along T"]
    assert not panel.neighbours.isHidden()
    panel.neighbours.setCurrentText("Along T")
    panel.axes.clear()
    qtbot.keyClicks(panel.axes, "ztqyx")
    assert titles(panel.neighbours)[2:] == ["Along Z", "Along Q"]
    assert panel.neighbours.value == "auto"
    panel.neighbours.setCurrentText("Off")
    viewer.add_image(noisy(8, 8))
    assert panel.neighbours.isHidden()
    assert panel.neighbours.value == "auto"


def test_the_choice_is_followed_shown_and_recorded(viewer, movie, press):
    first = Denoise(viewer)
    first.neighbours.setCurrentText("Along T")
    together = press(first)
    assert "along T, as asked" in together.metadata["gcbd_neighbours"]
    assert together.metadata["gcbd_neighbours"] in first.notes.text()

    second, third = Apply(viewer), CheckResult(viewer)
    for panel in (second, third):
        panel.neighbours.setCurrentText("Off")
    alone = press(second)
    assert "alone, as asked" in alone.metadata["gcbd_neighbours"]
    assert alone.metadata["gcbd_neighbours"] in second.notes.text()
    assert press(third).settings["Neighbours"] == alone.metadata["gcbd_neighbours"]
    assert [layer.metadata["provenance"].neighbours for layer in (together, alone)] == ["T", ""]

    model = gcbd.results["movie denoiser"]
    for layer, choice in ((together, "T"), (alone, "off")):
        expected = model.apply(movie, check="warn", neighbours=choice)
        np.testing.assert_allclose(layer.data, expected, atol=1e-3)
    assert not np.allclose(together.data, alone.data, atol=0.1)


def test_the_console_refuses_a_missing_axis_before_training(viewer, movie, until):
    job = gcbd.in_background(gcbd.denoise, movie, neighbours="Z", viewer=viewer)
    until(lambda: job.state != "running")
    assert "one of auto, off, T" in job.error
    assert (list(viewer.layers), len(gcbd.results)) == ([movie], 0)


def test_one_plane_records_no_choice(viewer, model, noisy, done):
    result = done(stages.apply(viewer, model, viewer.add_image(noisy(48, 48))))
    assert "gcbd_neighbours" not in result.metadata
