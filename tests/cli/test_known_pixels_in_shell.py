"""Mosaics, --variance and --mask, and what is refused before training."""

from pathlib import Path

import numpy as np
import tifffile
from astropy.io import fits
from distributed import LocalCluster

import napari_gcbd as gcbd
from napari_gcbd.denoiser.channel import ChannelDenoiser


def test_a_mosaic_keeps_its_colours_beside_a_grey_image(run, noisy, tiff, fits_made):
    image = noisy((96, 96))
    image[1::2, ::2] += 80
    tifffile.imwrite("raw.tif", image)
    said = run("denoise", "raw.tif", tiff("grey.tif"), "-o", "out")
    assert said.index("2×2 pattern") < said.index("Fitting") and fits_made == [1, 1]
    (path,) = Path("out").glob("raw*")
    result = tifffile.imread(path)
    assert abs(result[1::2, ::2] - 180).max() < 8 and abs(result[::2] - 100).max() < 8


def test_a_header_or_an_option_says_what_is_a_mosaic(run, noisy, tiff, model_file):
    fits.writeto("raw.fits", noisy(), fits.Header({"BAYERPAT": "GRBG"}))
    assert "GRBG" in run("apply", model_file, "raw.fits", "-o", "a.fits")
    assert "mosaic" not in run("apply", model_file, "raw.fits", "-o", "b.fits", "--no-mosaic")
    assert "as asked" in run("apply", model_file, tiff("c.tif"), "-o", "c.fits", "--mosaic")


def test_a_mask_adds_to_the_files_flags(run, noisy):
    image, flags = noisy((64, 64), "f4"), np.zeros((2, 64, 64), "u1")
    image[:, 20] = image[40] = -3000
    flags[0, :, 20] = flags[1, 40] = 1
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(image, name="SCI"), fits.ImageHDU(flags[0], name="DQ")]
    fits.HDUList(hdus).writeto("in.fits")
    tifffile.imwrite("mask.tif", flags[1].astype(bool))
    run("denoise", "in.fits", "-o", "out.fits", "--mask", "mask.tif")
    result, bad = fits.getdata("out.fits", "SCI"), flags.any(0)
    assert (result[bad] == -3000).all() and abs(result[~bad] - 100).max() < 10


def test_the_variance_reaches_a_cluster(run, noisy, tiff, model_file, monkeypatch):
    variance = np.random.default_rng(0).uniform(1, 2, (64, 64))
    fits.writeto("var.fits", variance)
    command = "apply", model_file, tiff("in.tif", (2, 64, 64)), "--variance", "var.fits"
    monkeypatch.setattr(
        "napari_gcbd.model.tile.noise_in", lambda s: np.stack([s.variance(p) for p in s.wanted])
    )
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        run(*command, "-o", "out.tif", "--scheduler", cluster.scheduler_address)
    np.testing.assert_allclose(tifffile.imread("out.tif"), noisy((2, 64, 64)) - variance, 1e-6)


def test_maps_are_checked_first_and_never_replaced(run, tiff, model_file, fits_made):
    tiff("in.tif"), tiff("small.tif", (32, 32)), tiff("var.tif")
    for command in (
        ("denoise", "in.tif", "-o", "out.tif"),
        ("fit", "in.tif", "-o", "m.gcbd"),
        ("apply", model_file, "in.tif", "-o", "out.tif"),
        ("report", model_file, "in.tif", "-o", "r.html"),
    ):
        for option in ["--mask"] if command[0] == "fit" else ["--mask", "--variance"]:
            assert "small.tif has shape (32, 32)" in run(*command, option, "small.tif", status=1)
    command = "denoise", "in.tif", "--variance", "var.tif", "-o", "var.tif", "--overwrite"
    assert "never" in run(*command, status=1) and not fits_made


def test_an_image_of_nothing_but_nan_is_set_aside_before_training(run, tiff):
    tifffile.imwrite("z.tif", np.full((64, 64), np.nan, "f4"))
    said = run("denoise", tiff("a.tif"), "z.tif", "-o", "out", status=1)
    assert said.index("no valid pixel") < said.index("Fitting")


def test_a_science_frames_variance_and_a_boolean_mask_serve(run, tiff, model_file, monkeypatch):
    monkeypatch.setattr(ChannelDenoiser, "noise_in", lambda _, values, variance: variance)
    planes = {"SCI": np.full((64, 64), 100.0), "VAR": np.full((64, 64), 2.0)}
    hdus = [fits.ImageHDU(data, name=name) for name, data in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("frame.fits")
    np.save("mask.npy", np.eye(64, dtype=bool))
    maps = "--variance", "frame.fits", "--mask", "mask.npy"
    said = run(
        "apply", model_file, tiff("in.tif", (64, 64)), *maps, "-o", "out.mrc", "--keep-dtype"
    )
    (result,) = gcbd.read("out.mrc")
    assert result.data.dtype.name in said
    np.testing.assert_allclose(result.data, tifffile.imread("in.tif") - 2, 1e-6)
