"""Channels' display colours."""

from dataclasses import replace

import numpy as np
import ome_types
import pytest
import tifffile

import napari_gcbd as gcbd

COLOURS = ("#ff8000", "#0010ff")


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".ome.zarr", ".h5"])
@pytest.mark.parametrize(("axes", "dtype"), [("ZCYX", "float32"), ("QCYX", "float64")])
def test_colours_survive(tmp_path, pixels, suffix, axes, dtype):
    image = gcbd.Image(pixels((3, 2, 8, 9), dtype), axes, channel_colours=COLOURS)
    gcbd.write(tmp_path / f"a{suffix}", image)
    assert gcbd.read(tmp_path / f"a{suffix}")[0].channel_colours == COLOURS


def test_other_readers_see_them(tmp_path, pixels):
    image = gcbd.Image(pixels((2, 8, 9), "float32"), "CYX", channel_colours=COLOURS)
    gcbd.write(tmp_path / "a.ome.tif", image)
    channels = ome_types.from_tiff(tmp_path / "a.ome.tif").images[0].pixels.channels
    assert [c.color.as_rgb_tuple() for c in channels] == [(255, 128, 0), (0, 16, 255)]
    gcbd.write(tmp_path / "a.tif", image)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.imagej_metadata["mode"] == "composite"
        assert file.imagej_metadata["LUTs"][0][:, [0, -1]].T.tolist() == [[0, 0, 0], [255, 128, 0]]


def test_a_lookup_table_is_kept_unless_its_colour_changes(tmp_path, pixels):
    curved = np.uint8(255 * np.linspace(0, 1, 256) ** np.c_[[0.5, 1, 2]])
    metadata = {"axes": "CYX", "LUTs": [curved, curved]}
    tifffile.imwrite(tmp_path / "a.tif", pixels((2, 8, 9), "uint8"), imagej=True, metadata=metadata)
    (image,) = gcbd.read(tmp_path / "a.tif")
    gcbd.write(tmp_path / "b.tif", image)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        np.testing.assert_array_equal(file.imagej_metadata["LUTs"][1], curved)
    gcbd.write(tmp_path / "c.tif", replace(image, channel_colours=COLOURS))
    assert gcbd.read(tmp_path / "c.tif")[0].channel_colours == COLOURS
    with pytest.raises(gcbd.GCBDError, match="#rrggbb"):
        gcbd.write(tmp_path / "d.tif", replace(image, channel_colours=("#12", "mauve")))


@pytest.mark.parametrize(
    ("name", "colours"),
    [
        ("microscopy/2ch_ij.tif", ("#ff0000", "#00ff00")),
        ("microscopy/cluster.nd2", ("#78e90f", "#fe0100")),
        ("microscopy/toxo.dv", ("#00ff00", "#ff0000")),
        ("microscopy/s_1_t_1_c_1_z_1.czi", ("#ffffff",)),
        ("microscopy/multi-channel.ome.tif", None),
        ("vendors/zeiss.lsm", ("#ff0000",)),
    ],
)
def test_real_files(shared_data, name, colours):
    assert gcbd.read(shared_data / "files" / name, lazy=True)[0].channel_colours == colours
