"""No library writes LIF, so the files are put together here, and checked against liffile."""

import struct

import liffile
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd

DIMENSIONS = {"X": (1, 1e-7), "Y": (2, 2e-7), "Z": (3, -5e-7), "T": (4, 1.5), "M": (10, 1)}


def element(name, data, axes):
    dimensions, channels = "", [(0, 0, "Gray")]
    for letter, length, stride in zip(axes, data.shape, data.strides, strict=True):
        if letter == "C":
            channels = [(0, 0, "Green"), (stride, 0, "Red")]
        elif letter == "S":
            channels = [(0, 3, "Blue"), (stride, 2, "Green"), (2 * stride, 1, "Red")]
        else:
            number, step = DIMENSIONS[letter]
            dimensions += (
                f'<DimensionDescription DimID="{number}" NumberOfElements="{length}" Origin="0" '
                f'Length="{step * (length - 1)}" Unit="" BytesInc="{stride}" BitInc="0"/>'
            )
    described = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="16" Min="0" Max="1" '
        f'NameOfMeasuredQuantity="" Unit="" LUTName="{lut}" IsLUTInverted="0" '
        f'BytesInc="{offset}" BitInc="0"/>'
        for offset, tag, lut in channels
    )
    return (
        f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{described}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{data.nbytes}" MemoryBlockID="{name}"/></Element>'
    )


def write_lif(path, **series):
    children = "".join(element(name, *pair) for name, pair in series.items())
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project">'
        f"<Children>{children}</Children></Element></LMSDataContainerHeader>"
    )
    content = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    for name, (data, _) in series.items():
        content += struct.pack("<IIBQBI", 0x70, 0, 0x2A, data.nbytes, 0x2A, len(name))
        content += name.encode("utf-16-le") + data.tobytes()
    path.write_bytes(content)
    return path


def test_each_series_is_an_image_with_its_calibration(tmp_path, pixels, lazy):
    stack, colour = pixels((2, 3, 2, 8, 9)), pixels((2, 8, 9, 3))
    path = write_lif(
        tmp_path / "a.lif", cells=(stack, "TZCYX"), line=(pixels(9), "X"), slide=(colour, "ZYXS")
    )
    first, second = gcbd.read(path, lazy=lazy)
    assert (first.name, first.axes, first.channel_names) == ("a [cells]", "TZCYX", ("Green", "Red"))
    assert (first.scale, first.units[:2]) == ((1.5, 0.5, 1, 0.2, 0.1), ("second", "micrometer"))
    assert first.notes[0].endswith(": line.")
    assert_array_equal(first.data[1:, 1:, :, 2:], liffile.imread(path, 0)[1:, 1:, :, 2:])
    assert second.axes == "ZYXS"
    assert_array_equal(second.data[1:, 2:], colour[1:, 2:, :, ::-1])


def test_each_tile_is_an_image(tmp_path, pixels):
    tiles = pixels((3, 2, 8, 9))
    images = gcbd.read(write_lif(tmp_path / "a.lif", scan=(tiles, "MZYX")))
    assert [image.axes for image in images] == ["ZYX"] * 3
    assert_array_equal(np.stack([image.data for image in images]), tiles)


def test_a_file_that_was_cut_short(tmp_path, pixels):
    path = write_lif(tmp_path / "a.lif", cells=(pixels((8, 9)), "YX"))
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(gcbd.GCBDError, match=r"cut short|file is whole"):
        gcbd.read(path)


@pytest.mark.parametrize(
    ("stored", "axes", "scale", "note"),
    [
        ("TCZX", "TCYX", (1.5, 1, 0.5, 0.1), "Z by X, so its Z is called Y."),
        (
            "YCZX",
            "ZCYX",
            (0.2, 1, 0.5, 0.1),
            "Z by X, so its Y is called Z, and its Z is called Y.",
        ),
        ("CZX", "CYX", (1, 0.5, 0.1), "Z by X, so its Z is called Y."),
        ("TCX", "YCX", (1.5, 1, 0.1), "T by X, so its T is called Y."),
    ],
)
def test_the_planes_are_those_that_were_scanned(tmp_path, pixels, stored, axes, scale, note):
    data = pixels([{"T": 3, "C": 2, "Y": 4, "Z": 8, "X": 9}[letter] for letter in stored])
    (image,) = gcbd.read(write_lif(tmp_path / "a.lif", side=(data, stored)))
    assert (image.axes, image.scale, image.channel_names) == (axes, scale, ("Green", "Red"))
    assert image.notes == (f"Its planes are {note}",)
    assert_array_equal(image.data, data)
