"""What happens around a run never gives a wrong output, and never costs a trained model."""

import errno
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import napari_gcbd as gcbd
from napari_gcbd import pipeline
from napari_gcbd.batch import cluster, reporting
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import apply_files, denoise_files
from napari_gcbd.files.claims import claimed
from napari_gcbd.version import version_of

SHAPE = (4, 40, 40)
CTRL_C_WHILE_IMPORTING = """
import runpy, signal, sys

def interrupt(event, details, module=sys.argv.pop(1)):
    if event == "import" and details[0] == module:
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
runpy.run_module("napari_gcbd", run_name="__main__")
"""


def names():
    return sorted(path.name for path in Path().iterdir())


def at_tile(number, action, said, **switches):
    def progress(update):
        said.append(update.note)
        if update.stage == "apply" and update.done == number:
            action()

    return BatchOptions(progress=progress, **switches)


@pytest.fixture
def during_training(monkeypatch, model_file):
    """Has an action take the place of training."""

    def arrange(action):
        monkeypatch.setattr(
            pipeline, "train", lambda *_, **__: (action(), gcbd.load(model_file))[1]
        )

    return arrange


@pytest.mark.parametrize("out", ["new/../a.tif", "new/../", "new/er/../../."])
def test_the_input_is_kept_however_the_output_is_spelled(run, tiff, model_file, out):
    raw = Path(tiff("a.tif")).read_bytes()
    assert "never replaced" in run("apply", model_file, "a.tif", "-o", out, "--overwrite", status=1)
    assert (names(), Path("a.tif").read_bytes()) == (["a.tif"], raw)


@pytest.mark.parametrize(
    "line", ["report MODEL in.zarr -o in.zarr/a.html", "fit in.zarr -o in.zarr/a.gcbd"]
)
def test_no_command_writes_inside_its_input(run, noisy, model_file, line):
    gcbd.write("in.zarr", gcbd.Image(noisy(), "YX"))
    words = (model_file if word == "MODEL" else word for word in line.split())
    assert "never replaced" in run(*words, status=1)


def test_the_model_is_an_input_too(run, tiff, model_file):
    shutil.copy(model_file, "model.tif")
    said = run("apply", "model.tif", tiff("a.tif"), "-o", "model.tif", "--overwrite", status=1)
    assert "never replaced" in said


def test_a_second_command_on_one_zarr_stops_before_it_trains(tiff, noisy, model_file, fits_made):
    first, second, said = Path(tiff("a.tif", SHAPE)), Path(tiff("b.tif", SHAPE, "uint8", 3)), []

    def start_the_second():
        with ThreadPoolExecutor(1) as pool:
            options = at_tile(-1, None, said, overwrite=True)
            assert pool.submit(denoise_files, [second], "out.zarr", options).result() == [second]

    assert not apply_files(model_file, [first], "out.zarr", at_tile(1, start_the_second, []))
    assert "Another run is writing out.zarr" in "".join(said) and not fits_made
    assert_allclose(gcbd.read("out.zarr")[0].data, gcbd.load(model_file).apply(noisy(SHAPE)), 1e-5)
    assert names() == ["a.tif", "b.tif", "out.zarr"]


@pytest.mark.parametrize(
    "line", ["fit a.tif -o a.gcbd", "report MODEL a.tif -o a.html", "demo -o a.png"]
)
def test_every_command_stops_at_an_output_that_is_being_made(
    run, tiff, model_file, fits_made, line
):
    tiff("a.tif")
    words = [model_file if word == "MODEL" else word for word in line.split()]
    with ThreadPoolExecutor(1) as other:
        claim = claimed(Path(words[-1]))
        other.submit(claim.__enter__).result()
        said = run(*words, status=1)
        other.submit(claim.__exit__, None, None, None).result()
    assert "Another run is writing" in said and not fits_made


def test_an_output_that_appears_during_a_batch_is_not_trained_for(run, tiff, during_training):
    during_training(lambda: Path("out/b.tif").open("x").close())
    said = run("denoise", tiff("a.tif"), tiff("b.tif"), "-o", "out", "--each", status=1)
    assert "Skipped b.tif. out" in said and said.count("Fitting on") == 1


@pytest.mark.parametrize("tile", [1, SHAPE[0]])
@pytest.mark.parametrize(
    ("source", "out", "change"),
    [
        ("in.zarr", "out.zarr", lambda: Path("in.zarr").rename("moved")),
        ("in.zarr", "out.tif", lambda: shutil.rmtree("in.zarr")),
        ("in.zarr", "out.fits", lambda: shutil.copy("in.zarr/0/c/0/0/0", "in.zarr/0/c/3/0/0")),
        ("in.tif", "out.zarr", lambda: Path("in.tif").write_bytes(Path("in.tif").read_bytes())),
        ("in.fits", "out.fits", lambda: os.truncate("in.fits", 2880)),
    ],
    ids=["renamed", "deleted", "chunk rewritten", "saved again", "cut short"],
)
def test_an_input_that_changes_midway_gives_no_output(noisy, model_file, source, out, change, tile):
    gcbd.write(source, gcbd.Image(noisy(SHAPE), "ZYX"))
    said = []
    options = at_tile(tile, change, said, neighbours="off")
    assert apply_files(model_file, [Path(source)], out, options) == [Path(source)]
    assert "moved or changed" in said[-1]
    assert set(names()) <= {source, "moved"}


def test_the_others_go_on_when_one_input_changes_during_training(run, tiff, during_training):
    during_training(lambda: tiff("b.tif", (64, 64), "uint16", 9))
    said = run("denoise", tiff("a.tif"), tiff("b.tif"), tiff("c.tif"), "-o", "out", status=1)
    assert re.search("Skipped b.tif. .* moved or changed", said)
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.tif", "c.tif"]


def test_no_page_describes_an_input_that_changed(run, tiff, model_file, monkeypatch):
    report = reporting.report

    def report_and_save_again(*arguments, **options):
        found = report(*arguments, **options)
        tiff("a.tif", (65, 65))
        return found

    monkeypatch.setattr(reporting, "report", report_and_save_again)
    said = run("report", model_file, tiff("a.tif"), "-o", "a.html", status=1)
    assert "moved or changed" in said and names() == ["a.tif"]


def test_fit_needs_room_before_it_trains(run, tiff, fits_made, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "has 1.0 MB free" in run("fit", tiff("a.tif"), "-o", "a.gcbd", status=1)
    assert not fits_made


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="this system reserves no space")
def test_fit_holds_that_room_while_it_trains(run, tiff, during_training):
    held = []
    during_training(lambda: held.extend(512 * f.stat().st_blocks for f in Path().glob(".gcbd-*/*")))
    run("fit", tiff("a.tif"), "-o", "a.gcbd")
    assert sum(held) >= Path("a.gcbd").stat().st_size
    assert names() == ["a.gcbd", "a.tif"]


@pytest.mark.parametrize("reason", ["No space left", "exists", "moved or changed"])
def test_a_model_that_cannot_have_its_name_is_kept(
    run, tiff, model_file, during_training, monkeypatch, reason
):
    monkeypatch.setenv("GCBD_CHECKPOINTS", "cache")
    write_bytes = Path.write_bytes

    def only_the_cache_has_room(path, content):
        if path.name == "a.gcbd":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, content)

    mishaps = {
        "No space left": lambda: monkeypatch.setattr(Path, "write_bytes", only_the_cache_has_room),
        "exists": Path("a.gcbd").touch,
        "moved or changed": Path("a.tif").unlink,
    }
    during_training(mishaps[reason])
    said = run("fit", tiff("a.tif"), "-o", "a.gcbd", status=1)
    rescued = re.search(f"{reason}.* is kept as (.*)\\.", said)[1]
    assert gcbd.load(rescued).fingerprint == gcbd.load(model_file).fingerprint
    assert Path("a.gcbd").exists() == (reason == "exists")


def test_the_version_follows_code_and_weights_and_not_line_ends():
    def version(folder, code=b"a = 1\n", weights=b"1", litter="a.pyc"):
        Path(folder).mkdir()
        for name, content in {"a.py": code, "a.safetensors": weights, litter: b""}.items():
            Path(folder, name).write_bytes(content)
        return version_of(Path(folder).absolute())

    first = version("first")
    assert first == version("windows", code=b"a = 1\r\n", litter="._a.py")
    assert len({first, version("code", code=b"a = 2\n"), version("weights", weights=b"2")}) == 3
    assert gcbd.__version__ == version_of(Path(gcbd.__file__).parent)


def test_a_worker_with_other_code_computes_no_tile():
    with pytest.raises(gcbd.GCBDError, match="Install the same code"):
        cluster._denoise(pytest.fail, "0.2.0+00000000", None)


@pytest.mark.parametrize(
    "line", ["loop.tif -o a.tif", "in.tif -o loop.tif", "in.tif -o loop.tif/a/"]
)
def test_a_loop_of_links_gets_a_sentence(run, tiff, model_file, line):
    tiff("in.tif")
    Path("loop.tif").symlink_to("loop.tif")
    assert "form a loop" in run("apply", model_file, *line.split(), "--overwrite", status=1)


@pytest.mark.parametrize("module", ["typer", "torch"])
def test_ctrl_c_during_start_up_gets_a_sentence(module):
    command = [sys.executable, "-c", CTRL_C_WHILE_IMPORTING, module, "demo"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.strip()) == (130, "Cancelled.")


def test_a_name_gives_the_terminal_no_command(run, model_file):
    said = run("apply", model_file, "é\x1b]0;x\x07\x9b\u202e\n.tif", "-o", "a.tif", status=1)
    assert r"Skipped é\x1b]0;x\x07\x9b\u202e\n.tif" in said and "\x1b" not in said
