"""Files as instruments and archives wrote them, against each format's own library."""

import shutil

import liffile
import mrc
import mrcfile
import nd2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

NO_IMAGE = {
    "chandra_time.fits": "only tables",
    "random_groups.fits": "random groups",
    "ngc0925_na.fits.gz": "no pixels",
}
LAYOUT = {"SIMPLE", "EXTEND", "BITPIX", "PCOUNT", "GCOUNT", "XTENSION", "BSCALE", "BZERO", "BLANK"}
STALE = {"CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "DATAMEAN", "GOODMIN", "GOODMAX", "GOODMEAN"}


@pytest.fixture
def microscopy(shared_data):
    return shared_data / "files" / "microscopy"


def assert_reads_as(path, *arrays):
    for lazy in (False, True):
        for image, array in zip(gcbd.read(path, lazy=lazy), arrays, strict=True):
            window = tuple(slice(length // 3, None) for length in array.shape)
            assert image.data.dtype.name == array.dtype.name, path
            assert_array_equal(image.data[window], array[window], err_msg=path.name)
            assert_array_equal(image.data, array, err_msg=path.name)


def cards(header):
    left_out = LAYOUT | STALE | {"IRAF-MIN", "IRAF-MAX", ""}
    return [
        card.image
        for card in header.cards
        if card.keyword[:5] != "NAXIS" and card.keyword not in left_out
    ]


def test_fits_files_give_astropy_s_values_and_keep_their_cards(shared_data, tmp_path):
    paths = [p for p in (shared_data / "files/fits").glob("*.fits*") if p.name not in NO_IMAGE]
    assert paths
    for path in paths:
        images, out = gcbd.read(path), tmp_path / f"{path.name}.fits"
        gcbd.write(out, images)
        with fits.open(path) as old, fits.open(out) as new:
            assert len(new) == len(old)
            for index in (image.origin.index for image in images):
                assert cards(new[index].header) == cards(old[index].header), path
            for written in (path, out):
                assert_reads_as(written, *(old[image.origin.index].data for image in images))


@pytest.mark.parametrize("name", NO_IMAGE)
def test_fits_files_without_an_image_are_refused_with_the_reason(shared_data, name):
    with pytest.raises(gcbd.GCBDError, match=f"holds no image: .*{NO_IMAGE[name]}"):
        gcbd.read(shared_data / "files/fits" / name)


def test_tiff_files_give_tifffile_s_values_and_keep_their_description(microscopy, tmp_path):
    paths = list(microscopy.rglob("*.tif*"))
    assert paths
    for path in paths:
        with tifffile.TiffFile(path) as file:
            arrays = [series.asarray() for series in file.series]
        assert_reads_as(path, *arrays)
        gcbd.write(tmp_path / path.name, gcbd.read(path))
        for old, new in zip(gcbd.read(path), gcbd.read(tmp_path / path.name), strict=True):
            assert (new.axes, new.units, new.channel_names) == (
                old.axes,
                old.units,
                old.channel_names,
            )
            assert new.scale == pytest.approx(old.scale)
            assert_array_equal(new.data, old.data)


@pytest.mark.parametrize(
    ("name", "axes", "shape", "letter", "step"),
    [
        ("zeiss.lsm", "YX", (512, 512), "X", (0.6919, "micrometer")),
        # Its tag says 5.825 nm, for a screen twice as wide. Its bar of 200 nm is 17 pixels long.
        ("zeiss_sem.tif", "YX", (384, 512), "X", (11.65, "nanometer")),
        ("scanimage.tif", "TYX", (30, 64, 64), "T", (1 / 8.138, "second")),
    ],
)
def test_instruments_tiff_files(shared_data, name, axes, shape, letter, step):
    path = shared_data / "files" / "vendors" / name
    assert_reads_as(path, tifffile.imread(path))
    (image,) = gcbd.read(path)
    assert (image.axes, image.shape, image.notes) == (axes, shape, ())
    assert image.step(letter) == (pytest.approx(step[0], rel=1e-4), step[1])


def test_leica_s_side_views(shared_data):
    path = shared_data / "files/vendors/leica_xzt.lif"
    assert_reads_as(path, *(liffile.imread(path, number) for number in range(3)))
    xzt, xzy, xz = gcbd.read(path)
    assert [(image.axes, image.shape[:-2]) for image in (xzt, xzy, xz)] == [
        ("TCYX", (20, 2)),
        ("ZCYX", (23, 2)),
        ("CYX", (2,)),
    ]
    assert xzt.scale == pytest.approx((0.53, 1, 0.14028, 0.14028), rel=1e-4)
    assert xzy.scale == pytest.approx((0.22906, 1, 0.14028, 0.14028), rel=1e-4)


def test_ome_zarr_0_6(shared_data):
    (image,) = gcbd.read(shared_data / "files/vendors/ngff_0_6.ome.zarr")
    assert (image.axes, image.shape, image.notes) == ("TZYX", (9, 4, 64, 64), ())
    assert (image.scale, image.translate) == ((2, 2, 0.5, 0.5), (0, 0, 10, 10))
    assert image.units == ("second", *["micrometer"] * 3)


def test_rubin_s_detected_sources_are_not_bad(shared_data):
    path = shared_data / "files/vendors/rubin_dp2.fits"
    (image,) = gcbd.read(path)
    assert (fits.getdata(path, "MASK").any(), image.bad.any(), image.notes) == (True, False, ())
    assert_array_equal(image.variance, fits.getdata(path, "VARIANCE"))


def test_a_microscope_s_mrc(shared_data):
    (image,) = gcbd.read(shared_data / "files/vendors/haadf.mrc")
    assert (image.shape, image.step("X")) == (
        (16, 16),
        (pytest.approx(56.79, abs=0.01), "angstrom"),
    )


def test_a_set_of_files_with_one_missing_is_refused(microscopy, tmp_path):
    first, *others = sorted((microscopy / "multifile_ome").iterdir())
    for path in (first, *others[1:]):
        shutil.copyfile(path, tmp_path / path.name)
    with pytest.raises(gcbd.GCBDError, match="planes that are missing"):
        gcbd.read(tmp_path / first.name)


def test_a_grey_czi_equals_its_ome_export(microscopy):
    export = microscopy / "s_1_t_1_c_1_z_1.ome.tiff"
    assert_reads_as(microscopy / "s_1_t_1_c_1_z_1.czi", tifffile.imread(export))
    (image,) = gcbd.read(microscopy / "s_1_t_1_c_1_z_1.czi")
    assert image.scale == pytest.approx(gcbd.read(export)[0].scale)


def test_a_colour_czi_is_turned_to_rgb(microscopy):
    from pylibCZIrw import czi

    with czi.open_czi(str(microscopy / "RGB-multichannel.czi")) as file:
        bgr = np.stack([file.read(plane={"C": channel}) for channel in range(7)])
    assert_reads_as(microscopy / "RGB-multichannel.czi", bgr[..., ::-1])


def test_nd2(microscopy):
    assert_reads_as(microscopy / "cluster.nd2", nd2.imread(microscopy / "cluster.nd2"))
    (image,) = gcbd.read(microscopy / "cluster.nd2")
    assert (image.axes, image.step("Z")) == ("TZCYX", (0.5, "micrometer"))


@pytest.mark.parametrize(("name", "x"), [("EMD-3197.map", 11.4), ("EMD-3001.map", 0.45875)])
def test_mrc_columns_take_the_size_of_the_cell_axis_they_run_along(microscopy, name, x):
    assert_reads_as(microscopy / name, mrcfile.read(microscopy / name))
    assert gcbd.read(microscopy / name)[0].step("X") == (pytest.approx(x), "angstrom")


def test_deltavision(microscopy):
    with mrc.DVFile(microscopy / "toxo.dv") as file:
        assert_reads_as(microscopy / "toxo.dv", file.asarray())
    (image,) = gcbd.read(microscopy / "toxo.dv")
    assert (image.axes, image.channel_names) == ("CZYX", ("525 nm", "632 nm"))
