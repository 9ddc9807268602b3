"""Readers and writers, and layers that other readers made."""

import npe2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from napari.layers.utils.stack_utils import images_to_stack

import napari_gcbd as gcbd
from napari_gcbd.errors import Cancelled
from napari_gcbd.files import formats
from napari_gcbd.plugin import stages, writer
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


def test_manifest_offers_only_suffixes_of_the_file_layer():
    offers = npe2.PluginManager.instance().get_manifest(OURS).contributions
    assert {p[1:] for p in offers.readers[0].filename_patterns} <= set(formats.READ_SUFFIXES)
    written = {suffix for one in offers.writers for suffix in one.filename_extensions}
    assert written == set(formats.WRITE_SUFFIXES) - {".png"}


@pytest.mark.parametrize("name", ["a.OME.TIF", "a.Tiff", "a.ome.zarr", "a.ZARR"])
def test_axes_and_voxels_survive_saving(viewer, hyperstack, tmp_path, name):
    (layer,) = viewer.open(hyperstack, plugin=OURS)
    assert layer.save(str(tmp_path / name), plugin=OURS)
    (again,) = viewer.open(tmp_path / name, plugin=OURS)
    order = [again.axis_labels.index(letter) for letter in "ZCYX"]  # OME-Zarr puts C first
    np.testing.assert_array_equal(again.data.transpose(order), tifffile.imread(hyperstack))
    for letter, size in zip("ZYX", (0.3, 0.1, 0.1), strict=True):
        axis = again.axis_labels.index(letter)
        assert (again.scale[axis], str(again.units[axis])) == (pytest.approx(size), "micrometer")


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


@pytest.mark.parametrize("reader", [OURS, "napari"])
def test_result_never_replaces_its_input(viewer, hyperstack, model, done, reader):
    before = hyperstack.read_bytes()
    result = done(stages.apply(viewer, model, viewer.open(hyperstack, plugin=reader)[0], "TZYX"))
    with pytest.raises(gcbd.GCBDError, match="inputs are never"):
        writer.write_layers(str(hyperstack), [result.as_layer_data_tuple()])
    assert hyperstack.read_bytes() == before


@pytest.mark.parametrize("name", ["out.fits", "out.ome.tif", "out.zarr"])
def test_cancelled_save_leaves_no_file(viewer, noisy, tmp_path, until, monkeypatch, name):
    def cancelled(*_):
        raise Cancelled

    monkeypatch.setattr(writer._Watched, "__getitem__", cancelled)
    (folder := tmp_path / "saved").mkdir()
    job = writer.save(viewer.add_image(noisy(3, 40, 40)), folder / name, False)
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
    viewer.open(hyperstack, plugin="napari")
    dock = Denoise(viewer)
    assert dock.axes.text() == "ZCYX"
    assert "pixel size" in dock.hint.text()
    assert press(dock).metadata["axes"] == "ZCYX"
    assert gcbd.results["cells denoiser"].channels == 2


def test_tiff_that_another_reader_split_into_channels(viewer, hyperstack):
    from napari.layers._source import layer_source

    with layer_source(path=str(hyperstack), reader_plugin="another"):
        viewer.add_image(tifffile.imread(hyperstack), channel_axis=1)
    assert Denoise(viewer).axes.text() == "ZYX"


@pytest.mark.parametrize(("key", "axes"), [("microscopy_stack", "TYX"), ("star_field", "YX")])
def test_samples(viewer, key, axes):
    viewer.open_sample(OURS, key)
    assert Denoise(viewer).axes.text() == axes
