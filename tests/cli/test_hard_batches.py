"""Batches with inputs that are odd, or outputs that could not be written."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import apply_files
from napari_gcbd.files import formats
from napari_gcbd.model.plan import Plan
from napari_gcbd.model.tile import TileWorker
from napari_gcbd.stacks import windows


@pytest.mark.parametrize(
    ("folders", "outputs"),
    [(["run1", "run2"], ["run1", "run2"]), (["a/raw", "b/raw"], ["a_raw", "b_raw"])],
)
def test_stacks_with_the_same_file_names_are_named_after_their_folders(
    run, tiff, model_file, folders, outputs
):
    for count, folder in enumerate(folders, 2):
        Path(folder).mkdir(parents=True)
        for number in range(count):
            tiff(f"{folder}/cell_{number}.tif", (16, 16))
    run("apply", model_file, *folders, "--stack", "-o", "clean")
    planes = {file.stem: len(tifffile.imread(file)) for file in Path("clean").iterdir()}
    assert planes == dict(zip(outputs, (2, 3), strict=True))


def names_in(folder):
    return [file.name for file in Path(folder).iterdir()]


def copied(name):
    (result,), (image,) = gcbd.read("out.h5"), gcbd.read(name)
    return result.data == image.data


@pytest.mark.parametrize("name", ["mask.tif", "mask.npy", "mask.h5"])
def test_a_mask_goes_by_its_axes_if_its_file_names_them(run, noisy, model_file, name):
    with h5py.File("a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file["movie/data"] = noisy((2, 24, 24), "f8")
        file["movie"].attrs["neurodata_type"] = "TwoPhotonSeries"
    mask = np.zeros((24, 24), "u1")
    mask[3, 5:20] = 1
    tifffile.imwrite("mask.tif", mask.T)
    np.save("mask.npy", mask)
    with h5py.File("mask.h5", "w") as file:
        file["mask"] = mask
    run("apply", model_file, "a.nwb", "--mask", name, "-o", "out.h5")
    assert_array_equal(copied("a.nwb"), [mask, mask])


@pytest.mark.parametrize(("in_mask", "options"), [("CYX", []), ("CZYX", ["--axes", "ZCYX"])])
def test_a_mask_of_channels_is_not_laid_along_z(run, noisy, in_mask, options):
    gcbd.write("a.h5", gcbd.Image(noisy((2, 2, 32, 32), "f8"), "CZYX"))
    mask = np.zeros((2, 2, 32, 32), "u1")
    mask[1, :, 3] = 1
    gcbd.write("mask.h5", gcbd.Image(mask[:, 0] if in_mask == "CYX" else mask, in_mask))
    run("denoise", "a.h5", "--mask", "mask.h5", "-o", "out.h5", *options)
    assert_array_equal(copied("a.h5"), mask)


@pytest.fixture
def denoised(monkeypatch):
    """The shapes of the images that work was started on."""
    shapes, make = [], Plan.__init__

    def noting(plan, match, planes, *rest):
        shapes.append(planes.shape)
        make(plan, match, planes, *rest)

    monkeypatch.setattr(Plan, "__init__", noting)
    return shapes


@pytest.mark.parametrize(("length", "suffix"), [(246, ".ome.tiff"), (245, ".zarr")])
def test_a_name_that_is_too_long_is_refused_first(run, tiff, model_file, denoised, length, suffix):
    long = tiff("é" + "a" * (length - 1) + ".tif", (20, 20))
    command = "apply", model_file, long, tiff("b.tif", (16, 16)), "-o", "new", "--suffix", suffix
    for resume in ([], ["--resume"]):
        assert "bytes is too long" in run(*command, *resume, status=1)
    assert (denoised, names_in("new")) == ([(16, 16)], [f"b{suffix}"])


@pytest.mark.skipif(np.dtype("g").itemsize == 8, reason="long doubles are doubles here")
@pytest.mark.parametrize("suffix", [".tif", ".zarr", ".h5"])
def test_long_doubles_are_refused_first(run, noisy, tiff, model_file, denoised, suffix):
    np.save("a.npy", noisy((20, 20), "g"))
    command = "apply", model_file, "a.npy", tiff("b.tif", (16, 16)), "-o", "out", "--suffix"
    assert "cannot hold long doubles" in run(*command, suffix, status=1)
    assert (denoised, names_in("out")) == ([(16, 16)], [f"b{suffix}"])
    run("apply", model_file, "a.npy", "-o", "a.fits")  # as the refusal advises


def test_a_limit_on_file_size_is_met_first(run, tiff, model_file, denoised, monkeypatch):
    resource = pytest.importorskip("resource")
    real = resource.getrlimit
    limits = {resource.RLIMIT_FSIZE: (10_000, 10_000)}  # a real one would cut pytest's own files
    monkeypatch.setattr(resource, "getrlimit", lambda kind: limits.get(kind) or real(kind))
    inputs = tiff("a.tif", (64, 64)), tiff("b.tif", (16, 16))
    assert "limited to 10.0 kB" in run("apply", model_file, *inputs, "-o", "out", status=1)
    assert (denoised, names_in("out")) == ([(16, 16)], ["b.tif"])
    run("apply", model_file, "a.tif", "-o", "a.ome.zarr")  # as the refusal advises


def test_no_error_in_one_file_ends_a_batch_but_the_callers_own_does(tiff, model_file, monkeypatch):
    write, said = formats.write, []

    def failing(path, *images, **options):
        return {}["tag"] if path.stem == "a" else write(path, *images, **options)

    monkeypatch.setattr(formats, "write", failing)
    inputs = [Path(tiff(name, (16, 16))) for name in ("a.tif", "b.tif")]
    assert apply_files(model_file, inputs, "out", BatchOptions(progress=said.append)) == inputs[:1]
    assert any("unexpected KeyError" in update.note for update in said)
    assert names_in("out") == ["b.tif"]
    with pytest.raises(TypeError):
        apply_files(model_file, inputs, "other", BatchOptions(stop=lambda: len(5)))


def test_a_result_is_not_finished_once_its_external_pixels_change(run, noisy, model_file):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=noisy((16, 16)), external=[("a.raw", 0, 512)])
    command = "apply", model_file, "a.h5", "-o", "out.tif", "--resume"
    run(*command)
    assert "finished earlier" in run(*command)
    Path("a.raw").write_bytes(noisy((16, 17)).tobytes())
    assert "not as the result of this input" in run(*command, status=1)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".fits", ".ome.zarr", ".h5"])
def test_a_channels_name_need_not_be_valid_unicode(noisy, suffix):
    gcbd.write(f"a{suffix}", gcbd.Image(noisy((2, 8, 8)), "CYX", channel_names=("5 \udcb5m", "β")))
    assert gcbd.read(f"a{suffix}")[0].channel_names in [("5 \udcb5m", "β"), ("5 ?m", "β")]


def test_a_streamed_movies_verdict_is_of_the_pixels_that_are_written(
    run, noisy, model_file, monkeypatch
):
    monkeypatch.setattr(windows, "_SIDES", {1: 256})
    scene = np.random.default_rng(1).uniform(0, 200, (8, 70)).repeat(8, 0).repeat(4, 1)
    movie = np.stack([np.roll(scene, t, 1) for t in range(4)]) + noisy((4, 64, 280))
    gcbd.write("a.h5", gcbd.Image(movie, "TYX"))
    judged, tiles, computed, work = [], [], Plan._computed, TileWorker.__call__
    monkeypatch.setattr(
        Plan, "_computed", lambda *own: judged.append((own[1], computed(*own))) or judged[-1][1]
    )
    monkeypatch.setattr(TileWorker, "__call__", lambda *own: tiles.append(1) or work(*own))
    run("apply", model_file, "a.h5", "--neighbours", "T", "--check", "off", "-o", "out.ome.zarr")
    ((box, values),) = judged
    assert_array_equal(values, gcbd.read("out.ome.zarr")[0].data[box])
    assert len(tiles) == 2  # neither is made twice
