"""The comparison of each input's noise with the model's."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from distributed import Client
from scipy import ndimage

import napari_gcbd as gcbd
from napari_gcbd.batch.denoised import Denoised
from napari_gcbd.batch.options import BatchOptions


@pytest.fixture
def grainy(noisy):
    tifffile.imwrite("grainy.tif", ndimage.gaussian_filter(noisy((128, 128), "f4"), 0.6))
    return "grainy.tif"


@pytest.fixture
def drifting(noisy):
    stack = 100 + (noisy((4, 64, 64), "f4") - 100) * np.float32([1, 1, 2, 4])[:, None, None]
    return gcbd.Image(stack, "TYX")


def test_other_noise_is_skipped_unless_overridden(run, tiff, grainy, model_file):
    louder = tiff("louder.tif", (64, 64), "uint16", 25)
    said = run("apply", model_file, grainy, louder, "-o", "out", status=1)
    assert "Skipped grainy.tif" in said and "more correlated" in said and "--check warn" in said
    assert "louder: The model is adapted" in said
    assert [path.name for path in Path("out").iterdir()] == ["louder.tif"]
    assert "applied anyway" in run("apply", model_file, grainy, "-o", "out", "--check", "warn")
    assert "adapted" not in run("apply", model_file, louder, "-o", "off.tif", "--check", "off")
    for name in ("off.tif", "out/louder.tif"):  # the noise's strength is read in either case
        assert tifffile.imread(name).std() < 0.1 * tifffile.imread(louder).std()
    assert "no check" in run("apply", model_file, louder, "-o", "x.tif", "--check", "no", status=1)


def test_denoise_parts_inputs_by_their_noise_and_fit_warns(run, tiff, grainy, fits_made):
    names = tiff("a.tif", (128, 128), "f4"), grainy
    assert "differ in their noise" in run("denoise", *names, "-o", "out")
    assert fits_made == [1, 1]
    assert "noise of grainy is not that of a" in run("fit", *names, "-o", "both.gcbd")


def test_a_cluster_follows_drift_as_python_does(run, drifting, model_file):
    gcbd.write("in.tif", drifting)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=1, **settings) as client:
        address = client.scheduler.address
        run("apply", model_file, "in.tif", "-o", "out.tif", "--scheduler", address)
    expected = gcbd.load(model_file).apply(drifting.data)
    np.testing.assert_allclose(tifffile.imread("out.tif"), expected, atol=1e-3)


def test_a_resumed_run_adapts_as_a_whole_one_does(drifting, model_file):
    model = gcbd.load(model_file)
    (_, last), *others = Denoised(
        model, model.plan(drifting), drifting, BatchOptions(), None
    ).tiles(3)
    assert not others
    np.testing.assert_array_equal(last[0], model.apply(drifting.data)[3])


def test_a_stream_without_a_valid_pixel_is_refused(model_file):
    blank = gcbd.Image(np.full((2, 40, 40), np.nan), "TYX")
    model = gcbd.load(model_file)
    with pytest.raises(gcbd.GCBDError, match="no valid pixel"):
        list(Denoised(model, model.plan(blank), blank, BatchOptions(), None).tiles(0))
