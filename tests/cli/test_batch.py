from pathlib import Path

import pytest
import tifffile

import napari_gcbd as gcbd
from napari_gcbd.files import formats


def written():
    return sorted(path.name for path in Path("out").iterdir())


def test_inputs_of_one_kind_share_a_model(run, tiff, fits_made):
    names = tiff("a.tif"), tiff("b.TIF", (2, 40, 40)), tiff("c.tif", (64, 64), "uint8")
    said = run("denoise", *names, "./a.tif", "-o", "out")
    assert "one model on 2 images" in said
    assert fits_made == [2, 1]
    assert written() == ["a.tif", "b.TIF", "c.tif"]


def test_each_fits_every_input_alone(run, tiff, fits_made):
    run("denoise", tiff("a.tif"), tiff("b.tif"), "-o", "out", "--each", "--suffix", "FITS")
    assert fits_made == [1, 1]
    assert written() == ["a.fits", "b.fits"]


def test_one_bad_file_is_found_before_training_and_loses_no_other_result(run, tiff):
    Path("bad.tif").write_text("not an image")
    said = run("denoise", tiff("a.tif"), "bad.tif", tiff("c.tif"), "-o", "out", status=1)
    assert said.index("Skipped bad.tif") < said.index("Fitting on")
    assert "1 of 3 inputs" in said
    assert written() == ["a.tif", "c.tif"]


@pytest.mark.parametrize("order", [1, -1])
def test_damage_that_shows_only_during_the_fit(run, tiff, noisy, monkeypatch, order):
    monkeypatch.setattr(formats, "IN_MEMORY_BYTES", 0)
    tifffile.imwrite("bad.tif", noisy((2, 64, 64)), compression="zlib")
    with tifffile.TiffFile("bad.tif") as file, Path("bad.tif").open("r+b") as raw:
        raw.seek(file.pages[0].dataoffsets[0])
        raw.write(bytes(100))
    said = run("denoise", *[tiff("a.tif"), "bad.tif"][::order], "-o", "out", status=1)
    assert "Skipped bad.tif" in said
    assert written() == ["a.tif"]


@pytest.mark.parametrize("second", ["other/a.tif", "other/A.tif", "a.png"])
def test_two_inputs_with_one_output_name_stop_the_batch(run, tiff, noisy, fits_made, second):
    gcbd.write(second, gcbd.Image(noisy(), "YX"))
    assert "would both be written" in run("denoise", tiff("a.tif"), second, "-o", "out", status=1)
    assert not fits_made and not Path("out").exists()


def test_an_output_never_replaces_another_input(run, tiff, noisy, model_file):
    Path("a.tif").write_text("unreadable, and still mine")
    gcbd.write("a.png", gcbd.Image(noisy(), "YX"))
    said = run("apply", model_file, "a.png", "a.tif", "-o", ".", "--overwrite", status=1)
    assert "never replaced" in said
    assert Path("a.tif").read_text() == "unreadable, and still mine"


def test_a_second_run_keeps_earlier_results_and_adds_the_rest(run, tiff, model_file):
    run("apply", model_file, tiff("a.tif"), "-o", "out")
    first = Path("out/a.tif").stat().st_ino
    run("apply", model_file, "a.tif", tiff("b.tif"), "-o", "out", status=1)
    assert (Path("out/a.tif").stat().st_ino, written()) == (first, ["a.tif", "b.tif"])


def test_a_multi_file_set_gives_one_output(run, shared_data, fits_made):
    members = sorted((shared_data / "files/microscopy/multifile_ome").iterdir())
    assert "set of 24 files" in run("denoise", *reversed(members), "-o", "out")
    assert (written(), fits_made) == ([members[0].name], [3])
    assert [i.shape for i in gcbd.read(Path("out", members[0].name))] == [(4, 2, 128, 128)] * 3


def test_a_reader_s_note_is_said_once_before_training(run, noisy):
    for name in "ab":
        gcbd.write(f"{name}.zarr", gcbd.Image(noisy((3, 64, 64)), "ZYX"))
        Path(f"{name}.zarr/0/c/1/0/0").unlink()
    said = run("fit", "a.zarr", "b.zarr", "-o", "a.gcbd")
    assert said.count("chunks") == 1
    assert said.index("a.zarr, b.zarr: 1 of its 3 chunks are not on disk") < said.index("Fitting")


@pytest.mark.parametrize("suffix", [".h5", ".mrc"])
def test_hdf5_and_mrc_are_written_only_on_request(run, noisy, model_file, suffix):
    gcbd.write(f"a{suffix}", gcbd.Image(noisy(), "YX"))
    run("apply", model_file, f"a{suffix}", "-o", "out")
    run("apply", model_file, f"a{suffix}", "-o", "out", "--suffix", suffix)
    assert written() == [f"a{suffix}", "a.ome.tif"]
