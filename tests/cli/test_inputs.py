from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

import napari_gcbd as gcbd

PLANES = [f"run/cell_{number}.tif" for number in (9, 10, 11)]


@pytest.fixture
def planes(noisy):
    Path("run").mkdir()
    for level, name in enumerate(PLANES):
        tifffile.imwrite(name, noisy() + 50 * level)


@pytest.mark.parametrize(
    ("inputs", "out", "written"),
    [(["run"], "out", "out/cell.tif"), (["run/c*"], "a.tif", "a.tif"), (PLANES, "a.tif", "a.tif")],
)
def test_numbered_planes_give_one_stack(run, planes, model_file, inputs, out, written):
    switches = ("--stack", "--axes", "TYX", "--check", "off", "--neighbours", "off")
    said = run("apply", model_file, *inputs, "-o", out, *switches)
    assert "3 files, from cell_9.tif to cell_11.tif" in said
    (image,) = gcbd.read(written)
    assert image.axes == "TYX"
    np.testing.assert_allclose(image.data.mean((1, 2)), [100, 150, 200], atol=2)


def test_a_stack_s_plane_is_never_replaced(run, planes, model_file):
    said = run("apply", model_file, "run", "--stack", "-o", PLANES[1], "--overwrite", status=1)
    assert "never replaced" in said


def test_a_file_s_notes_are_shown_once_before_the_work(run, model_file, noisy):
    tifffile.imwrite("a.tif", noisy(), imagej=True, metadata={"cf": 1, "c0": 0, "c1": 1, "c2": 1})
    said = run("apply", model_file, "a.tif", "-o", "b.tif")
    assert said.count("calibration is a curve") == 1
    assert said.index("a.tif: Its ImageJ calibration") < said.index("Wrote")


def test_a_data_set_is_named(run, model_file, noisy):
    with h5py.File("a.h5", "w") as file:
        file["red"], file["green"] = noisy((64, 80)), noisy()
    assert "--dataset" in run("apply", model_file, "a.h5", "-o", "b.tif", status=1)
    run("apply", model_file, "a.h5", "-o", "b.tif", "--dataset", "red")
    assert tifffile.imread("b.tif").shape == (64, 80)
