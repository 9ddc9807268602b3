from dataclasses import replace

import numpy as np
import ome_types
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.files.tiff import writer as tiff_writer


def rewritten(source, name="out.tif", dtype=np.float32):
    images = [replace(i, data=np.asarray(i.data, dtype)) for i in gcbd.read(source)]
    gcbd.write(source.with_name(name), images)
    return validated(source.with_name(name))


def validated(path):
    """The open file. Its OME-XML, if it has any, is checked against OME's schema."""
    file = tifffile.TiffFile(path)
    if file.is_ome:
        ome_types.validate_xml(file.ome_metadata.encode())
    return file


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
        {"compression": "zstd", "rowsperstrip": 7, "byteorder": ">"},
        {"compression": "zlib", "volumetric": True, "tile": (5, 16, 32)},
        {"compression": "zlib", "photometric": "minisblack", "planarconfig": "separate"},
        {"tile": (16, 16)},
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


def test_three_frames_are_not_taken_for_colour_and_are_stored_as_they_came(tmp_path, pixels):
    options = {"photometric": "rgb", "planarconfig": "separate"}  # tifffile's choice for this shape
    tifffile.imwrite(tmp_path / "a.tif", pixels((3, 8, 9)), **options)
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert image.axes == "QYX"
    assert "give the axes SYX" in image.notes[0]
    with rewritten(tmp_path / "a.tif") as file:
        assert (len(file.pages), file.pages[0].photometric) == (1, tifffile.PHOTOMETRIC.RGB)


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


@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif"])
@pytest.mark.parametrize("frames", [(), (2,)])
def test_planar_rgb_stays_colour(tmp_path, pixels, name, frames):
    data = pixels((*frames, 3, 8, 9), "uint8")
    options = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    tifffile.imwrite(tmp_path / "in.tif", data, **options)
    with rewritten(tmp_path / "in.tif", name, np.uint8) as file:
        assert (file.pages[0].photometric, file.pages[0].axes) == (tifffile.PHOTOMETRIC.RGB, "SYX")
        assert_array_equal(file.asarray(), data)
    assert gcbd.read(tmp_path / name)[0].axes.endswith("SYX")


@pytest.mark.parametrize(("dtype", "wider"), [("i8", "f8"), ("u8", "f8"), ("f2", "f4")])
def test_types_that_ome_lacks_keep_their_values(tmp_path, pixels, dtype, wider):
    data = pixels((2, 8, 9), dtype if dtype == "f2" else "u4").astype(dtype)
    for name, stored in (("a.ome.tif", wider), ("a.tif", dtype)):
        gcbd.write(tmp_path / name, gcbd.Image(data, "ZYX", scale=(2, 1, 1)))
        with validated(tmp_path / name) as file:
            assert_array_equal(file.asarray(), data.astype(stored), strict=True)
        assert gcbd.read(tmp_path / name)[0].scale == (2, 1, 1)


def test_integers_that_ome_would_round_are_refused(tmp_path):
    with pytest.raises(gcbd.GCBDError, match="no 64-bit integers"):
        gcbd.write(tmp_path / "a.ome.tif", gcbd.Image(np.full((4, 5), 2**53 + 1), "YX"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("unit", ["second", "micrometer", "deg", "pixel"])
def test_ome_xml_is_valid_whatever_the_units_and_names(tmp_path, pixels, unit):
    image = gcbd.Image(pixels((2, 3, 2, 8, 9)), "TZCYX", "<\x01>", (2,) * 5, (unit,) * 5)
    gcbd.write(tmp_path / "a.ome.tif", replace(image, channel_names=("α & β", "\x1b")))
    with validated(tmp_path / "a.ome.tif") as file:
        assert_array_equal(file.asarray(), image.data)


@pytest.mark.parametrize("name", ["out.tif", "out.ome.tif"])
@pytest.mark.parametrize(("c0", "c1", "dtype"), [(-32768, 1, "int16"), (-100, 0.5, "float32")])
def test_imagej_s_calibration_is_applied_once(tmp_path, pixels, lazy, name, c0, c1, dtype):
    stored = pixels((5, 8, 9))
    metadata = {"cf": 0, "c0": c0, "c1": c1, "vunit": "HU", "min": 32000, "max": 33000}
    tifffile.imwrite(tmp_path / "in.tif", stored, imagej=True, metadata=metadata)
    values = (c0 + c1 * stored.astype(float)).astype(dtype)
    (image,) = gcbd.read(tmp_path / "in.tif", lazy=lazy)
    assert_array_equal(image.data[1:], values[1:], strict=True)
    with rewritten(tmp_path / "in.tif", name, dtype) as file:
        assert_array_equal(file.asarray(), values, strict=True)
        assert not {"cf", "c0", "min"} & set(file.imagej_metadata or ())
    assert_array_equal(gcbd.read(tmp_path / name)[0].data, values)


def test_imagej_s_curved_calibration_is_carried_over(tmp_path, pixels):
    metadata = {"cf": 1, "c0": 1, "c1": 2, "c2": 3, "vunit": "OD"}
    tifffile.imwrite(tmp_path / "in.tif", pixels((8, 9)), imagej=True, metadata=metadata)
    assert "is a curve" in gcbd.read(tmp_path / "in.tif")[0].notes[0]
    with rewritten(tmp_path / "in.tif", dtype=np.uint16) as file:
        assert metadata.items() <= file.imagej_metadata.items()
        assert_array_equal(file.asarray(), pixels((8, 9)))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("frame", "axes"), [((8, 9), "QYX"), ((8, 9, 3), "QYXS")])
def test_frames_written_one_by_one_are_a_stack(tmp_path, pixels, lazy, compression, frame, axes):
    data = pixels((5, *frame), "uint8")
    for plane in data:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True, compression=compression)
    (image,) = gcbd.read(tmp_path / "a.tif", lazy=lazy)
    assert (image.name, image.axes) == ("a", axes)
    assert_array_equal(image.data[1:, 2:], data[1:, 2:])


def test_images_that_were_written_as_several_stay_several(tmp_path, pixels):
    gcbd.write(tmp_path / "ours.tif", [gcbd.Image(pixels((8, 9)), "YX")] * 2)
    for name in ("cells", "nuclei"):
        tifffile.imwrite(
            tmp_path / "named.tif", pixels((8, 9)), append=True, metadata={"name": name}
        )
    assert len(gcbd.read(tmp_path / "ours.tif")) == len(gcbd.read(tmp_path / "named.tif")) == 2


def write_stopped_ome(path, data, planes):
    """The XML describes all of `data`, and only its first planes are written."""
    times = np.repeat(0.5 * np.arange(len(data)), np.prod(data.shape[1:3])).tolist()
    xml, stored = tifffile.OmeXml(), (len(times), 1, 1, *data.shape[-2:], 1)
    xml.addimage(data.dtype, data.shape, stored, axes="TZCYX", Plane={"DeltaT": times})
    taken = data.reshape(-1, *data.shape[-2:])[:planes]
    options = {"photometric": "minisblack", "metadata": None}
    tifffile.imwrite(path, taken, description=xml.tostring(), **options)


@pytest.mark.parametrize(("planes", "frames", "slices"), [(12, 2, 3), (17, 2, 3), (5, 1, 2)])
def test_an_ome_acquisition_that_stopped_early(tmp_path, pixels, lazy, planes, frames, slices):
    data = pixels((5, 3, 2, 8, 9))
    write_stopped_ome(tmp_path / "a.ome.tif", data, planes)
    (image,) = gcbd.read(tmp_path / "a.ome.tif", lazy=lazy)
    assert_array_equal(image.data, data[:frames, :slices], strict=True)
    assert image.step("T") == (0.5, "second")
    assert f"{2 * frames * slices} of its 30 planned planes" in image.notes[0]
    with rewritten(tmp_path / "a.ome.tif") as file:
        assert file.ome_metadata.count("<Plane ") == 2 * frames * slices


def test_an_acquisition_without_one_whole_frame_is_refused(tmp_path, pixels):
    write_stopped_ome(tmp_path / "a.ome.tif", pixels((5, 3, 2, 8, 9)), 1)
    with pytest.raises(gcbd.GCBDError, match="planes that are missing"):
        gcbd.read(tmp_path / "a.ome.tif")


def test_a_grey_palette_may_lend_entries_to_a_caption(tmp_path, pixels):
    table = np.tile(257 * np.arange(256, dtype="uint16"), (3, 1))
    table[:, 9::9] = pixels((3, 28))
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9), "uint8"), colormap=table)
    assert_array_equal(gcbd.read(tmp_path / "a.tif")[0].data, pixels((8, 9), "uint8"))
    tifffile.imwrite(
        tmp_path / "shuffled.tif", np.eye(8, dtype="u1"), colormap=np.roll(table, 99, 1)
    )
    with pytest.raises(gcbd.GCBDError, match="palette"):
        gcbd.read(tmp_path / "shuffled.tif")


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("counts", ["images=3500", "images=3500\nframes=3500"])
@pytest.mark.parametrize("shape", [(8, 9), (5, 8, 9)])
def test_whole_pages_under_a_stale_imagej_count(tmp_path, pixels, shape, counts, compression):
    options = {"compression": compression, "resolution": (4, 4), "metadata": None}
    text = f"ImageJ=1.52\n{counts}\nunit=nm\n"
    tifffile.imwrite(tmp_path / "a.tif", pixels(shape), description=text, **options)
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert_array_equal(image.data, pixels(shape), strict=True)
    assert image.step("X") == (0.25, "nanometer")
    assert "lists 3500 images" in image.notes[0]
    gcbd.write(tmp_path / "out.tif", image)
    assert gcbd.read(tmp_path / "out.tif")[0].notes == ()
