import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd import samples
from napari_gcbd.shell import terminal


def test_the_result_is_float32_and_says_so_and_a_switch_keeps_the_type(run, tiff):
    assert "float32" in run("denoise", tiff("in.tif", (64, 64), "uint8"), "-o", "out.tif")
    run("denoise", "in.tif", "-o", "kept.tif", "--keep-dtype")
    result, kept = tifffile.imread("out.tif"), tifffile.imread("kept.tif")
    assert (result.dtype, kept.dtype) == (np.float32, np.uint8)
    assert result.std() < 5
    assert np.abs(kept - result).max() <= 0.501


def test_fit_then_apply_equals_denoise_and_python(run, tiff, noisy):
    run("fit", tiff("in.tif", (2, 64, 64)), "-o", "scope.gcbd", "--seed", 3)
    run("apply", "scope.gcbd", "in.tif", "-o", "applied.fits")
    run("denoise", "in.tif", "-o", "denoised.tif", "--seed", 3)
    model = gcbd.load("scope.gcbd")
    for name in ("applied.fits", "denoised.tif"):
        (image,) = gcbd.read(name)
        assert_array_equal(image.data, model.apply(noisy((2, 64, 64))))
        assert image.provenance == gcbd.Provenance(
            gcbd.__version__, model.fingerprint, "standard", 3, neighbours="Q"
        )


@pytest.mark.parametrize("name", ["in.tif", "in.ome.tif", "in.zarr"])
def test_voxel_size_and_channel_names_survive(run, noisy, name):
    axes, scale = ("ZCYX", (0.3, 1, 0.1, 0.1)) if "tif" in name else ("CZYX", (1, 0.3, 0.1, 0.1))
    units = tuple("pixel" if letter == "C" else "micrometer" for letter in axes)
    image = gcbd.Image(noisy((2, 2, 48, 48)), axes, "a", scale, units, None, ("DAPI", "GFP"))
    gcbd.write(name, image)
    run("denoise", name, "-o", "out")
    (back,) = gcbd.read(Path("out", name))
    assert (back.axes, back.scale, back.units) == (axes, scale, units)
    assert back.channel_names == ("DAPI", "GFP")


def test_axes_rename_the_file_s_and_drop_a_spacing_that_no_longer_holds(run, noisy, model_file):
    units = ("micrometer",) * 3
    gcbd.write("in.tif", gcbd.Image(noisy((2, 48, 48)), "ZYX", scale=(0.3, 0.1, 0.1), units=units))
    run("apply", model_file, "in.tif", "-o", "out.tif", "--axes", "tyx")
    (back,) = gcbd.read("out.tif")
    assert (back.axes, back.scale) == ("TYX", (1, 0.1, 0.1))


def test_a_png_is_written_only_on_request_and_never_loses_values_silently(run, noisy, model_file):
    gcbd.write("in.png", gcbd.Image(noisy(dtype="uint8"), "YX"))
    run("apply", model_file, "in.png", "-o", "folder")
    assert "rounded" in run("apply", model_file, "in.png", "-o", "out.png")
    assert np.abs(imagecodecs.imread("out.png") - tifffile.imread("folder/in.tif")).max() <= 0.501
    said = run("apply", model_file, "folder/in.tif", "-o", "floats.png", status=1)
    assert "cannot hold float32" in said


def test_each_science_extension_has_its_own_fit_and_the_rest_are_copied(run, noisy, fits_made):
    chips = [
        noisy(dtype="f4", sigma=1),
        noisy(dtype="f4", sigma=30),
        noisy((8, 8)),
        np.ones((64, 64)),
    ]
    hdus = [fits.ImageHDU(chip, name="SCI", ver=n) for n, chip in enumerate(chips, 1)]
    fits.HDUList([fits.PrimaryHDU(), *hdus, fits.ImageHDU(noisy(), name="ERR")]).writeto("in.fits")
    said = run("denoise", "in.fits", "-o", "out.fits")
    assert "[SCI,3] is copied, not denoised" in said and "[SCI,4] is copied" in said
    assert fits.getdata("out.fits", 1).std() < 0.5 and fits.getdata("out.fits", 2).std() < 15
    made_by = [image.provenance for image in gcbd.read("out.fits")]
    assert made_by[0].model != made_by[1].model and made_by[2:] == [None, None]
    for index in (3, 4, 5):
        assert_array_equal(fits.getdata("out.fits", index), fits.getdata("in.fits", index))
    assert fits_made == [1, 1]  # the other two have no noise to train on


def test_leaving_fits_says_what_is_lost(run, noisy, model_file):
    fits.writeto("in.fits", noisy())
    assert "no place for the FITS header" in run("apply", model_file, "in.fits", "-o", "out.tif")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("denoise absent.tif -o out.tif", "There is no file"),
        ("denoise . -o out.tif", "is a folder"),
        ("denoise in.tif -o out.jpg", "Cannot write .jpg"),
        ("denoise in.tif -o out --suffix .czi", "Cannot write .czi"),
        ("denoise in.tif flat.tif -o out.tif", "names one file"),
        ("denoise in.tif -o flat.tif", "--overwrite"),
        ("denoise in.tif -o in.tif --overwrite", "never replaced"),
        ("denoise in.tif -o . --overwrite", "never replaced"),
        ("denoise in.tif -o flat.tif/out.tif", "Cannot write in"),
        ("denoise in.tif -o out.tif --axes TYX", "name 3 axes of 2"),
        ("denoise in.tif -o out.tif --preset best", "no preset 'best'"),
        ("denoise in.tif -o out.tif --seed -1", "seed must be"),
        ("denoise in.tif -o out.tif --device tpu", "no device 'tpu'"),
        ("denoise flat.tif -o out.tif", "No noise was found"),
        ("denoise nan.tif -o out.tif", "no valid pixel"),
        ("fit in.tif -o scope.tif", "ends in .gcbd"),
        ("fit in.tif absent.tif -o scope.gcbd", "No model was fitted"),
        ("apply in.tif in.tif -o out.tif", "not a GCBD model"),
        ("apply MODEL nan.tif -o out.tif", "no valid pixel"),
        ("apply MODEL rgb.tif -o out.tif", "This model is for an image with 1 channel"),
        ("apply MODEL in.tif -o out.tif --scheduler carrier://pigeon", "No dask scheduler"),
        ("demo -o in.tif", "exists"),
    ],
)
def test_bad_input_is_a_sentence_before_any_training(run, tiff, model_file, line, reason):
    tiff("in.tif"), tiff("flat.tif", (64, 64), "uint8", 0), tiff("rgb.tif", (64, 64, 3), "uint8")
    tifffile.imwrite("nan.tif", np.full((64, 64), np.nan))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    said = run(*(model_file if word == "MODEL" else word for word in line.split()), status=1)
    assert reason in said and "Training" not in said
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_draws_noisy_beside_denoised(run):
    run("demo")
    picture = imagecodecs.imread("gcbd-demo.png").astype(float)
    for row in np.vsplit(picture, 2):
        before, after = (np.abs(np.diff(half[9:-9, 9:-9])).mean() for half in np.hsplit(row, 2))
        assert after < before / 2


def test_the_samples_repeat():
    stack, stars = samples.microscopy_stack(), samples.star_field()
    assert (stack.ndim, stack.dtype, stars.ndim, stars.dtype) == (3, np.uint16, 2, np.float32)
    assert_array_equal(stack, samples.microscopy_stack())
    assert_array_equal(stars, samples.star_field())


def test_help_needs_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "napari_gcbd", "denoise", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "astropy", "dask", "zarr", "napari"}


@pytest.mark.parametrize(
    ("is_terminal", "words"), [("1", "0:01:20 left"), ("0", "80 seconds left")]
)
def test_progress_shows_the_time_left(monkeypatch, capsys, is_terminal, words):
    monkeypatch.setenv("TTY_COMPATIBLE", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr(terminal, "_LOG_SECONDS", -1)
    clock = [0]
    with terminal.Terminal() as show:
        show.bars.get_time = lambda: clock[0]
        for done in (1, 2, 3):
            clock[0] += 10
            show(gcbd.Update("apply", done, 11))
        show.bars.refresh()
        show(gcbd.Update("apply", note="a [bold] :smile: name"))
    shown = capsys.readouterr().err
    assert words in shown and "a [bold] :smile: name" in shown


def test_neighbours_are_chosen_said_and_recorded(run, tiff, model_file):
    stack = tiff("in.tif", (5, 64, 64))
    assert "borrows from" in run("apply", model_file, stack, "-o", "auto.tif")
    assert "as asked" in run("apply", model_file, stack, "-o", "off.tif", "--neighbours", "off")
    assert [gcbd.read(f"{n}.tif")[0].provenance.neighbours for n in ("auto", "off")] == ["Q", ""]
    assert "auto, off, Q" in run("denoise", stack, "-o", "z.tif", "--neighbours", "Z", status=1)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".fits", ".zarr", ".h5", ".mrc", ".png"])
def test_strength_blends_and_is_recorded(run, tiff, noisy, model_file, suffix):
    run("apply", model_file, tiff("a.tif"), "-o", f"b{suffix}", "--strength", "0.25")
    (result,) = gcbd.read(f"b{suffix}")
    blend = 0.75 * noisy() + 0.25 * gcbd.load(model_file).apply(noisy())
    np.testing.assert_allclose(result.data, blend, atol=0.501 if suffix == ".png" else 1e-3)
    assert result.provenance.strength == 0.25


def test_a_strength_out_of_range_is_refused_before_training(run, tiff):
    said = run("denoise", tiff("a.tif"), "-o", "b.tif", "--strength", "70", status=1)
    assert "from 0 (the input) to 1" in said
    assert "Fitting" not in said


def test_notes_go_into_the_model_and_are_shown_with_it(run, tiff):
    run("fit", tiff("a.tif"), "-o", "a.gcbd", "--notes", "60× oil\ngain 300")
    assert gcbd.load("a.gcbd").notes == "60× oil\ngain 300"
    assert "notes: 60× oil gain 300" in run("apply", "a.gcbd", "a.tif", "-o", "b.tif")
