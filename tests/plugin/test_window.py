"""Real files through a real napari window."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from qtpy.QtCore import Qt

import napari_gcbd as gcbd
from napari_gcbd.plugin.widgets import dialogs

OURS = "napari-gcbd"


def roughness(image):
    return np.diff(np.asarray(image, float)).std()


@pytest.fixture(autouse=True)
def save_as_proposed(monkeypatch, tmp_path):
    monkeypatch.setattr(
        dialogs, "ask_to_save", lambda _, name, suffix, __: (tmp_path / (name + suffix), False)
    )


def test_one_button_is_first_in_the_menu_and_closing_its_dock_cancels(window, noisy, gate, until):
    menu = window.window.plugins_menu
    menu.aboutToShow.emit()
    entries = next(a for a in menu.actions() if a.text() == "GCBD").menu().actions()
    assert [entry.text()[:2] for entry in entries] == ["De", "1.", "2.", "3.", "4.", "Ch", "Ba"]
    window.add_image(noisy(3, 48, 48))
    entries[0].trigger()
    panel = window.window.dock_widgets["Denoise (GCBD)"]
    panel.run_button.click()
    gate.allow(1)
    until(lambda: len(window.layers) == 2)
    job = panel.job
    window.window.remove_dock_widget(panel)
    assert (job.state, len(window.layers)) == ("cancelled", 1)


def test_stack_through_the_four_docks(
    window, opened, shared_data, press, shoot, train_briefly, monkeypatch, tmp_path
):
    def run(name):
        result = press(panel := opened(name))
        shoot(f"step {name[0]}")
        return panel, result

    train_briefly(monkeypatch)
    frames = tifffile.imread(shared_data / "stacks" / "ncs_eb3_time.tif")[:5, 200:328, 200:328]
    tifffile.imwrite(tmp_path / "eb3.tif", frames, imagej=True, metadata={"axes": "TYX"})
    (source,) = window.open(tmp_path / "eb3.tif", plugin=OURS)
    _, blocks = run("1. Extract blocks")
    points = window.layers[blocks]
    found = len(points.data)
    assert window.dims.current_step[0] in points.data[:, 0]
    points.selected_data = set(range(10))
    points.remove_selected()

    panel, noise = run("2. Train noise model")
    assert len(gcbd.results[noise].blocks) == found - 10
    assert len(panel.charts.line.y) == 2
    assert not any(picture.image.isNull() for picture in panel.charts.pictures)

    window.theme = "light"
    panel, _ = run("3. Train denoiser")
    assert "Training on" in panel.notes.text()
    assert len(panel.charts.line.y) == 2  # a point for each step

    _, result = run("4. Apply denoiser")
    assert (result.data.shape, result.metadata["axes"]) == (source.data.shape, "TYX")
    assert roughness(result.data) < roughness(source.data) / 2
    np.testing.assert_allclose(result.data.mean((1, 2)), source.data.mean((1, 2)), rtol=2e-3)


@pytest.fixture
def brain(shared_data, tmp_path):
    """Part of a real two-channel stack. It is given the names, colours and voxels it lacks."""
    data = tifffile.imread(shared_data / "stacks" / "cellfinder_brain_zc.tif")[8:11, :, :128, :128]
    ramps = [np.outer(rgb, np.arange(256)).astype(np.uint8) for rgb in ((0, 1, 0), (1, 0, 1))]
    metadata = {"axes": "ZCYX", "spacing": 5, "unit": "um", "LUTs": ramps}
    metadata["Labels"] = ["cells", "tissue"] * 3
    metadata["mode"] = "composite"
    path = tmp_path / "brain.tif"
    tifffile.imwrite(path, data, imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    return path


def looks(layer):
    return layer.colormap.colors[-1].tolist(), layer.blending, layer.contrast_limits


def test_a_day_with_two_channels(window, opened, brain, click, shoot, qtbot, monkeypatch, tmp_path):
    sources = window.open(brain, plugin=OURS)
    assert [layer.name for layer in sources] == ["cells (brain)", "tissue (brain)"]
    assert [looks(layer)[:2] for layer in sources] == [
        ([0, 1, 0, 1], "additive"),
        ([1, 0, 1, 1], "additive"),
    ]
    panel = opened("Denoise")
    window.reset_view()
    assert (panel.image.currentText(), panel.axes.text()) == ("2 channels of brain", "ZCYX")
    noisy = shoot("1 opened")

    shapes = window.add_shapes(ndim=3, scale=(5, 2, 2), units="um")  # as napari's button makes it
    shapes.add_rectangles([[(1, 20, 35), (1, 20, 110), (1, 90, 110), (1, 90, 35)]])
    assert panel.try_button.text() == "Try on the shape"
    click(panel.try_button, panel)
    trials = [layer.data.copy() for layer in window.layers[-2:]]
    assert window.layers[-1].data_to_world((0, 0, 0)) == pytest.approx((5, 32, 64))
    window.layers.remove(shapes)
    shoot("2 trial")

    results = click(panel.go_on_button, panel)
    assert list(window.layers) == [*sources, *results]
    for result, source, trial in zip(results, sources, trials, strict=True):
        assert looks(result) == looks(source)
        np.testing.assert_allclose(trial, result.data[1:2, 16:91, 32:111], atol=0.01)
    clean = shoot("3 result")
    np.testing.assert_allclose(clean.mean((0, 1)), noisy.mean((0, 1)), rtol=0.01)
    assert roughness(clean[..., 1]) < roughness(noisy[..., 1])

    qtbot.keyClick(panel.compare.slider, Qt.Key.Key_N)
    np.testing.assert_array_equal(shoot("4 flipped"), noisy)
    click(panel.compare.buttons["Side by side"])
    assert window.canvas.grid.contents_at((0, 1), window.layers) == (2, 3)
    shoot("5 side by side")
    click(panel.compare.buttons["Residual"])
    np.testing.assert_array_equal(window.layers[-1].data, sources[1].data - results[1].data)
    shoot("6 residual")
    click(panel.compare.buttons["Result"])
    np.testing.assert_array_equal(shoot("7 back"), clean)

    whole = results[0].data
    for _ in range(3):
        qtbot.keyClick(panel.compare.slider, Qt.Key.Key_PageDown)
    assert results[0].name == "cells (brain) denoised 70%"
    np.testing.assert_allclose(results[0].data, 0.7 * whole + 0.3 * sources[0].data, rtol=1e-6)
    assert roughness(clean) < roughness(shoot("8 strength")) < roughness(noisy)

    (saved,) = click(panel.save_button, panel)
    monkeypatch.setattr(dialogs, "ask_for_notes", lambda *_: "Two-photon, 16×")
    monkeypatch.setattr(dialogs, "ask_to_open", lambda *_: model_file)
    model_file = click(panel.save_model_button, panel)
    with tifffile.TiffFile(saved) as file:
        assert (file.series[0].axes, file.imagej_metadata["mode"]) == ("ZCYX", "composite")
        assert (file.imagej_metadata["spacing"], file.pages[0].resolution) == (5, (0.5, 0.5))
    for again, result in zip(window.open(saved, plugin=OURS), results, strict=True):
        np.testing.assert_array_equal(again.data, result.data)
        assert (again.name.split()[0], looks(again)[:2]) == (
            result.name.split()[0],
            looks(result)[:2],
        )
        assert (tuple(again.scale), set(map(str, again.units))) == ((5, 2, 2), {"micrometer"})
        assert again.metadata["provenance"] == result.metadata["provenance"]
        assert again.metadata["provenance"].strength == 0.7
    model = gcbd.load(model_file)
    in_python = model.apply(gcbd.read(brain)[0], strength=0.7, check="warn")
    np.testing.assert_allclose(tifffile.imread(saved), in_python, atol=0.01)

    window.layers.clear()
    window.open(brain, plugin=OURS)
    applying = opened("4. Apply denoiser")
    click(applying.load_button, applying)
    assert applying.model_notes.text() == "Notes: Two-photon, 16×"
    window.dims.ndisplay = 3
    assert [window.dims.axis_labels[axis] for axis in window.dims.displayed] == list("ZYX")
    shoot("9 notes, in 3D")


def test_channels_of_a_vendors_file_with_one_press(window, opened, shared_data, click, shoot):
    sources = window.open(shared_data / "files" / "microscopy" / "toxo.dv", plugin=OURS)
    assert [looks(layer)[0] for layer in sources] == [[0, 1, 0, 1], [1, 0, 0, 1]]
    for layer in sources:
        layer.data = layer.data[8:9]
    panel = opened("Denoise")
    results = click(panel.run_button, panel)
    assert [layer.name for layer in results] == [f"{layer.name} denoised" for layer in sources]
    assert [layer.visible for layer in window.layers] == [False, False, True, True]
    for result, source in zip(results, sources, strict=True):
        assert looks(result) == looks(source)
        assert roughness(result.data) < roughness(source.data)
    shoot("one press")


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_fits_is_upright_and_keeps_its_sky(window, opened, shared_data, click, shoot, tmp_path):
    # The file has no WCS of its own, and two missing ones would agree. Nor has it errors or flags.
    name, corners = "M13_blue_0001.fits.gz", [(0, 0), (255, 0), (100, 191)]
    data, header = fits.getdata(shared_data / "files" / "fits" / name, header=True)
    data, flags = data[340:532, 600:856], np.zeros((192, 256), np.uint8)
    flags[:, 30] = 1
    header.update(CTYPE1="RA---TAN", CRVAL1=250.42, CRPIX1=600, CD1_1=-3e-4, CD1_2=1e-4)
    header.update(CTYPE2="DEC--TAN", CRVAL2=36.46, CRPIX2=500, CD2_1=1e-4, CD2_2=3e-4)
    maps = fits.ImageHDU(np.sqrt(data), name="ERR"), fits.ImageHDU(flags, name="DQ")
    fits.HDUList([fits.PrimaryHDU(data, header), *maps]).writeto(tmp_path / name)
    header = fits.getheader(tmp_path / name)

    (source,) = window.open(tmp_path / name, plugin=OURS)
    np.testing.assert_array_equal(source.data, data)
    assert source.data_to_world((7, 9)) == (7, 9)
    panel = opened("Denoise")
    window.reset_view()
    assert panel.variance.isVisible() and panel.variance.currentText() == "The file's error plane"
    assert panel.bad_pixels.currentText() == "Those that the file flags"
    canvas = shoot("opened")[..., 0]
    rows = canvas[canvas.max(1) > 0].mean(1)
    rising = np.interp(np.linspace(191, 0, len(rows)), np.arange(192), np.log(data).mean(1))
    assert np.corrcoef(rows, rising)[0, 1] > 0.9 > np.corrcoef(rows, rising[::-1])[0, 1]

    layer = click(panel.run_button, panel)
    assert looks(layer) == looks(source) and layer.colormap.name.startswith("asinh")
    shoot("denoised")
    (saved,) = click(panel.save_button, panel)
    result, after = fits.getdata(saved, header=True)
    np.testing.assert_array_equal(result, layer.data)
    np.testing.assert_array_equal(result[:, 30], data[:, 30])
    np.testing.assert_array_equal(
        WCS(after).all_pix2world(corners, 0), WCS(header).all_pix2world(corners, 0)
    )
    changed = {key for key in header if header[key] != after.get(key)}
    assert changed <= {"BITPIX", "BZERO", "BSCALE", "HISTORY"}
    assert gcbd.read(saved)[0].provenance == layer.metadata["provenance"]
    assert roughness(result) < roughness(data)
    assert np.argmin([(data - r).std() for r in (result, result[::-1], result[:, ::-1])]) == 0
    assert result.mean(dtype=float) == pytest.approx(data.mean(), rel=1e-4)

    window.open(shared_data / "files" / "microscopy" / "P1_T0.tif", plugin=OURS)
    assert window.scene.camera.orientation2d == ("down", "right")


def test_three_planes_of_a_fits_can_be_retyped_as_frames(
    window, opened, shared_data, click, qtbot, tmp_path
):
    frames = tifffile.imread(shared_data / "stacks" / "ncs_eb3_time.tif")[:3, 200:264, 200:280]
    hdus = (
        fits.PrimaryHDU(frames, fits.Header({"CRPIX1": 4})),
        fits.ImageHDU(1.0 + frames, name="VAR"),
    )
    fits.HDUList(list(hdus)).writeto(tmp_path / "three.fits")
    assert window.open(tmp_path / "three.fits", plugin=OURS)[0].rgb
    panel = opened("Denoise")
    assert "type T in place of S" in panel.hint.text()
    qtbot.keyClick(panel.axes, Qt.Key.Key_Backspace)
    qtbot.keyClicks(panel.axes, "t")
    (layer,) = window.layers
    assert (layer.name, layer.rgb, panel.axes.text()) == ("three", False, "TYX")
    np.testing.assert_array_equal(layer.data, frames)
    np.testing.assert_array_equal(layer.metadata["variance"], 1.0 + frames)
    result = click(panel.run_button, panel)
    saved, header = fits.getdata(click(panel.save_button, panel)[0], header=True)
    np.testing.assert_array_equal(saved, result.data)
    assert (saved.shape, header["CRPIX1"]) == (frames.shape, 4)
