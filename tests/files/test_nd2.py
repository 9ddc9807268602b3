"""No library writes ND2, so a stand-in for nd2's file gives that library's own loop classes."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from nd2 import structures
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.files.vendors import nd2


@pytest.fixture
def read(tmp_path, pixels, monkeypatch):
    """Five time points at two positions, in phases of (count, milliseconds)."""

    def stamp(frame):
        return SimpleNamespace(
            channels=[SimpleNamespace(time=structures.TimeStamp(0, 70.0 * frame))]
        )

    def read(*phases, axes="TPYX"):
        data = pixels((5, 2, 8, 9))
        periods = [structures.Period(0, ms, 0, structures.PeriodDiff(), n) for n, ms in phases]
        file = SimpleNamespace(
            sizes=dict(zip(axes, data.shape, strict=True)),
            shape=data.shape,
            dtype=data.dtype,
            is_legacy=False,
            experiment=[structures.NETimeLoop(5, 0, structures.NETimeLoopParams(periods))],
            attributes=SimpleNamespace(sequenceCount=10),
            metadata=SimpleNamespace(channels=None),
            voxel_size=lambda: (1, 1, 1),
            read_frame=data.reshape(-1, 8 if "Y" in axes else 1, 9).__getitem__,
            frame_metadata=stamp,
        )
        monkeypatch.setattr(nd2, "ND2File", lambda _: nullcontext(file))
        (tmp_path / "a.nd2").touch()
        return gcbd.read(tmp_path / "a.nd2")

    return read


def test_each_position_is_an_image(read, pixels):
    images = read((5, 500))
    assert [(image.name, image.axes) for image in images] == [("a [0]", "TYX"), ("a [1]", "TYX")]
    assert_array_equal(images[1].data, pixels((5, 2, 8, 9))[:, 1])


@pytest.mark.parametrize(
    ("phases", "step", "uneven"),
    [([(2, 500), (3, 500)], 500, False), ([(1, 20), (4, 500)], 500, True), ([(5, 0)], 140, False)],
)
def test_a_time_loop_of_phases(read, phases, step, uneven):
    image = read(*phases)[0]
    assert (image.step("T"), bool(image.notes)) == ((step, "millisecond"), uneven)


def test_a_side_view(read, pixels):
    image = read((5, 500), axes="TPZX")[1]
    assert (image.axes, image.step("T")) == ("TYX", (500, "millisecond"))
    assert "Z by X" in image.notes[0]
    assert_array_equal(image.data, pixels((5, 2, 8, 9))[:, 1])
