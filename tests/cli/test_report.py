from pathlib import Path

import pytest
from astropy.io import fits

import napari_gcbd as gcbd


def test_report_writes_a_page_and_ends_with_the_verdict(run, tiff, model_file):
    said = run("report", model_file, tiff("a&b.tif", (96, 96)), "-o", "r.html", "--fwhm", 2)
    assert "Checks passed." in said.splitlines()[-1]
    assert "2 pixels wide" in Path("r.html").read_text("utf-8")
    assert "a&amp;b" in Path("r.html").read_text("utf-8")


def test_each_extension_of_a_fits_file_has_its_part_of_the_page(run, noisy, model_file):
    images = [fits.ImageHDU(noisy(), name="SCI", ver=number) for number in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto("two.fits")
    run("report", model_file, "two.fits", "-o", "r.html")
    assert Path("r.html").read_text("utf-8").count("<h1>") == 2


def test_report_refuses_what_it_cannot_use_and_writes_nothing(run, tiff, model_file):
    run("apply", model_file, tiff("in.tif"), "-o", "clean.tif")
    Path("old.html").write_text("mine")
    for arguments, words in (
        (("in.tif", "-o", "old.html"), "exists"),
        (("in.tif", "-o", "in.tif", "--overwrite"), "ends in .html"),
        (("in.tif", "-o", "r.html", "--fwhm", 50), "1 to 12"),
        (("missing.tif", "-o", "r.html"), "missing.tif"),
        (("clean.tif", "-o", "r.html"), "already denoised"),
    ):
        assert words in run("report", model_file, *arguments, status=1)
    assert Path("old.html").read_text() == "mine"
    assert not Path("r.html").exists()


def test_each_file_of_a_batch_has_its_verdict_and_a_summary_names_the_doubts(run, tiff):
    said = run("denoise", tiff("a.tif", (96, 96)), tiff("b.tif", (32, 96)), "-o", "out")
    assert said.splitlines()[-1] == "Of 2 results, 1 passed. Not fully checked: b."
    for name, headline in (("a", "Checks passed."), ("b", "Not fully checked.")):
        verdict = gcbd.read(f"out/{name}.tif")[0].provenance.verdict
        assert verdict.startswith(headline)
        assert f"{name}: {verdict}" in said


@pytest.mark.parametrize("suffix", [".fits", ".zarr"])
def test_apply_ends_with_the_verdict_and_the_file_records_it(run, tiff, model_file, suffix):
    """A Zarr output is streamed, so its verdict comes from boxes that are denoised beforehand."""
    said = run("apply", model_file, tiff("in.tif", (96, 96)), "-o", f"out{suffix}")
    (result,) = gcbd.read(f"out{suffix}")
    assert said.splitlines()[-1] == f"in: {result.provenance.verdict}"
    assert result.provenance.verdict == str(gcbd.judge(gcbd.read("in.tif")[0], result))


def test_a_fits_header_says_that_its_error_planes_describe_the_input(run, noisy, model_file):
    planes = [fits.ImageHDU(noisy(), name="SCI"), fits.ImageHDU(noisy() * 0 + 10, name="ERR")]
    fits.HDUList([fits.PrimaryHDU(), *planes]).writeto("in.fits")
    run("apply", model_file, "in.fits", "-o", "out.fits")
    assert "planes describe the noisy input" in str(fits.getheader("out.fits", "SCI")["COMMENT"])
