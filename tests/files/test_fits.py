import gzip
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.files.fits import source as fits_source

MADE_BY = gcbd.Provenance("0.1.0", "0123456789ab", "standard", 0)


def halved(image):
    return replace(image, data=np.asarray(image.data, np.float32) / 2, provenance=MADE_BY)


def sky_header():
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [250.4, 36.5]
    wcs.wcs.crpix, wcs.wcs.cdelt = [11, 23], [-1e-4, 1e-4]
    header = wcs.to_header()
    header["OBSERVER"] = "O'Neill", "who"
    header["LONGTEXT"] = "word " * 40 + "end"
    header["DATAMIN"], header["DATAMAX"] = 0, 65535
    header.add_history("flat-fielded")
    return header


@pytest.fixture
def exposure(tmp_path, pixels):
    """Two chips with their error and quality planes, and a table."""
    hdus = [fits.PrimaryHDU(header=fits.Header({"TELESCOP": "ours"}))]
    for chip in (1, 2):
        hdus.append(fits.ImageHDU(pixels((40, 50)) // chip, sky_header(), "SCI", ver=chip))
        hdus.append(fits.ImageHDU(pixels((40, 50), "float32"), name="ERR", ver=chip))
        hdus.append(fits.CompImageHDU(pixels((40, 50), "int16"), name="DQ"))
    hdus.append(fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])]))
    fits.HDUList(hdus).writeto(tmp_path / "in.fits", checksum=True)
    return tmp_path / "in.fits"


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type_is_read_and_written_as_astropy_does(tmp_path, pixels, dtype, lazy):
    data = pixels((2, 9, 7), dtype)
    fits.writeto(tmp_path / "in.fits", data)
    (image,) = gcbd.read(tmp_path / "in.fits", lazy=lazy)
    assert image.data.dtype == dtype
    assert_array_equal(image.data, data)
    gcbd.write(tmp_path / "out.fits", image)
    assert_array_equal(fits.getdata(tmp_path / "out.fits"), data)


def test_sky_coordinates_and_cards_are_kept_and_one_history_entry_is_added(exposure, tmp_path):
    gcbd.write(tmp_path / "out.fits", [halved(image) for image in gcbd.read(exposure)])
    (before, old), (after, new) = (
        fits.getdata(path, 1, header=True) for path in (exposure, tmp_path / "out.fits")
    )
    assert_array_equal(after, before / 2)
    corners = [[0, 0], [49, 0], [0, 39]]
    assert_array_equal(WCS(new).all_pix2world(corners, 0), WCS(old).all_pix2world(corners, 0))
    assert (new["OBSERVER"], new.comments["OBSERVER"]) == ("O'Neill", "who")
    assert new["LONGTEXT"] == old["LONGTEXT"]
    assert list(new["HISTORY"]) == ["flat-fielded", str(MADE_BY)]
    assert set(old) - set(new) == {"BSCALE", "BZERO", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["out.fits", "OUT.FITS.GZ"])
def test_other_extensions_are_copied_with_valid_checksums(exposure, tmp_path, name):
    first, second = gcbd.read(exposure)
    assert (first.name, second.name) == ("in [SCI,1]", "in [SCI,2]")
    gcbd.write(tmp_path / name, halved(second))
    with fits.open(exposure) as old, fits.open(tmp_path / name, checksum=True) as new:
        new.verify("exception")
        assert [(hdu.name, hdu.ver) for hdu in new] == [(hdu.name, hdu.ver) for hdu in old]
        same = [fits.HDUDiff(a, b).identical for a, b in zip(old, new, strict=True)]
    assert same == [True, True, False, True, False, False, True, True]  # the result, and each ERR


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_error_planes_say_once_that_they_describe_the_input(tmp_path, pixels, kind):
    names = "ERR", "VAR", "WHT", "DQ"
    planes = [kind(pixels((40, 50), "uint16"), sky_header(), name) for name in names]
    science = fits.PrimaryHDU(pixels((40, 50), "float32"))
    fits.HDUList([science, *planes]).writeto(tmp_path / "in.fits", checksum=True)
    gcbd.write(tmp_path / "copy.fits", gcbd.read(tmp_path / "in.fits"))
    gcbd.write(tmp_path / "once.fits", halved(*gcbd.read(tmp_path / "in.fits")))
    gcbd.write(tmp_path / "twice.fits", halved(*gcbd.read(tmp_path / "once.fits")))
    for file, counts in (("copy", [0, 0, 0, 0]), ("once", [1, 1, 1, 0]), ("twice", [1, 1, 1, 0])):
        with fits.open(tmp_path / f"{file}.fits", checksum=True) as hdus:
            for plane, count in zip(planes, counts, strict=True):
                copied = hdus[plane.name]
                assert str(copied.header).count("describes the noisy input") == count
                assert type(copied) is kind and copied.header["LONGTEXT"].endswith("word end")
                assert_array_equal(copied.data, plane.data)


def test_planes_that_describe_the_image_are_not_science(tmp_path, pixels):
    names = ["CCD1", "CCD1.ERR", "weight", "VAR_POISSON", "BADMASK", "CCD2", "CONTINUUM"]
    hdus = [fits.ImageHDU(pixels((4, 5)), name=name) for name in names]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    found = [image.name for image in gcbd.read(tmp_path / "a.fits")]
    assert found == ["a [CCD1]", "a [CCD2]", "a [CONTINUUM]"]


@pytest.mark.parametrize("kind", [fits.PrimaryHDU, fits.CompImageHDU])
@pytest.mark.parametrize(("scale", "zero"), [(0.5, 100), (1, 32768), (1, 0)])
def test_blank_pixels_become_nan_and_scaling_is_applied_once(tmp_path, kind, scale, zero, lazy):
    hdu = kind(np.array([[-7, 2], [4, 6]], np.int16))
    hdu.header.update(BSCALE=scale, BZERO=zero, BLANK=-7)
    hdu.writeto(tmp_path / "in.fits")
    gcbd.write(tmp_path / "out.fits", gcbd.read(tmp_path / "in.fits", lazy=lazy))
    data, header = fits.getdata(tmp_path / "out.fits", header=True)
    assert_array_equal(data, np.array([[np.nan, 2], [4, 6]]) * scale + zero)
    assert "BLANK" not in header


def test_a_tile_compressed_cube_is_read_in_windows_and_written_plain(tmp_path, pixels):
    data = pixels((1, 3, 40, 50))
    fits.CompImageHDU(data, sky_header()).writeto(tmp_path / "in.fits.fz")
    (image,) = gcbd.read(tmp_path / "in.fits.fz", lazy=True)
    assert image.axes == "QQYX"
    assert_array_equal(image.data[0, 1:, 5:9, 30:], data[0, 1:, 5:9, 30:])
    gcbd.write(tmp_path / "out.fits", halved(image))
    result, header = fits.getdata(tmp_path / "out.fits", 1, header=True)
    assert_array_equal(result, data / 2)
    assert header["CRVAL1"] == 250.4


def test_a_large_gzip_is_unpacked_once(exposure, tmp_path, monkeypatch):
    monkeypatch.setitem(fits_source._UNPACK_FROM_BYTES, gzip, 0)
    packed = tmp_path / "in.fits.gz"
    packed.write_bytes(gzip.compress(exposure.read_bytes()))
    image = gcbd.read(packed, lazy=True)[1]
    monkeypatch.setattr(gzip, "open", lambda *_: pytest.fail("It is unpacked again."))
    assert_array_equal(image.data[3:], fits.getdata(exposure, 4)[3:])


@pytest.mark.parametrize("digits", range(1, 19))  # so that the card ends at every kind of letter
def test_a_long_provenance_runs_over_two_cards(tmp_path, pixels, digits):
    made_by = replace(MADE_BY, seed=10**digits, neighbours="T")
    gcbd.write(tmp_path / "a.fits", gcbd.Image(pixels((4, 5)), "YX", provenance=made_by))
    assert gcbd.read(tmp_path / "a.fits")[0].provenance == made_by


def test_a_cropped_image_does_not_take_its_source_s_coordinates(exposure, tmp_path):
    image = gcbd.read(exposure)[0]
    gcbd.write(tmp_path / "out.fits", replace(image, data=image.data[5:]))
    assert "CRPIX1" not in fits.getheader(tmp_path / "out.fits")


def test_extensions_are_not_copied_from_a_source_that_changed(exposure, tmp_path, pixels):
    images = gcbd.read(exposure)
    fits.writeto(exposure, pixels((4, 5)), overwrite=True)
    with pytest.raises(gcbd.GCBDError, match="changed since it was read"):
        gcbd.write(tmp_path / "out.fits", images)


def test_a_spectrum_is_refused_with_the_reason(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.arange(9.0))
    with pytest.raises(gcbd.GCBDError, match=r"no image.*one axis"):
        gcbd.read(tmp_path / "a.fits")
