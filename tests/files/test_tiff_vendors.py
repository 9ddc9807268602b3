"""Instruments' TIFF files, built here from their makers' descriptions."""

import itertools
import json
import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

CHANNELS = ("DAPI", "GFP")


def write_micromanager(path, data, *, stop=None, only=None, interval=2500, size=0.325):
    """`data` has axes of time, position, channel, Y and X. Planes from `stop` on are not taken."""
    frames, positions, channels, height, width = data.shape
    summary = {"MicroManagerVersion": "2.0", "Frames": frames, "Positions": positions, "Slices": 1}
    summary |= {"Channels": channels, "ChNames": CHANNELS, "Interval_ms": interval}
    summary = json.dumps(summary).encode().ljust(400)
    places = list(itertools.product(*map(range, data.shape[:3])))[:stop]
    places = [place for place in places if only in (None, place[1])]
    first = 48 + len(summary) + 20 * len(places)
    index, body = b"", b""
    for number, (t, p, c) in enumerate(places):
        start, plane = first + len(body), data[t, p, c].astype("<u2").tobytes()
        own = json.dumps({"PixelSizeUm": size, "ElapsedTime-ms": 7 + 40 * t}).encode().ljust(60)
        extra = struct.pack("<II", round(1e6 / (size or 1)), 100) + own + b"ImageJ=1.5\nunit=um\n\0"
        at = start + 162 + len(plane)
        tags = [(256, 4, 1, width), (257, 4, 1, height), (258, 3, 1, 16), (262, 3, 1, 1)]
        tags += [(270, 2, 20, at + 68), (273, 4, 1, start + 162), (277, 3, 1, 1)]
        tags += [(278, 4, 1, height), (279, 4, 1, len(plane)), (282, 5, 1, at), (283, 5, 1, at)]
        tags += [(296, 3, 1, 3), (51123, 2, 60, at + 8)]
        following = at + len(extra) if number + 1 < len(places) else 0
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        body += struct.pack("<I", following) + plane + extra
        index += struct.pack("<5I", c, 0, t, p, start)
    marks = (54773648, 40 + len(summary), 483765892, 0, 99384722, 0, 2355492, len(summary))
    head = b"II*\0" + struct.pack("<9I", first, *marks) + summary
    path.write_bytes(head + struct.pack("<II", 3453623, len(places)) + index + body)
    return path


@pytest.fixture
def stack_file(tmp_path):
    return tmp_path / "a_MMStack_Pos0.ome.tif"


@pytest.mark.parametrize(("interval", "seconds"), [(2500, 2.5), (0, 0.04)])
def test_micromanager_gives_size_names_and_time(stack_file, pixels, lazy, interval, seconds):
    data = pixels((4, 1, 2, 8, 9))
    (image,) = gcbd.read(write_micromanager(stack_file, data, interval=interval), lazy=lazy)
    assert (image.axes, image.channel_names, image.notes) == ("TCYX", CHANNELS, ())
    assert image.scale == pytest.approx((seconds, 1, 0.325, 0.325))
    assert image.units == ("second", "pixel", "micrometer", "micrometer")
    assert_array_equal(image.data[1:, :, 2:5], data[1:, 0, :, 2:5])
    for name in ("out.tif", "out.ome.tif"):
        gcbd.write(stack_file.with_name(name), image)
        (back,) = gcbd.read(stack_file.with_name(name))
        assert (back.scale, back.channel_names) == (pytest.approx(image.scale), CHANNELS)


def test_an_uncalibrated_micromanager_stack_has_no_pixel_size(stack_file, pixels):
    (image,) = gcbd.read(write_micromanager(stack_file, pixels((2, 1, 2, 8, 9)), size=0))
    assert image.step("X") is None


def test_pixels_per_centimeter_under_imagej_s_um(tmp_path, pixels):
    options = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9)), description="ImageJ=1\nunit=um", **options)
    assert gcbd.read(tmp_path / "a.tif")[0].step("X") == (0.5, "micrometer")


@pytest.mark.parametrize(("stop", "frames"), [(None, [3, 3]), (7, [2, 1]), (3, [1])])
def test_stage_positions_are_separate_images(stack_file, pixels, stop, frames):
    data = pixels((3, 2, 2, 8, 9))
    images = gcbd.read(write_micromanager(stack_file, data, stop=stop))
    assert [image.length("T") for image in images] == frames
    for position, image in enumerate(images):
        assert_array_equal(image.data.squeeze(), data[: frames[position], position].squeeze())
        assert bool(image.notes) == bool(stop)


@pytest.mark.parametrize(("stop", "lost_bytes"), [(6, 0), (7, 0), (None, 1000)])
def test_micromanager_stopped_early_or_killed(stack_file, pixels, stop, lost_bytes):
    data = pixels((5, 1, 2, 8, 9))
    content = write_micromanager(stack_file, data, stop=stop).read_bytes()
    stack_file.write_bytes(content[: len(content) - lost_bytes])
    (image,) = gcbd.read(stack_file)
    assert_array_equal(image.data, data[:3, 0])
    assert "6 of its 10 planned planes" in image.notes[0]


def write_scanimage(path, pages, settings, first_frame=None):
    software = "\n".join(f"SI.{name} = {value}" for name, value in settings.items())
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for number, page in enumerate(pages):
            text = first_frame and f"frameNumberAcquisition = {first_frame + number // 2}\n"
            file.write(page, software=software, description=text, metadata=None)
    return path


SCAN = {
    "hChannels.channelSave": "[1;2]",
    "hRoiManager.scanFramePeriod": 0.05,
    "hRoiManager.imagingFovUm": "[-9 -4;9 -4;9 4;-9 4]",
    "hStackManager.stackZStepSize": 5,
}
SLICES = {"hStackManager.numSlices": 3, "hStackManager.framesPerSlice": 4}
VOLUMES = SLICES | {"hFastZ.enable": "true", "hStackManager.framesPerSlice": 1}


@pytest.mark.parametrize(
    ("settings", "pages", "axes", "shape", "seconds"),
    [
        ({"hStackManager.framesPerSlice": "Inf"}, 24, "TCYX", (12, 2), 0.05),
        ({"hStackManager.framesPerSlice": 600}, 23, "TCYX", (11, 2), 0.05),
        ({"hScan2D.logAverageFactor": 4}, 24, "TCYX", (12, 2), 0.2),
        (SLICES | {"hStackManager.enable": "false"}, 24, "TCYX", (12, 2), 0.05),
        (SLICES, 24, "ZTCYX", (3, 4, 2), 0.05),
        (SLICES, 19, "ZTCYX", (2, 4, 2), 0.05),
        (VOLUMES, 24, "TZCYX", (4, 3, 2), 0.15),
        (VOLUMES | {"hFastZ.numDiscardFlybackFrames": 1}, 24, "TZCYX", (3, 4, 2), 0.2),
    ],
)
def test_scanimage_s_pages_take_their_axes(tmp_path, pixels, settings, pages, axes, shape, seconds):
    data, whole = pixels((pages, 8, 9), "int16"), np.prod(shape)
    (image,) = gcbd.read(write_scanimage(tmp_path / "a.tif", data, SCAN | settings))
    assert (image.axes, bool(image.notes)) == (axes, whole < pages)
    assert_array_equal(image.data, data[:whole].reshape(*shape, 8, 9))
    assert image.step("T") == (pytest.approx(seconds), "second")
    assert (image.step("X"), image.step("Y")) == ((2, "micrometer"), (1, "micrometer"))
    assert image.step("Z") == ((5, "micrometer") if "Z" in axes else None)


def write_split(folder, data, settings, numbered=True):
    """Files of five frames, each of two channels."""
    settings = SCAN | settings | {"hScan2D.logFramesPerFile": 5}
    return [
        write_scanimage(
            folder / f"m_00001_{n + 1:05}.tif",
            data[10 * n : 10 * n + 10],
            settings,
            5 * n + 1 if numbered else None,
        )
        for n in range(-(-len(data) // 10))
    ]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize(
    ("settings", "axes", "shape"), [(VOLUMES, "TZCYX", (4, 3, 2)), (SLICES, "ZTCYX", (3, 4, 2))]
)
def test_a_recording_split_inside_a_volume_is_read_whole(
    tmp_path, pixels, lazy, settings, axes, shape, numbered
):
    data = pixels((24, 8, 9), "int16")
    files = write_split(tmp_path, data, settings, numbered)
    (tmp_path / "m_00001_00004.tif").touch()
    for file in files:
        (image,) = gcbd.read(file, lazy=lazy)
        assert (image.axes, sorted(image.origin.files)) == (axes, files)
        assert image.notes == ("It is one of the 3 files of a recording, which is read whole.",)
        assert_array_equal(image.data, data.reshape(*shape, 8, 9))


def test_a_recording_without_its_first_file_begins_at_a_whole_volume(tmp_path, pixels):
    data = pixels((24, 8, 9), "int16")
    first, second, _ = write_split(tmp_path, data, VOLUMES)
    first.unlink()
    (image,) = gcbd.read(second)
    assert_array_equal(image.data, data.reshape(4, 3, 2, 8, 9)[2:])
    assert "first 2 planes are left out" in image.notes[1]


def test_files_that_do_not_follow_on_or_need_not_are_read_alone(tmp_path, pixels):
    data = pixels((20, 8, 9), "int16")
    for file, part in zip(write_split(tmp_path, data, {}), np.split(data, 2), strict=True):
        assert_array_equal(gcbd.read(file)[0].data, part.reshape(5, 2, 8, 9))
    settings = SCAN | VOLUMES | {"hScan2D.logFramesPerFile": 1000}
    files = [write_scanimage(tmp_path / f"day1_00{n}.tif", data[:6], settings, 1) for n in (1, 2)]
    assert [gcbd.read(file)[0].origin.files for file in files] == [(file,) for file in files]


@pytest.mark.parametrize(("frames", "lost_bytes"), [(4, 0), (5, 0), (12, 0), (12, 20)])
def test_a_classic_scanimage_file_with_each_header_before_its_pixels(
    tmp_path, pixels, frames, lost_bytes
):
    data, text = pixels((frames, 8, 9), "<u2"), b"state.acq.frameRate=8\r\0\0"
    content = b"II*\0" + struct.pack("<I", 8)
    for number, plane in enumerate(data, 1):
        at = len(content) + 102
        tags = [(256, 4, 1, 9), (257, 4, 1, 8), (258, 3, 1, 16), (262, 3, 1, 1)]
        tags += [(270, 2, len(text), at), (273, 4, 1, at + len(text)), (278, 4, 1, 8)]
        tags += [(279, 4, 1, plane.nbytes)]
        following = at + len(text) + plane.nbytes if number < frames else 0
        content += struct.pack("<H", 8) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        content += struct.pack("<I", following) + text + plane.tobytes()
    (tmp_path / "a.tif").write_bytes(content[: len(content) - lost_bytes])
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert (image.axes, bool(image.notes)) == ("TYX", bool(lost_bytes))
    assert_array_equal(image.data, data[:-1] if lost_bytes else data)


def text_tag(code, text):
    return {"extratags": [(code, "s", 0, text, True)]}


def record_tag(code, layout, **values):
    record = np.zeros((), np.dtype(layout).newbyteorder("<"))
    for name, value in values.items():
        record[name] = value
    return (code, "B", record.nbytes, record.tobytes(), True)


METASERIES = (
    '<MetaData><PlaneInfo><prop id="spatial-calibration-state" type="bool" value="on"/>'
    '<prop id="spatial-calibration-x" type="float" value="0.65"/>'
    '<prop id="spatial-calibration-y" type="float" value="0.65"/>'
    '<prop id="spatial-calibration-units" type="string" value="um"/></PlaneInfo></MetaData>'
)
PILATUS = "# Pixel_size 172e-6 m x 172e-6 m\r\n# Exposure_period 0.25 s\r\n"
DIMENSIONS = [(b"X", 9, 0, 0.2, b"um"), (b"Y", 8, 0, 0.2, b"um"), (b"T", 5, 0, 30, b"ms")]
FLUOVIEW = record_tag(
    34361, tifffile.TIFF.MM_HEADER, Dimensions=DIMENSIONS + [(b"", 1, 0, 0, b"")] * 7
)
NIH = {"XScale": 4, "XUnit": b"um", "XUnitSize": 2, "FrameInterval": 2}
VENDORS = {
    "FEI": (text_tag(34682, "[Scan]\nPixelWidth=3e-009\nPixelHeight=3e-009"), (3, "nanometer"), 0),
    "Zeiss SEM": (text_tag(34118, "0\n0\n0\n9e-9\n"), (1024, "nanometer"), 0),
    "MetaMorph": ({"software": "MetaSeries", "description": METASERIES}, (0.65, "micrometer"), 0),
    "Pilatus": ({"software": "TVX TIFF", "description": PILATUS}, (172, "micrometer"), 0.25),
    "Andor": ({"extratags": [(4864, "I", 1, 1, True), (4878, "f", 1, 0.5, True)]}, None, 0.5),
    "FluoView": (
        {"extratags": [FLUOVIEW, (34362, "d", 8, [0] * 8, True)]},
        (0.2, "micrometer"),
        30,
    ),
    "NIH Image": (
        {"extratags": [record_tag(43314, tifffile.TIFF.NIH_IMAGE_HEADER, **NIH)]},
        (0.25, "micrometer"),
        2,
    ),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_pixel_size_and_frame_time_come_from_the_instrument_s_tags(tmp_path, pixels, vendor):
    options, size, time = VENDORS[vendor]
    tifffile.imwrite(tmp_path / "a.tif", pixels((5, 8, 9)), metadata=None, **options)
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert image.step("X") == image.step("Y") == (size and (pytest.approx(size[0]), size[1]))
    assert (image.axes, image.scale[0]) == (("TYX", time) if time else ("QYX", 1))
    assert_array_equal(image.data, pixels((5, 8, 9)))


@pytest.mark.parametrize("vendor", ["FEI", "Zeiss SEM", "NIH Image"])
@pytest.mark.parametrize("place", [1, 29])
def test_an_instrument_s_tags_on_a_later_page(tmp_path, pixels, vendor, place):
    options, size, _ = VENDORS[vendor]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for number, page in enumerate(pixels((30, 8, 9))):
            file.write(page, metadata=None, **(options if number == place else {}))
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert (image.shape, image.step("X")) == ((30, 8, 9), (pytest.approx(size[0]), size[1]))


def test_each_image_of_a_file_has_its_own_tags(tmp_path, pixels):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(pixels((5, 7, 3), "uint8"), metadata=None)
        for shape, size in (((8, 9), 3), ((11, 10), 4)):
            text = f"[Scan]\nPixelWidth={size}e-009\nPixelHeight={size}e-009"
            file.write(pixels(shape), metadata=None, **text_tag(34682, text))
    scales = [image.scale for image in gcbd.read(tmp_path / "a.tif")]
    assert scales == [None, pytest.approx((3, 3)), pytest.approx((4, 4))]


def test_olympus_puts_a_colour_preview_before_the_page_with_its_tag(tmp_path, pixels):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(pixels((8, 9, 3), "uint8"), metadata=None)
        file.write(pixels((8, 9)), metadata=None, extratags=[(33560, "B", 180, bytes(180), True)])
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        at = file.pages[1].tags[33560].valueoffset
    with (tmp_path / "a.tif").open("r+b") as file:
        file.seek(at)
        file.write(struct.pack("<4s6x5h6x32sH", b"SIS0", 0, 0, 1, 0, 100, b"", 1))
        file.write(struct.pack("<hhI10xhdd", 1, 1, at + 68, -9, 250, 250))
    sizes = [image.step("X") for image in gcbd.read(tmp_path / "a.tif")]
    assert sizes == [(pytest.approx(0.25), "micrometer")] * 2


def test_a_slide_gives_its_pixel_size_and_not_its_thumbnail(tmp_path, pixels):
    data, options = pixels((32, 48, 3), "uint8"), {"metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(data, tile=(16, 16), description="Aperio Image Library|MPP = 0.499", **options)
        file.write(data[::3, ::3], description="Aperio Image Library", **options)
    (image,) = gcbd.read(tmp_path / "a.svs")
    assert (image.name, image.step("X")) == ("a", (0.499, "micrometer"))
    assert_array_equal(image.data, data)


def test_tags_that_cannot_be_understood_cost_only_the_pixel_size(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "a.tif", pixels((8, 9)), **text_tag(34682, "[Scan]\nPixelWidth=?"))
    (image,) = gcbd.read(tmp_path / "a.tif")
    assert image.scale is None
    assert "no pixel size" in image.notes[0]


def test_a_micromanager_position_in_its_own_file_is_found(stack_file, pixels):
    data = pixels((3, 2, 2, 8, 9))
    other = stack_file.with_name("a_MMStack_Pos1.ome.tif")
    for position, path in enumerate((stack_file, other)):
        write_micromanager(path, data, only=position)
    images = gcbd.read(stack_file)
    assert_array_equal([image.data for image in images], data.swapaxes(0, 1))
    assert [file.name for file in images[0].origin.files] == [stack_file.name, other.name]


@pytest.mark.parametrize("positions", [1, 2])
def test_an_lsm_stack_gives_its_axes_and_not_its_thumbnails(tmp_path, pixels, positions):
    data = pixels((positions, 4, 2, 3, 8, 9))
    sizes = dict(zip(("P", "Time", "Z", "Channels", "Y", "X"), data.shape, strict=True))
    info = {f"Dimension{name}": length for name, length in sizes.items()}
    info |= {"VoxelSizeX": 1e-6, "VoxelSizeY": 1e-6, "VoxelSizeZ": 2e-6, "TimeIntervall": 1.5}
    info |= {"MagicNumber": 67127628, "StructureSize": np.dtype(tifffile.TIFF.CZ_LSMINFO).itemsize}
    tags = [record_tag(34412, tifffile.TIFF.CZ_LSMINFO, ScanType=6, **info)]  # TZCYX
    options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(tmp_path / "a.lsm") as file:
        for page in data.reshape(-1, 3, 8, 9):
            file.write(page, extratags=tags, **options)
            file.write(page[:, ::2, ::2], subfiletype=1, **options)
    images = gcbd.read(tmp_path / "a.lsm")
    assert_array_equal([image.data for image in images], data)
    assert {(image.axes, image.scale) for image in images} == {("TZCYX", (1.5, 2, 1, 1, 1))}
