from dataclasses import replace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.files import tiff_writer


def rewritten(source, name="out.tif", dtype=np.float32):
    images = [replace(i, data=np.asarray(i.data, dtype)) for i in gcbd.read(source)]
    gcbd.write(source.with_name(name), images)
    return tifffile.TiffFile(source.with_name(name))


@pytest.fixture
def hyperstack(tmp_path, pixels):
    metadata = {"axes": "TZCYX", "spacing": 0.3, "unit": "\\u00B5m", "finterval": 2.5}
    metadata |= {"Labels": ["DAPI", "GFP"] * 6, "Info": "notes", "mode": "composite"}
    path = tmp_path / "in.tif"
    data = pixels((2, 3, 2, 8, 9))
    tifffile.imwrite(path, data, imagej=True, resolution=(10, 10), metadata=metadata)
    return path


def test_a_hyperstack_stays_one(hyperstack):
    (image,) = gcbd.read(hyperstack)
    assert image.scale == (2.5, 0.3, 1, 0.1, 0.1)
    assert image.units == ("second", "micrometer", "pixel", "micrometer", "micrometer")
    assert image.channel_names == ("DAPI", "GFP")
    with rewritten(hyperstack) as file:
        kept = [
            file.imagej_metadata[key] for key in ("spacing", "unit", "finterval", "Info", "mode")
        ]
        assert kept == [0.3, "micron", 2.5, "notes", "composite"]
        assert (file.series[0].axes, file.pages[0].resolution) == ("TZCYX", (10, 10))
        assert_array_equal(file.asarray(), image.data)


def test_a_type_that_imagej_lacks_goes_to_ome(hyperstack):
    with rewritten(hyperstack, dtype=np.float64) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeZ"], pixels["PhysicalSizeZUnit"]) == (0.3, "µm")
    assert [channel["Name"] for channel in pixels["Channel"]] == ["DAPI", "GFP"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif"])
def test_files_past_the_reach_of_classic_tiff(hyperstack, monkeypatch, name):
    monkeypatch.setattr(tiff_writer, "_CLASSIC_BYTES", 100)
    with rewritten(hyperstack, name) as file:
        assert file.is_bigtiff or len(file.pages) == 1
    assert_array_equal(gcbd.read(hyperstack.with_name(name))[0].data, tifffile.imread(hyperstack))


def test_ome_keeps_wavelengths_plane_times_and_every_series(tmp_path, pixels):
    metadata = {"axes": "CYX", "PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm"}
    metadata |= {"Channel": {"EmissionWavelength": [460, 520]}, "Plane": {"DeltaT": [0, 0.5]}}
    with tifffile.TiffWriter(tmp_path / "in.ome.tif") as file:
        file.write(pixels((2, 8, 9)), metadata=metadata)
        file.write(pixels((6, 7)))
    with rewritten(tmp_path / "in.ome.tif") as file:
        first = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"][0]["Pixels"]
        assert_array_equal(file.series[1].asarray(), pixels((6, 7)))
    assert (first["PhysicalSizeX"], first["PhysicalSizeXUnit"]) == (80, "nm")
    assert [channel["EmissionWavelength"] for channel in first["Channel"]] == [460, 520]
    assert [plane["DeltaT"] for plane in first["Plane"]] == [0, 0.5]


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "tile": (16, 16)},
        {"bigtiff": True, "metadata": None},
        {"compression": "zlib", "metadata": None},
    ],
    ids=str,
)
def test_windows_of_any_storage(tmp_path, pixels, options):
    data = pixels((12, 40, 50))
    tifffile.imwrite(tmp_path / "a.tif", data, **options)
    (image,) = gcbd.read(tmp_path / "a.tif", lazy=True)
    assert (image.axes, image.data.dtype) == ("QYX", np.dtype("=u2"))
    for key in (..., -1, np.s_[2:9, 10:33, 17:], np.s_[::-2, 3, ::7], np.s_[..., 4], np.s_[3:3]):
        assert_array_equal(image.data[key], data[key])


def test_a_pyramid_gives_its_levels(tmp_path, pixels):
    data = pixels((64, 64))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(data, subifds=1, tile=(16, 16), compression="zlib")
        file.write(data[::2, ::2], subfiletype=1, tile=(16, 16), compression="zlib")
    (image,) = gcbd.read(tmp_path / "a.ome.tif", lazy=True)
    assert_array_equal(image.data[5:], data[5:])
    assert_array_equal(image.levels[0][5:], data[10::2, ::2])
    assert_array_equal(image.levels[0], data[::2, ::2])


def test_three_frames_are_not_taken_for_colour(tmp_path, pixels):
    options = {"photometric": "rgb", "planarconfig": "separate"}  # tifffile's choice for this shape
    tifffile.imwrite(tmp_path / "a.tif", pixels((3, 8, 9)), **options)
    assert gcbd.read(tmp_path / "a.tif")[0].axes == "QYX"


def test_a_screen_resolution_is_kept_but_is_no_pixel_size(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "in.tif", pixels((8, 9)), resolution=(72, 72))
    assert gcbd.read(tmp_path / "in.tif")[0].scale is None
    with rewritten(tmp_path / "in.tif") as file:
        assert file.pages[0].resolution == (72, 72)


def test_palette_indices_are_refused_and_a_lookup_table_is_not(tmp_path, pixels):
    data, ramp = pixels((8, 9), "uint8"), np.outer([0, 257, 0], np.arange(256)).astype("uint16")
    tifffile.imwrite(tmp_path / "green.tif", data, colormap=ramp)
    tifffile.imwrite(tmp_path / "palette.tif", data, colormap=pixels((3, 256)))
    assert_array_equal(gcbd.read(tmp_path / "green.tif")[0].data, data)
    with pytest.raises(gcbd.GCBDError, match="palette"):
        gcbd.read(tmp_path / "palette.tif")


def test_a_file_reached_through_a_link_is_one_file(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9)), compression="zlib")
    (tmp_path / "link.tif").symlink_to(tmp_path / "a.tif")
    assert gcbd.read(tmp_path / "link.tif")[0].origin.files == (tmp_path / "link.tif",)


@pytest.mark.parametrize("labels", [["only"], ["first", "second"]])
def test_imagej_s_display_settings_and_overlays_are_kept(tmp_path, pixels, labels):
    count = len(labels)
    metadata = {"Labels": labels, "LUTs": list(pixels((count, 3, 256), "uint8")), "xorigin": 4}
    metadata |= {"Ranges": (0.0, 9.0) * count, "Overlays": [b"Iout" + bytes(60)] * count}
    tifffile.imwrite(tmp_path / "in.tif", pixels((count, 8, 9)), imagej=True, metadata=metadata)
    with tifffile.TiffFile(tmp_path / "in.tif") as old, rewritten(tmp_path / "in.tif") as new:
        for key in metadata:
            assert_array_equal(new.imagej_metadata[key], old.imagej_metadata[key])
