"""Channels as layers: choosing them, and every dock taking them as one image."""

import numpy as np
import pytest
import tifffile

import napari_gcbd as gcbd
from napari_gcbd.files import formats
from napari_gcbd.plugin import reader, stages, writer
from napari_gcbd.plugin.sources import Source
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise
from napari_gcbd.plugin.widgets.report import CheckResult
from napari_gcbd.plugin.widgets.training import ExtractBlocks


@pytest.fixture(scope="module")
def pixels(noisy):
    """Two channels, of σ 5 and 20."""
    return noisy(2, 48, 48) * np.float32([1, 4])[:, None, None]


@pytest.fixture(scope="module")
def two(pixels):
    recipe = gcbd.Recipe(gan_steps=0, tuning_steps=0)
    return gcbd.fit(pixels, "CYX", preset=recipe, progress=lambda _: None)


@pytest.fixture
def open_image(viewer, tmp_path):
    def run(image, name="a.ome.tif"):
        gcbd.write(tmp_path / name, image)
        return [viewer.add_image(d, **o) for d, o, _ in reader.read_layers(str(tmp_path / name))]

    return run


@pytest.mark.parametrize("in_memory", [0, 2**20])
@pytest.mark.parametrize(("axes", "name"), [("CYX", "a.zarr"), ("YXC", "a.h5"), ("CYX", "a.fits")])
def test_layers_give_what_the_file_does(
    viewer, open_image, pixels, two, done, monkeypatch, tmp_path, in_memory, axes, name
):
    monkeypatch.setattr(formats, "IN_MEMORY_BYTES", in_memory)
    data = np.moveaxis(pixels, 0, axes.index("C"))
    layers = open_image(gcbd.Image(data, axes, channel_names=("DAPI", "GFP")), name)
    assert [layer.name for layer in layers] == ["DAPI (a)", "GFP (a)"]
    results = done(stages.apply(viewer, two, layers[::-1]))
    saved = tmp_path / f"clean {name}"
    writer.write_layers(str(saved), [layer.as_layer_data_tuple() for layer in results[::-1]])
    (again,) = gcbd.read(saved)
    assert (again.axes, again.channel_names) == (axes, ("DAPI", "GFP"))
    np.testing.assert_allclose(again.data, two.apply(data, axes), atol=1e-3)


def test_the_picker_follows_the_selection(viewer, open_image, noisy):
    panel, other = Denoise(viewer), viewer.add_image(noisy(8, 8), name="other")
    first, second, third = open_image(gcbd.Image(noisy(3, 8, 9), "CYX"))
    assert panel.image.currentText() == "3 channels of a"
    viewer.layers.selection = {first, third}
    assert (panel.image.layers, panel.axes.text()) == ((first, third), "CYX")
    viewer.layers.selection = {second, other}
    assert panel.image.currentText() == "2 selected layers"
    assert [source.name for source in panel.sources()] == ["other", "channel 1 (a)"]
    viewer.layers.selection = {second}
    assert panel.image.layers == (first, second, third)
    panel.image.activated.emit(panel.image.findText("channel 1 (a)"))
    assert (panel.image.layers, panel.axes.text()) == ((second,), "YX")


def test_layers_that_napari_split_are_saved_as_one_hyperstack(
    viewer, pixels, two, press, done, monkeypatch, tmp_path
):
    layers = viewer.add_image(pixels, channel_axis=0, name=["a", "b"], colormap=["cyan", "red"])
    layers[1].visible, gcbd.results["two"] = False, two
    viewer.layers.select_all()
    results = press(panel := Apply(viewer))
    assert [layer.visible for layer in results] == [True, False]
    assert [layer.blending for layer in results] == [layer.blending for layer in layers]
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *_: (tmp_path / "a.tif", False))
    panel.save_button.click()
    (image,) = gcbd.read(done(panel.job))
    assert (image.channel_names, image.channel_colours) == (("a", "b"), ("#00ffff", "#ff0000"))


def test_unrelated_images_with_one_press_go_to_a_file_each(
    viewer, open_image, model, noisy, press, done, monkeypatch, tmp_path
):
    for name in ("a.fits", "b.fits"):
        open_image(gcbd.Image(noisy(40, 40), "YX"), name)
    viewer.layers.select_all()
    gcbd.results["mine"] = model
    press(panel := Apply(viewer))
    monkeypatch.setattr(dialogs, "ask_to_save", lambda _, n, s, __: (tmp_path / (n + s), False))
    panel.save_button.click()
    assert [path.name for path in done(panel.job)] == ["a denoised.fits", "b denoised.fits"]


def test_labels_made_from_a_channel_are_not_saved_as_one(viewer, open_image, pixels, tmp_path):
    first, _ = open_image(gcbd.Image(pixels, "CYX"))
    viewer.add_labels(np.eye(48, dtype="uint8"), metadata=first.metadata)
    layers = [layer.as_layer_data_tuple() for layer in viewer.layers[::-1]]
    writer.write_layers(str(tmp_path / "b.ome.tif"), layers)
    assert [image.axes for image in gcbd.read(tmp_path / "b.ome.tif")] == ["YX", "CYX"]


def test_a_file_that_is_open_twice_gives_two_results(viewer, open_image, pixels, two, done):
    open_image(gcbd.Image(pixels, "CYX"), "a.tif")
    open_image(gcbd.Image(pixels + 1, "CYX"))
    results = done(stages.apply(viewer, two, list(viewer.layers)))
    assert len(set(results)) == 4
    assert (results[2].data - results[0].data).mean() == pytest.approx(1, abs=0.1)


def test_one_channel_for_a_model_of_two_is_a_sentence(viewer, open_image, pixels, two, until):
    job = stages.apply(viewer, two, open_image(gcbd.Image(pixels, "CYX"))[0])
    until(lambda: job.state == "failed")
    assert "with 2 channels, but this is an image with 1 channel" in job.error
    assert "all the channels together" in job.error


def test_channels_that_are_frames(viewer, open_image, noisy, model, qtbot, press, tmp_path):
    assert len(open_image(gcbd.Image(noisy(40, 8, 8), "CYX"), "many.tif")) == 1
    open_image(gcbd.Image(noisy(3, 40, 40), "CYX"))
    gcbd.results["mine"] = model
    panel = Apply(viewer)
    panel.axes.clear()
    qtbot.keyClicks(panel.axes, "tyx")
    results = press(panel)
    writer.write_layers(str(tmp_path / "b.tif"), [r.as_layer_data_tuple() for r in results])
    assert gcbd.read(tmp_path / "b.tif")[0].axes == "TYX"
    expected = model.apply(noisy(3, 40, 40), "TYX")
    np.testing.assert_allclose(tifffile.imread(tmp_path / "b.tif"), expected, atol=1e-3)


def test_each_channel_brings_its_variance_and_bad_pixels(viewer, pixels):
    image = gcbd.Image(pixels, "CYX", variance=pixels**2, bad=pixels > 420)
    layers = [viewer.add_image(data, **options) for data, options, _ in reader.layer_data(image)]
    planes, region = Source.of(layers).planes, gcbd.Region(0, (1,), 0, 0, 48, 48)
    np.testing.assert_array_equal(planes.read_variance(region)[0], image.variance[1])
    np.testing.assert_array_equal(np.isnan(planes.read(region)[0]), image.bad[1])


def test_each_channel_has_its_own_blocks(viewer, open_image, pixels, press):
    open_image(gcbd.Image(pixels, "CYX"))
    name = press(ExtractBlocks(viewer))
    first, second = viewer.layers[2:]
    planes = [place.plane for place in gcbd.results[name].places]
    assert [len(first.data), len(second.data)] == [planes.count((0,)), planes.count((1,))]
    second.data = [[20, 30]]
    assert gcbd.results[name].places[len(first.data) :] == [(0, (1,), 12, 22, 16, 16)]


def test_the_report_maps_every_channel(viewer, open_image, pixels, two, press, done):
    open_image(gcbd.Image(pixels, "CYX"))
    gcbd.results["two"] = two
    panel = CheckResult(viewer)
    assert len(press(panel).channels) == 2
    panel.map_buttons["residual"].click()
    done(panel.job)
    residuals = [layer.data for layer in viewer.layers[2:]]
    np.testing.assert_allclose(residuals, pixels - two.apply(pixels, "CYX"), atol=1e-3)
