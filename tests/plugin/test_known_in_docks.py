"""A layer's axes, mosaic, variance and bad pixels are read alike by the docks and by Python."""

import numpy as np
from astropy.io import fits

import napari_gcbd as gcbd
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.plugin import reader, stages
from napari_gcbd.plugin.sources import Source
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise


def test_the_displayed_pair_of_unnamed_axes_is_yx(viewer, noisy, qtbot, monkeypatch):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    layer, notes = viewer.add_image(noisy(48, 48, 6)), []
    qtbot.addWidget(dock := Denoise(viewer))
    assert gcbd.Planes(layer).axes == dock.axes.text() == "QYX"
    viewer.dims.order = (2, 0, 1)
    assert gcbd.Planes(layer).axes == dock.axes.text() == "YXQ"
    gcbd.extract_blocks(layer, progress=notes.append)
    assert "axes YXQ" in notes[0].note


def test_a_mosaics_blocks_lie_on_its_layer_and_can_be_added_to(viewer, noisy, done):
    layer = viewer.add_image(noisy(96, 96), metadata={"mosaic": "RGGB"})
    name = done(stages.extract_blocks(viewer, layer))
    points = viewer.layers[name]
    assert points.data.min() == 15.5 and points.data.max() == 79.5
    points.data = [[41, 45]]
    assert gcbd.results[name].places == [(0, (), 24, 28, 32, 32)] * 4


def test_a_mosaic_with_bad_pixels_through_the_dock(viewer, noisy, model, qtbot, press):
    image, bad = noisy(97, 96), np.arange(96) == 40
    image[1::2, 1::2] += 50
    image[:, 40] = -900
    layer = viewer.add_image(image, metadata={"bad": bad})
    gcbd.results.add("scope", model)
    qtbot.addWidget(dock := Apply(viewer))
    result = press(dock).data
    assert (result[:, 40] == -900).all()
    assert abs(result[1::2, 1::2] - 150).max() < 5
    np.testing.assert_allclose(result, model.apply(layer), atol=1e-3)


def test_the_variance_is_a_chosen_layer_or_the_files(
    viewer, noisy, model, qtbot, press, monkeypatch
):
    chosen = viewer.add_image(np.full((64, 64), 2.0))
    layer = viewer.add_image(noisy(64, 64), metadata={"variance": np.ones((64, 64))})
    monkeypatch.setattr(ChannelDenoiser, "noise_in", lambda _, values, variance: variance)
    gcbd.results.add("scope", model)
    qtbot.addWidget(dock := Apply(viewer))
    dock.image.pick(layer)
    result = press(dock)
    np.testing.assert_allclose(result.data, layer.data - 1)
    assert "variance" not in result.metadata
    dock.variance.value = chosen
    np.testing.assert_allclose(press(dock).data, layer.data - 2)
    dock.variance.setCurrentText("None")
    assert dock.source().planes.variance is None


def test_bad_pixels_are_the_files_or_a_painted_layer(viewer, noisy):
    layer, dock = viewer.add_image(noisy(32, 32)), Apply(viewer)
    assert dock.variance.isHidden() and dock.bad_pixels.isHidden()
    viewer.add_labels(np.eye(32, dtype="uint8"), name="painted")
    dock.bad_pixels.setCurrentText("painted")
    assert dock.image.layer is layer
    assert np.isnan(dock.source().planes.read(gcbd.Region(0, (), 0, 0, 32, 32))).sum() == 32


def test_a_cubes_wavelength_is_known_through_channels_and_combining(viewer, noisy, done, tmp_path):
    for kind, spectral in (("FREQ", True), ("DEPTH", False)):
        header = fits.Header({"CTYPE3": kind, "GCBDAXES": "CZYX"})
        fits.writeto(path := tmp_path / f"{kind}.fits", noisy(2, 5, 32, 32), header)
        first, second = (
            [
                viewer.add_image(data, **options)
                for data, options, _ in reader.read_layers(str(path))
            ]
            for _ in range(2)
        )
        deep = done(stages.combine(viewer, first + second, register=False))
        for layers, axes in ((first[:1], "ZYX"), (first, "CZYX"), (deep, "CZYX")):
            planes = Source.of(layers).planes
            assert (planes.axes, planes.spectral) == (axes, spectral)


def test_metadata_that_a_derived_layer_inherited_is_set_aside(viewer, noisy, model):
    layer, notes = viewer.add_image(noisy(64, 64), metadata={"bad": np.ones((3, 64, 64))}), []
    assert model.apply(layer, progress=notes.append).std() < 2
    assert "is ignored" in notes[0].note
