from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from synthetic import blobs

import napari_gcbd as gcbd
from napari_gcbd import pipeline
from napari_gcbd.samples import sub_exposures


@pytest.fixture
def extractions(monkeypatch):
    """The images and the grain of each search for blocks."""
    calls, extract = [], pipeline.extract_blocks

    def watched(images, *axes, **options):
        calls.append((images, options["grain"]))
        return extract(images, *axes, **options)

    monkeypatch.setattr(pipeline, "extract_blocks", watched)
    return calls


def test_raw_subs_give_a_deep_colour_image_under_the_first_header(run, extractions):
    names = [f"sub{n}.fits" for n in range(3)]
    for n, sub in enumerate(sub_exposures(3, 128)):
        cards = {"BAYERPAT": "RGGB", "CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10 + n}
        primary = fits.PrimaryHDU(header=fits.Header({"OBSERVER": f"Ada {n}"}))
        science = fits.ImageHDU(sub.data, fits.Header(cards), name="SCI")
        flags = fits.ImageHDU(np.zeros((128, 128), "i2"), name="DQ")
        fits.HDUList([primary, science, flags]).writeto(names[n])
    command = "denoise", *names, "--combine", "-o", "deep.fits", "--resume"
    assert "Combined 3 frames" in run(*command)
    assert extractions[0][0][0].difference is not None
    with fits.open("deep.fits") as (deep,):
        assert deep.shape == (3, 128, 128) and "BAYERPAT" not in deep.header
        assert (deep.header["OBSERVER"], deep.header["NCOMBINE"]) == ("Ada 0", 3)
        assert WCS(deep.header, naxis=2).wcs.crval[0] == 10
        np.testing.assert_allclose(np.median(deep.data, (1, 2)), (90, 150, 70), atol=5)
    again = run(*command)
    assert "finished earlier" in again and "Combined" not in again
    assert "Combined" not in run("denoise", *names, "--combine", "-o", names[2], status=1)


def test_a_stacks_frames_may_be_aligned_already(run, tiff):
    command = "denoise", tiff("a.tif", (2, 64, 64)), "--combine", "-o", "deep.tif"
    assert "--no-register" in run(*command, status=1)
    run(*command, "--no-register")
    assert gcbd.read("deep.tif")[0].shape == (64, 64)


def test_what_cannot_be_combined_is_refused_at_once(run, tiff):
    a, b = tiff("a.tif"), tiff("b.tif", (64, 60))
    for arguments, cause in (
        ((a, b, "--combine"), "b has shape"),
        ((a, "gone.tif", "--combine"), "Nothing was combined"),
        ((a, "--combine", "--keep-dtype"), "leave out"),
        ((a, "--no-register"), "Add --combine"),
        ((a, "--grain", "sand"), "noise, specimen"),
    ):
        assert cause in run("denoise", *arguments, "-o", "deep.tif", status=1)
    assert not Path("deep.tif").exists()


def test_grain_and_spikes_reach_the_work_and_the_record(run, tiff, extractions):
    run("fit", tiff("a.tif"), "-o", "a.gcbd", "--grain", "specimen")
    run("denoise", "a.tif", "-o", "b.fits", "--grain", "noise", "--spikes", "keep")
    run("apply", "a.gcbd", "a.tif", "-o", "c.tif", "--spikes", "keep")
    assert [grain for _, grain in extractions] == ["specimen", "noise"]
    records = (gcbd.read(name)[0].provenance for name in ("b.fits", "c.tif"))
    assert [(r.grain, r.spikes) for r in records] == [("noise", "keep"), ("auto", "keep")]


def test_the_mask_of_spikes_is_written_beside_the_result(run, noisy, model_file):
    image, hot = noisy((96, 96)) + blobs(peak=200), np.zeros((96, 96), bool)
    hot[5::20, 7::20] = True
    image[hot] += 900
    gcbd.write("a.tif", gcbd.Image(image, "YX"))
    command = "apply", model_file, "a.tif", "-o", "b.tif", "--overwrite", "--spike-mask"
    for taken in "a.tif", "b.tif":
        run(*command, taken, status=1)
    assert not Path("b.tif").exists()
    run(*command, "spikes.fits")
    mask = fits.getdata("spikes.fits")
    assert mask[hot].all() and np.array_equal(mask, gcbd.find_spikes(image))
