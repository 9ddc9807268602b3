"""Combining, and the choices of grain and spikes."""

import numpy as np
import pytest
from astropy.io import fits
from synthetic import blobs

import napari_gcbd as gcbd
from napari_gcbd import pipeline
from napari_gcbd.plugin import reader
from napari_gcbd.plugin.widgets.denoising import Denoise
from napari_gcbd.samples import sub_exposures


def test_subs_are_combined_and_a_grain_in_doubt_is_settled_by_clicks(
    window, click, until, shoot, tmp_path, monkeypatch
):
    calls, extract = [], pipeline.extract_blocks

    def doubting(images, grain, **options):
        calls.append((grain, images[0].difference is not None))
        return extract(images, grain=grain, **options)

    monkeypatch.setattr(pipeline, "extract_blocks", doubting)
    monkeypatch.setattr(pipeline.Blocks, "in_doubt", property(lambda _: calls[-1][0] == "auto"))
    dock = window.window.add_plugin_dock_widget("napari-gcbd", "Denoise")[1]
    for n, sub in enumerate(sub_exposures(2, 128)):
        header = fits.Header({"BAYERPAT": "RGGB", "OBSERVER": f"Ada {n}"})
        fits.writeto(tmp_path / f"{n}.fits", sub.data, header)
        window.open(tmp_path / f"{n}.fits", plugin="napari-gcbd")
    assert not dock.combine_button.isVisible()
    window.layers.select_all()
    deep = click(dock.combine_button, dock)
    assert deep.rgb and dock.image.layers == (deep,) and "Combined 2" in dock.notes.text()

    dock.spikes.value = "keep"
    click(dock.run_button, dock)
    until(dock.previews.isVisible)
    assert not any(button.icon().isNull() for button in dock.previews.buttons.values())
    shoot("grain")
    result = click(dock.previews.buttons["noise"], dock)
    assert calls == [(grain, True) for grain in ("auto", "specimen", "noise", "noise")]
    assert dock.grain.value == "noise"
    made = result.metadata["provenance"]
    assert (made.grain, made.spikes) == ("noise", "keep") and "difference" not in result.metadata
    result.save(str(tmp_path / "deep.fits"), plugin="napari-gcbd")
    assert fits.getdata(tmp_path / "deep.fits").shape == (3, 128, 128)
    assert fits.getval(tmp_path / "deep.fits", "OBSERVER") == "Ada 0"
    window.layers.selection.active = window.layers[0]
    assert not dock.previews.isVisible() and dock.grain.value == "auto"


def test_a_stacks_channels_stay_together_and_no_doubt_means_no_question(
    viewer, noisy, qtbot, done, press
):
    stack = noisy(3, 2, 64, 64) + blobs((64, 64))
    for data, options, _ in reader.layer_data(gcbd.Image(stack, "TCYX", scale=(1, 1, 0.5, 0.5))):
        viewer.add_image(data, **options)
    qtbot.addWidget(dock := Denoise(viewer))
    dock.aligned.value = True
    dock.combine_button.click()
    deep = done(dock.job)
    np.testing.assert_allclose([layer.data for layer in deep], stack.mean(0), atol=0.01)
    assert list(deep[0].scale) == [0.5, 0.5]
    difference = dock.source().planes.read_difference(gcbd.Region(0, (1,), 0, 0, 64, 64))
    assert difference.std() == pytest.approx(5 / 3**0.5, rel=0.05)
    press(dock)
    assert dock.previews.job is None and dock.previews.isHidden()


def test_combining_from_the_console_can_be_cancelled(viewer, noisy, done):
    layers = [viewer.add_image(frame, scale=(2, 2)) for frame in noisy(2, 32, 32)]
    gcbd.in_background(gcbd.combine, layers, register=False, viewer=viewer).cancel()
    deep = done(gcbd.in_background(gcbd.combine, layers, register=False, viewer=viewer))
    assert list(viewer.layers) == [*layers, deep] and list(deep.scale) == [2, 2]


def test_spikes_are_shown_as_a_layer_over_their_image(viewer, noisy, qtbot, done):
    image, hot = noisy(96, 96) + blobs(), np.zeros((96, 96), bool)
    hot[5::20, 7::20] = True
    image[hot] += 900
    viewer.add_image(image, name="frame", scale=(2, 2))
    qtbot.addWidget(dock := Denoise(viewer))
    dock.spikes_button.click()
    (marks,) = done(dock.job)
    assert marks.data[hot].all() and np.array_equal(marks.data, gcbd.find_spikes(image))
    assert list(marks.scale) == [2, 2]
    assert dock.headline.text() == "Added “frame spikes”."
