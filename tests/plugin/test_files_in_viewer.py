"""Readers and writers, and layers that other readers made."""

import h5py
import npe2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from napari.layers.utils.stack_utils import images_to_stack
from napari.utils.notifications import notification_manager
from qtpy.QtWidgets import QInputDialog

import napari_gcbd as gcbd
from napari_gcbd.errors import Cancelled
from napari_gcbd.files import formats
from napari_gcbd.plugin import reader, stages, writer
from napari_gcbd.plugin.widgets.denoising import Apply, Denoise
from napari_gcbd.plugin.widgets.training import ExtractBlocks, TrainDenoiser

OURS = "napari-gcbd"


@pytest.fixture(autouse=True)
def plugins():
    npe2.PluginManager.instance().discover()


@pytest.fixture
def sky(tmp_path, noisy):
    fits.writeto(tmp_path / "sky.fits", noisy(48, 40).astype(np.uint16))
    return tmp_path / "sky.fits"


@pytest.fixture
def hyperstack(tmp_path, noisy):
    metadata = {"axes": "ZCYX", "spacing": 0.3, "unit": "um"}
    path = tmp_path / "cells.tif"
    tifffile.imwrite(path, noisy(3, 2, 40, 48), imagej=True, resolution=(10, 10), metadata=metadata)
    return path


def test_manifest_offers_every_suffix_but_those_left_to_napari():
    offers = npe2.PluginManager.instance().get_manifest(OURS).contributions
    offered = tuple(pattern[1:] for pattern in offers.readers[0].filename_patterns)
    assert set(offered) <= set(formats.READ_SUFFIXES)
    left = {suffix for suffix in formats.READ_SUFFIXES if not suffix.endswith(offered)}
    assert left == {".png", ".jpg", ".jpeg", ".npy"}
    written = {suffix for one in offers.writers for suffix in one.filename_extensions}
    assert written == set(formats.WRITE_SUFFIXES) - {".png", ".ome.tif", ".ome.tiff"}


@pytest.mark.parametrize("name", ["a.OME.TIF", "a.Tiff", "a.ome.zarr", "a.ZARR"])
def test_axes_and_voxels_survive_saving(viewer, hyperstack, tmp_path, name):
    viewer.open(hyperstack, plugin=OURS)
    viewer.layers[1].colormap = "#ff8000"
    assert viewer.layers.save(str(tmp_path / name), plugin=OURS)
    again = viewer.open(tmp_path / name, plugin=OURS)
    pixels = np.stack([layer.data for layer in again], 1)
    np.testing.assert_array_equal(pixels, tifffile.imread(hyperstack))
    for layer, colour in zip(again, [(255, 0, 255), (255, 128, 0)], strict=True):
        np.testing.assert_allclose(255 * layer.colormap.colors[-1, :3], colour, atol=1e-3)
        assert (layer.axis_labels, tuple(layer.scale)) == (
            tuple("ZYX"),
            pytest.approx((0.3, 0.1, 0.1)),
        )
        assert set(map(str, layer.units)) == {"micrometer"}


@pytest.mark.parametrize("name", ["b.FITS", "b.Fit", "b.fits.GZ"])
def test_fits_values_are_astropys(viewer, sky, tmp_path, name):
    (layer,) = viewer.open(sky, plugin=OURS)
    assert layer.save(str(tmp_path / name))
    (again,) = viewer.open(tmp_path / name, plugin=OURS)
    np.testing.assert_array_equal(again.data, fits.getdata(sky))


@pytest.mark.parametrize("data", [np.eye(9, dtype=bool), np.ones((40, 40, 3), np.uint8)])
def test_layers_from_elsewhere_can_be_saved(viewer, tmp_path, data):
    assert viewer.add_image(data).save(str(tmp_path / "a.tif"), plugin=OURS)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), data)


def test_several_files_open_as_a_stack(viewer, sky, tmp_path):
    fits.writeto(tmp_path / "next.fits", fits.getdata(sky) + 1)
    (layer,) = viewer.open([sky, tmp_path / "next.fits"], plugin=OURS, stack=True)
    np.testing.assert_array_equal(layer.data, [fits.getdata(sky), fits.getdata(sky) + 1])


@pytest.mark.parametrize("fill", [np.nan, np.inf, 7.0])
def test_contrast_limits_are_finite(viewer, tmp_path, fill):
    fits.writeto(tmp_path / "blank.fits", np.full((8, 8), fill))
    low, high = viewer.open(tmp_path / "blank.fits", plugin=OURS)[0].contrast_limits
    assert -np.inf < low < high < np.inf


@pytest.mark.parametrize(("plugin", "axes"), [(OURS, "ZYX"), ("napari", "TZYX")])
def test_result_never_replaces_its_input(viewer, hyperstack, model, done, plugin, axes):
    before = hyperstack.read_bytes()
    result = done(stages.apply(viewer, model, viewer.open(hyperstack, plugin=plugin)[0], axes))
    with pytest.raises(gcbd.GCBDError, match="inputs are never"):
        writer.write_layers(str(hyperstack), [result.as_layer_data_tuple()])
    assert hyperstack.read_bytes() == before


@pytest.mark.parametrize("name", ["out.fits", "out.ome.tif", "out.zarr"])
def test_cancelled_save_leaves_no_file(viewer, noisy, tmp_path, until, monkeypatch, name):
    def cancelled(*_):
        raise Cancelled

    monkeypatch.setattr(writer._Watched, "__getitem__", cancelled)
    (folder := tmp_path / "saved").mkdir()
    job = writer.save([([viewer.add_image(noisy(3, 40, 40))], folder / name, False)])
    until(lambda: job.state != "running")
    assert (job.state, list(folder.iterdir())) == ("cancelled", [])


def test_no_dock_takes_fits_from_the_builtin_reader(viewer, sky, model, noisy, done):
    good = viewer.add_image(noisy(48, 48))
    gcbd.results["model"] = model
    done(stages.train_noise_model(done(stages.extract_blocks(viewer, good))))
    docks = Denoise(viewer), Apply(viewer), ExtractBlocks(viewer), TrainDenoiser(viewer)
    (wrong,) = viewer.open(sky, plugin="napari")
    merged = viewer.add_layer(images_to_stack([wrong, wrong]))
    for layer in (merged, wrong):
        viewer.layers.selection.active = layer
        docks[2].images.tick(layer)
        docks[3].clean.tick(layer)
        for dock in docks:
            dock.run_button.click()
            assert "built-in reader" in dock.problem.text()
            assert dock.job is None


def test_reopening_gives_the_right_values(viewer, sky, done):
    viewer.open(sky, plugin="napari")
    dock = Denoise(viewer)
    assert not dock.reopen_button.isHidden()
    dock.reopen_button.click()
    done(dock.job)
    np.testing.assert_array_equal(dock.image.layer.data, fits.getdata(sky))
    assert dock.reopen_button.isHidden()


def test_tiff_from_the_builtin_reader_gets_its_axes(viewer, hyperstack, press):
    (layer,) = viewer.open(hyperstack, plugin="napari")
    dock = Denoise(viewer)
    assert dock.axes.text() == gcbd.Planes(layer).axes == "ZCYX"
    assert "pixel size" in dock.hint.text()
    assert press(dock).metadata["axes"] == "ZCYX"
    assert gcbd.results["cells denoiser"].channels == 2


def test_tiff_that_another_reader_split_into_channels(viewer, hyperstack):
    from napari.layers._source import layer_source

    with layer_source(path=str(hyperstack), reader_plugin="another"):
        viewer.add_image(tifffile.imread(hyperstack), channel_axis=1)
    assert Denoise(viewer).axes.text() == "ZYX"


@pytest.mark.parametrize(
    ("key", "axes"), [("microscopy_stack", "TYX"), ("two_channels", "ZCYX"), ("star_field", "YX")]
)
def test_samples(viewer, key, axes):
    viewer.open_sample(OURS, key)
    assert Denoise(viewer).axes.text() == axes


@pytest.mark.parametrize("name", ["folder", "a.tif", "a.ome.tif", "bare"])
@pytest.mark.parametrize("shape", [(8, 9), (2, 2, 2, 8, 9)])
def test_ordinary_saving_is_napari_s_own(viewer, tmp_path, monkeypatch, name, shape):
    monkeypatch.setattr(formats, "write", lambda *_, **__: pytest.fail("our writer was chosen"))
    data = np.arange(np.prod(shape), dtype="int32" if "ome" in name else "int64").reshape(shape)
    for _ in range(2 if name == "folder" else 1):
        viewer.add_image(data)
    written = viewer.layers.save(str(tmp_path / name))
    assert len(written) == len(viewer.layers)
    with tifffile.TiffFile(written[0]) as file:
        assert file.pages[0].compression == tifffile.COMPRESSION.ADOBE_DEFLATE
        np.testing.assert_array_equal(file.asarray(), data, strict=True)


def test_labels_can_be_saved_beside_an_image(viewer, sky, tmp_path):
    viewer.open(sky, plugin=OURS)
    viewer.add_labels(np.eye(48, 40, dtype="uint8"))
    assert viewer.layers.save(str(tmp_path / "both.fits"))
    np.testing.assert_array_equal(fits.getdata(tmp_path / "both.fits", 1), np.eye(48, 40))


def test_a_format_that_napari_lacks_opens_without_a_choice(viewer, noisy, tmp_path):
    assert viewer.add_image(noisy(3, 8, 9), scale=(4, 2, 2), units="nm").save(tmp_path / "a.mrc")
    (layer,) = viewer.open(tmp_path / "a.mrc", plugin=None)
    assert (layer.source.reader_plugin, layer.scale[-1]) == (OURS, 20)
    np.testing.assert_array_equal(layer.data, noisy(3, 8, 9))


@pytest.mark.parametrize("in_memory", [0, 2**20])
def test_a_colour_fits_is_shown_in_colour_and_saved_as_it_was(
    viewer, noisy, tmp_path, monkeypatch, in_memory
):
    monkeypatch.setattr(formats, "IN_MEMORY_BYTES", in_memory)
    fits.writeto(tmp_path / "a.fits", noisy(3, 8, 9), fits.Header({"CRPIX1": 4}))
    with notification_manager:
        (layer,) = viewer.open(tmp_path / "a.fits", plugin=OURS)
    assert notification_manager.records[-1].message.startswith("a: Its three planes")
    assert (layer.rgb, layer.metadata["axes"]) == (True, "YXS")
    layer.save(tmp_path / "out.fits")
    data, header = fits.getdata(tmp_path / "out.fits", header=True)
    np.testing.assert_array_equal(data, noisy(3, 8, 9))
    assert header["CRPIX1"] == 4


def test_layers_carry_variance_bad_pixels_and_the_mosaic(viewer, noisy, tmp_path):
    science, flagged = noisy(8, 10), np.eye(8, 10, dtype="uint8")
    hdus = [fits.PrimaryHDU(science, fits.Header({"BAYERPAT": "GRBG"}))]
    hdus += [fits.ImageHDU(2 * science, name="VAR"), fits.ImageHDU(flagged, name="DQ")]
    fits.HDUList(hdus).writeto(path := tmp_path / "a.fits")
    for paths in ([path], [path, path]):
        (layer,) = viewer.open(paths, plugin=OURS, stack=True)
        assert layer.metadata["mosaic"] == "GRBG"
        np.testing.assert_array_equal(layer.metadata["variance"], 2 * layer.data)
        np.testing.assert_array_equal(layer.metadata["bad"], flagged + 0 * layer.data)


def test_a_few_data_sets_are_layers_and_many_are_a_choice(viewer, tmp_path, monkeypatch):
    for name, count in (("few.h5", 2), ("many.h5", 9)):
        with h5py.File(tmp_path / name, "w") as file:
            file.update({f"trial{n}": np.full((8, 9), n) for n in range(count)})
    layers = viewer.open(tmp_path / "few.h5", plugin=OURS)
    assert [layer.name for layer in layers] == ["few [trial0]", "few [trial1]"]
    answers = iter([("trial7", True), ("trial0", False)])
    monkeypatch.setattr(reader, "current_viewer", lambda: viewer)
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: next(answers))
    assert viewer.open(tmp_path / "many.h5", plugin=OURS)[0].data[0, 0] == 7
    assert viewer.open(tmp_path / "many.h5", plugin=OURS) == []
