from pathlib import Path

from astropy.io import fits


def test_report_writes_a_page_and_ends_with_the_verdict(run, tiff, model_file):
    said = run("report", model_file, tiff("a&b.tif", (96, 96)), "-o", "r.html", "--fwhm", 2)
    assert "Checks passed." in said.splitlines()[-1]
    assert "2 pixels wide" in said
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


def test_denoise_ends_with_one_verdict_for_each_model(run, tiff):
    said = run("denoise", tiff("a.tif", (96, 96)), tiff("b.tif", (96, 96)), "-o", "out")
    assert "(the first of 2 with this model): Checks passed." in said.splitlines()[-1]
