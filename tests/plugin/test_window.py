"""Real files through a real napari window. Screenshots are left in pytest's temporary folder."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS

import napari_gcbd as gcbd
from napari_gcbd.plugin.widgets import dialogs

OURS = "napari-gcbd"


def dock(window, name):
    return window.window.add_plugin_dock_widget(OURS, name)[1]


def roughness(image):
    return np.diff(np.asarray(image, float)).std()


def test_one_button_is_first_in_the_menu_and_closing_its_dock_cancels(window, noisy, gate, until):
    menu = window.window.plugins_menu
    menu.aboutToShow.emit()
    entries = next(a for a in menu.actions() if a.text() == "GCBD").menu().actions()
    assert [entry.text()[:2] for entry in entries] == ["De", "1.", "2.", "3.", "4.", "Ch"]
    window.add_image(noisy(3, 48, 48))
    entries[0].trigger()
    panel = window.window.dock_widgets["Denoise (GCBD)"]
    panel.run_button.click()
    gate.allow(1)
    until(lambda: len(window.layers) == 2)
    job = panel.job
    window.window.remove_dock_widget(panel)
    assert (job.state, len(window.layers)) == ("cancelled", 1)


def test_stack_through_the_four_docks(window, shared_data, press, qtbot, tmp_path):
    def run(name):
        result = press(panel := dock(window, name))
        qtbot.wait(100)
        window.screenshot(str(tmp_path / f"step {name[0]}.png"), canvas_only=False, flash=False)
        return panel, result

    (source,) = window.open(shared_data / "stacks" / "ncs_eb3_time.tif", plugin=OURS)
    _, blocks = run("1. Extract blocks")
    points = window.layers[blocks]
    found = len(points.data)
    assert window.dims.current_step[0] in points.data[:, 0]
    points.selected_data = set(range(10))
    points.remove_selected()

    panel, noise = run("2. Train noise model")
    assert len(gcbd.results[noise].blocks) == found - 10
    assert len(panel.charts.line.yData) == 2
    assert not any(picture.image.isNull() for picture in panel.charts.pictures)

    window.theme = "light"
    panel, _ = run("3. Train denoiser")
    assert "Training on" in panel.notes.text()
    assert len(panel.charts.line.yData) == 4  # two steps on planes, and two on sequences

    _, result = run("4. Apply denoiser")
    assert (result.data.shape, result.metadata["axes"]) == (source.data.shape, "TYX")
    assert roughness(result.data) < roughness(source.data) / 2
    np.testing.assert_allclose(result.data.mean((1, 2)), source.data.mean((1, 2)), rtol=2e-3)


@pytest.fixture
def round_trip(window, press, done, monkeypatch, tmp_path):
    """Open, denoise, save under the name that the dock proposes, and reopen."""

    def run(path):
        (source,) = window.open(path, plugin=OURS)
        result = press(panel := dock(window, "Denoise"))
        monkeypatch.setattr(
            dialogs, "ask_to_save", lambda _, name, suffix, __: (tmp_path / (name + suffix), False)
        )
        panel.save_button.click()
        saved = done(panel.job)
        (again,) = window.open(saved, plugin=OURS)
        np.testing.assert_array_equal(again.data, result.data)
        assert again.metadata["provenance"] == result.metadata["provenance"]
        assert roughness(again.data) < roughness(source.data)
        return again, saved

    return run


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_fits_keeps_its_sky_coordinates(shared_data, round_trip, tmp_path):
    # The file has no WCS of its own, and two missing ones would agree.
    name, corners = "M13_blue_0001.fits.gz", [(0, 0), (1391, 0), (700, 1039)]
    data, header = fits.getdata(shared_data / "files" / "fits" / name, header=True)
    header.update(CTYPE1="RA---TAN", CRVAL1=250.42, CRPIX1=600, CD1_1=-3e-4, CD1_2=1e-4)
    header.update(CTYPE2="DEC--TAN", CRVAL2=36.46, CRPIX2=500, CD2_1=1e-4, CD2_2=3e-4)
    fits.writeto(tmp_path / name, data, header)
    _, saved = round_trip(tmp_path / name)
    after = fits.getheader(saved)
    np.testing.assert_array_equal(
        WCS(after).all_pix2world(corners, 0), WCS(header).all_pix2world(corners, 0)
    )
    changed = {key for key in header if header[key] != after.get(key)}
    assert changed <= {"BITPIX", "BZERO", "BSCALE", "HISTORY"}
    assert "napari-gcbd" in str(after["HISTORY"])
    result = fits.getdata(saved)
    assert np.argmin([(data - r).std() for r in (result, result[::-1], result[:, ::-1])]) == 0
    assert result.mean(dtype=float) == pytest.approx(data.mean(), rel=1e-4)


def test_hyperstack_keeps_its_voxels(shared_data, round_trip, tmp_path):
    # The file records no voxel size, so it is given one.
    name, metadata = "cellfinder_brain_zc.tif", {"axes": "ZCYX", "spacing": 5, "unit": "um"}
    data = tifffile.imread(shared_data / "stacks" / name)
    tifffile.imwrite(tmp_path / name, data, imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    again, saved = round_trip(tmp_path / name)
    assert again.axis_labels == tuple("ZCYX")
    assert list(map(str, again.units)) == ["micrometer", "pixel", "micrometer", "micrometer"]
    np.testing.assert_allclose(again.scale, (5, 1, 2, 2))
    with tifffile.TiffFile(saved) as file:
        assert (file.imagej_metadata["spacing"], file.pages[0].resolution) == (5, (0.5, 0.5))
