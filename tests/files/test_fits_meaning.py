"""What a FITS header says of its pixels, and of the planes beside them."""

import bz2
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, StdDevUncertainty, VarianceUncertainty
from numpy.testing import assert_allclose, assert_array_equal

import napari_gcbd as gcbd

SKY = np.arange(20, dtype="f4").reshape(4, 5) + 1


@pytest.fixture
def read(tmp_path):
    def read(*hdus, **options):
        if not isinstance(hdus[0], fits.PrimaryHDU):
            hdus = fits.PrimaryHDU(), *hdus
        fits.HDUList(list(hdus)).writeto(tmp_path / "a.fits", overwrite=True)
        return gcbd.read(tmp_path / "a.fits", **options)

    return read


def primary(shape=None, **cards):
    return fits.PrimaryHDU(None if shape is None else np.zeros(shape, "f4"), fits.Header(cards))


def plane(name, data=SKY, **cards):
    return fits.ImageHDU(data, fits.Header(cards), name)


def flags(*values, dtype="i4"):
    return np.array([*values, *[0] * (SKY.size - len(values))], dtype).reshape(SKY.shape)


def bad_pixels(image):
    return np.flatnonzero(image.bad).tolist()


@pytest.mark.parametrize(
    ("cards", "length", "axes", "note"),
    [
        ({}, 3, "SYX", "red, green and blue"),
        ({}, 4, "QYX", ""),
        ({"CTYPE3": "RGB"}, 3, "SYX", ""),
        ({"CTYPE3": "LINEAR"}, 3, "QYX", ""),
        ({"CTYPE3": "WAVE"}, 3, "ZYX", "wavelength"),
        ({"CTYPE3": "AWAV-LOG"}, 5, "ZYX", "wavelength"),
        ({"CTYPE3": "FREQ"}, 3, "ZYX", "frequency"),
        ({"CTYPE3": "VRAD"}, 3, "ZYX", "velocity"),
        ({"CTYPE3": "VELO-LSR"}, 3, "ZYX", "velocity"),
        ({"CTYPE3": "STOKES"}, 3, "CYX", ""),
        ({"CTYPE3": "TIME"}, 3, "TYX", ""),
        ({"NINTS": 3}, 3, "TYX", ""),
    ],
)
def test_the_third_axis(read, cards, length, axes, note):
    (image,) = read(primary((length, 4, 5), **cards))
    assert (image.axes, image.spectral) == (axes, axes == "ZYX")
    assert [note in sentence for sentence in image.notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("kinds", "axes"),
    [(("WAVE", "RA---TAN", "DEC--TAN"), "YXZ"), (("GLON-CAR", "VRAD", "GLAT-CAR"), "YZX")],
)
def test_the_planes_are_the_sky_wherever_its_axes_stand(read, kinds, axes):
    cards = {f"CTYPE{n}": kind for n, kind in enumerate(kinds, 1)}
    assert read(primary((4, 5, 6), **cards))[0].axes == axes


def test_stokes_planes_are_named_channels(read):
    cards = {"CTYPE3": "FREQ", "CTYPE4": "STOKES", "CRVAL4": -5, "CDELT4": -1, "CRPIX4": 1}
    (image,) = read(primary((2, 1, 4, 5), **cards))
    assert (image.axes, image.channel_names, image.notes) == ("CZYX", ("XX", "YY"), ())


@pytest.mark.parametrize(
    ("cards", "step"),
    [
        ({"CTYPE3": "UTC", "CD3_3": 2.5}, (2.5, "second")),
        ({"CTYPE3": "TIME", "CDELT3": 2, "PC3_3": 4, "CUNIT3": "min"}, (8, "minute")),
        ({"CTYPE3": "TIME"}, None),
    ],
)
def test_the_time_step(read, cards, step):
    assert read(primary((2, 4, 5), **cards))[0].step("T") == step


def test_three_planes_that_the_user_calls_frames_stay_so(read, tmp_path):
    (image,) = read(primary((3, 4, 5)))
    gcbd.write(tmp_path / "out.fits", replace(image, axes="QYX"))
    assert gcbd.read(tmp_path / "out.fits")[0].axes == "QYX"


@pytest.mark.parametrize(
    ("cards", "shape", "pattern"),
    [
        ({"BAYERPAT": "GRBG"}, (4, 6), "GRBG"),
        ({"BAYERPAT": "VALID", "COLORTYP": "rggb"}, (2, 4, 6), "RGGB"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": 1}, (4, 6), "GRBG"),
        ({"BAYERPAT": "RGGB", "XBAYROFF": 1, "YBAYROFF": 3}, (4, 6), "BGGR"),
        ({"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP"}, (4, 6), "GBRG"),
        ({"BAYERPAT": "RGGB", "ROWORDER": "BOTTOM-UP"}, (5, 6), "RGGB"),
        ({"BAYERPAT": "RGGB"}, (3, 4, 6), None),
        ({"BAYERPAT": "NONE"}, (4, 6), None),
    ],
)
def test_the_mosaic_is_given_from_the_first_pixel(read, cards, shape, pattern):
    assert read(primary(shape, **cards))[0].mosaic == pattern
    assert read(primary(**cards), plane("SCI", np.zeros(shape)))[0].mosaic == pattern


def test_a_real_mosaic_and_a_real_cube(shared_data):
    (raw,) = gcbd.read(shared_data / "files/vendors/seestar_m94_raw.fits")
    (cube,) = gcbd.read(shared_data / "files/fits/l1448_13co.fits")
    (gmos,) = gcbd.read(shared_data / "files/fits/gmos.fits")
    assert (raw.mosaic, cube.axes) == ("GRBG", "ZYX")
    assert_array_equal(gmos.variance, fits.getdata(shared_data / "files/fits/gmos.fits", "VAR"))


def test_euclid_s_planes_are_matched_by_name_in_any_order(read, lazy):
    first, second = read(
        primary(TELESCOP="Euclid"),
        plane("1-1.F.RMS", 3 * SKY),
        plane("1-1.E.SCI"),
        plane("1-1.E.FLG", flags(1, 2**24, 3)),
        plane("1-1.F.SCI"),
        plane("1-1.E.RMS", 2 * SKY),
        plane("1-1.F.FLG", flags(0, 1)),
        lazy=lazy,
    )
    assert (first.name, second.name, first.notes) == ("a [1-1.E.SCI]", "a [1-1.F.SCI]", ())
    assert isinstance(first.variance, np.ndarray) != lazy
    assert_array_equal(first.variance[1:, 2:], 4 * SKY[1:, 2:] ** 2)
    assert_array_equal(second.variance, 9 * SKY**2)
    assert (bad_pixels(first), bad_pixels(second), first.bad.dtype) == ([0, 2], [1], bool)


@pytest.mark.parametrize("name", [None, "CCD"])
def test_planes_marked_only_by_exttype(read, name):
    hdus = []
    for chip in (1, 2):
        hdus.append(plane(name, SKY * chip, EXTTYPE="IMAGE"))
        hdus.append(plane(name, flags(0, chip - 1, 4), EXTTYPE="MASK"))
        hdus.append(plane(name, SKY * 10 * chip, EXTTYPE="VARIANCE"))
    first, second = read(*hdus)
    assert_array_equal(second.variance, 10 * second.data)
    assert (bad_pixels(first), bad_pixels(second)) == ([2], [1, 2])


def test_planes_are_matched_by_version(read):
    first, second = read(
        plane("SCI", EXTVER=1), plane("SCI", EXTVER=2), plane("VAR", 2 * SKY, EXTVER=2)
    )
    assert (first.variance, first.bad) == (None, None)
    assert_array_equal(second.variance, 2 * SKY)


def test_doubtful_planes_are_copied_with_a_note_and_can_be_named(read, tmp_path):
    hdus = [plane(name) for name in ("READNOISE", "APERTURE", "FRINGES")]
    (image,) = read(primary(SKY.shape), *hdus, plane(None, flags(1)))
    assert image.origin.index == 0
    assert "not denoised: FRINGES, 4." in image.notes[0]
    gcbd.write(tmp_path / "out.fits", image)
    assert_array_equal(fits.getdata(tmp_path / "out.fits", "FRINGES"), SKY)
    assert gcbd.read(tmp_path / "a.fits", dataset="fringes")[0].origin.index == 3
    with pytest.raises(gcbd.GCBDError, match=r"Choose one of: .*FRINGES \(4×5\)"):
        gcbd.read(tmp_path / "a.fits", dataset="SCI")


def test_a_light_curve_s_aperture_is_no_image_but_a_weight_map_alone_is(read):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    with pytest.raises(gcbd.GCBDError, match="only tables, and APERTURE"):
        read(table, plane("APERTURE", flags(3)))
    assert "only WHT" in read(plane("WHT"))[0].notes[0]


@pytest.mark.parametrize(
    ("name", "cards", "power"),
    [
        *((name, {}, 2) for name in ("ERR", "RMS", "UNCERT")),
        *((name, {}, 1) for name in ("VAR", "STAT")),
        *((name, {}, -1) for name in ("WHT", "IVAR")),
        ("ERR", {"HDUCLAS3": "MSE"}, 1),
    ],
)
def test_each_kind_of_error_plane_becomes_variance(read, name, cards, power):
    tiny = SKY * np.float32(1e-25)  # whose square float32 cannot hold
    (image,) = read(plane("SCI"), plane(name, tiny, **cards))
    assert_allclose(image.variance, tiny.astype(float) ** power)
    assert not image.bad.any()


@pytest.mark.parametrize("kind", [StdDevUncertainty, VarianceUncertainty, InverseVariance])
def test_astropy_s_own_files(tmp_path, kind):
    uncertainty = VarianceUncertainty(SKY).represent_as(kind)
    CCDData(SKY, unit="adu", uncertainty=uncertainty, mask=SKY == 2).write(tmp_path / "a.fits")
    (image,) = gcbd.read(tmp_path / "a.fits")
    assert_allclose(image.variance, SKY, 1e-6)
    assert bad_pixels(image) == [1]


def test_no_weight_and_no_error_are_bad(read):
    weight, error = SKY.copy(), SKY.copy()
    weight[0, :2], error[0, 3] = (0, -1), np.nan
    (image,) = read(plane("SCI"), plane("ERR", error), plane("WHT", weight))
    assert bad_pixels(image) == [0, 1, 3]
    assert_array_equal(image.variance[1:], SKY[1:] ** 2)


@pytest.mark.parametrize(
    ("telescope", "science", "own", "bad"),
    [
        ("JWST", {}, {}, [0, 3]),
        ("any", {}, {}, [0, 1, 2, 3]),
        ("HST", {"SDQFLAGS": 4}, {}, [1]),
        ("LSST", {}, {"MP_BAD": 0, "MP_CR": 2, "MP_EDGE": 5}, [0, 1, 3]),
    ],
)
def test_bits_that_only_inform_are_not_bad(read, telescope, science, own, bad):
    quality = plane("DQ", flags(1, 4, 32, 2**31 + 1, dtype="u4"), **own)
    (image,) = read(primary(TELESCOP=telescope), plane("SCI", **science), quality)
    assert bad_pixels(image) == bad


RUBIN = ("NO_DATA", "INTERPOLATED", "COSMIC_RAY", "SATURATED", "DETECTION_EDGE", "DETECTED")


def test_rubin_s_bits_go_by_their_names(read):
    names = {f"MSKN{n:04d}": name for n, name in enumerate(RUBIN)}
    mask = plane("MASK", flags(1, 2, 4, 8, 16, 33, *[32] * 12), **names)
    (image,) = read(plane("IMAGE"), mask, plane("VARIANCE"))
    assert (bad_pixels(image), image.notes) == ([0, 1, 2, 3, 5], ())


@pytest.mark.parametrize("names", [{}, {"BIT2": "HOT", "BIT7": "OBJECT"}])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_an_unknown_bit_on_many_pixels_is_not_taken_for_bad(read, names, dtype):
    (image,) = read(plane("SCI"), plane("MASK", flags(128, 4, 128, 1, dtype=dtype), **names))
    assert bad_pixels(image) == [1, 3]
    assert image.notes == (
        "Extension MASK has bits of unknown meaning, which are taken to mark bad pixels, but for "
        "those that are set on many (bit 7 on about 10%).",
    )


def test_rare_unknown_bits_get_a_note_and_a_plain_mask_none(read):
    (bits,) = read(plane("SCI"), plane("DQ", flags(0, -(2**15), dtype="i2")))
    assert (bad_pixels(bits), "taken to mark bad pixels." in bits.notes[0]) == ([1], True)
    for value in (1, 255):
        (plain,) = read(plane("SCI"), plane("MASK", flags(*[value] * 8)))
        assert (bad_pixels(plain), plain.notes) == (list(range(8)), ())


def test_rubin_s_index_gives_the_places_in_the_result(read, tmp_path):
    columns = [fits.Column(name, "K", array=[0] * 4) for name in ("HDRADDR", "DATADDR", "DATSIZE")]
    columns += [fits.Column("ZIMAGE", "L", array=[False, True, True, False])]
    columns += [fits.Column("XTENSION", "8A", array=["IMAGE", *["BINTABLE"] * 3])]
    images = read(
        primary(INDXADDR=0, JSONADDR=0),
        fits.CompImageHDU(np.ones((90, 90), "f4"), name="IMAGE"),
        fits.CompImageHDU(np.zeros((90, 90), "i4"), name="MASK"),
        fits.BinTableHDU(name="JSON"),
        fits.BinTableHDU.from_columns(columns, name="INDEX"),
    )
    gcbd.write(tmp_path / "out.fits", images)
    content, header = (tmp_path / "out.fits").read_bytes(), fits.getheader(tmp_path / "out.fits")
    index = fits.BinTableHDU.fromstring(content[header["INDXADDR"] :]).data
    assert fits.BinTableHDU.fromstring(content[header["JSONADDR"] :]).name == "JSON"
    assert index["ZIMAGE"].tolist() == [False, False, True, False]
    assert (index["XTENSION"][1], index["HDRADDR"][3]) == ("IMAGE", header["JSONADDR"])
    assert_array_equal(index["HDRADDR"][1:], (index["DATADDR"] + index["DATSIZE"])[:-1])
    assert_array_equal(np.frombuffer(content, ">f4", 8100, index["DATADDR"][1]), 1)


def test_pypeit_s_science_has_its_variance_and_mask(read):
    names = {"BIT00": "BPM", "BIT01": "CR", "BIT04": "OFFSLITS"}
    others = (
        "SKYMODEL",
        "BKG_REDUX_SKYMODEL",
        "OBJMODEL",
        "IVARMODEL",
        "TILTS",
        "SCALEIMG",
        "WAVEIMG",
    )
    hdus = []
    for n in (1, 2):
        hdus += [plane(f"DET0{n}-SCIIMG"), plane(f"DET0{n}-IVARRAW", n / SKY)]
        hdus += [plane(f"DET0{n}-{name}") for name in others]
        hdus += [plane(f"DET0{n}-BPMMASK", flags(0, n, *[16] * 6 * n, dtype="i2"), **names)]
    first, second = read(*hdus)
    assert (first.name, second.name, first.notes) == ("a [DET01-SCIIMG]", "a [DET02-SCIIMG]", ())
    assert_allclose(second.variance, SKY / 2, 1e-6)
    assert (bad_pixels(first), bad_pixels(second)) == ([*range(1, 8)], [*range(1, 14)])


def test_unmarked_planes_of_several_kinds_are_science_with_a_note(read):
    assert read(plane("CCD1"), plane("CCD2"))[0].notes == ()
    first, _ = read(plane("FRAME"), plane("FRINGES"))
    assert "FRAME, FRINGES are all taken for it" in first.notes[0]


def test_blank_errors_and_a_mask_of_good_pixels_are_left_out_with_notes(read):
    (image,) = read(plane("SCI"), plane("ERR", 0 * SKY), plane("MASK", 1 - flags(1)))
    assert (image.variance, image.bad) == (None, None)
    assert [note.split()[1] for note in image.notes] == ["ERR", "MASK"]


@pytest.mark.parametrize("zero", [0, -128])
@pytest.mark.parametrize("blank", [0, 255])
def test_bytes_with_blank(read, tmp_path, zero, blank, lazy):
    stored = np.array([[0, 1], [200, 255]], np.uint8)
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BSCALE=1, BZERO=zero, BLANK=blank)
    gcbd.write(tmp_path / "out.fits", read(hdu, lazy=lazy))
    right = np.where(stored == blank, np.nan, stored.astype(float) + zero)
    assert_array_equal(fits.getdata(tmp_path / "out.fits"), right)


def test_bzip2(read, tmp_path, lazy):
    read(plane("SCI"), plane("ERR", 2 * SKY))
    (tmp_path / "a.fits.bz2").write_bytes(bz2.compress((tmp_path / "a.fits").read_bytes()))
    (image,) = gcbd.read(tmp_path / "a.fits.bz2", lazy=lazy)
    gcbd.write(tmp_path / "out.fits.bz2", replace(image, data=-image.data[...]))
    assert (tmp_path / "out.fits.bz2").read_bytes()[:2] == b"BZ"
    with fits.open(tmp_path / "out.fits.bz2") as hdus:
        assert_array_equal([hdus["SCI"].data, hdus["ERR"].data], [-SKY, 2 * SKY])
