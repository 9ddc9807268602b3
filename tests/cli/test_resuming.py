"""--resume leaves a finished result, and takes nothing else for one."""

import os
import shutil
from pathlib import Path

import pytest
import tifffile

import napari_gcbd as gcbd
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import denoise_files
from napari_gcbd.learning import checkpoints


def test_a_stopped_batch_goes_on_with_the_same_model(run, tiff):
    names, updates = [tiff("a.tif"), tiff("b.tif", (64, 72))], []
    options = BatchOptions(on_file=updates.append, stop=lambda: len(updates) > 2)
    with pytest.raises(gcbd.Cancelled):
        denoise_files(list(map(Path, names)), "out", options)
    assert [update.state for update in updates] == ["working", "done", "working"]
    assert [file.name for file in Path("out").iterdir()] == ["a.tif"]
    written = Path("out/a.tif").stat().st_mtime_ns

    said = run("denoise", *names, "-o", "out", "--resume")
    assert f"a.tif was finished earlier. {updates[1].sentence[:20]}" in said
    assert Path("out/a.tif").stat().st_mtime_ns == written
    assert "Of 2 results" in said
    assert len({gcbd.read(f"out/{name}")[0].provenance for name in names}) == 1
    assert "Fitting" not in run("denoise", *names, "-o", "out", "--resume", "--overwrite")


@pytest.mark.parametrize(
    "change", ["input", "other input", "output", "cut short", "model", "strength", "code", "record"]
)
def test_a_foreign_or_stale_output_is_not_finished(
    run, tiff, model_file, change, monkeypatch, tmp_path
):
    monkeypatch.setenv("GCBD_CHECKPOINTS", str(tmp_path / "cache"))
    source, switches = tiff("a.tif"), ["-o", "out/a.tif", "--resume"]
    run("apply", model_file, source, *switches)
    assert "finished earlier" in run("apply", model_file, source, *switches)
    if change == "input":
        tiff("a.tif", (64, 64), "uint16", 11)
    elif change == "other input":
        source = shutil.copy2("a.tif", "b.tif")
    elif change == "output":
        tifffile.memmap("out/a.tif")[0, 0] = 0
    elif change == "cut short":
        os.truncate("out/a.tif", 4000)
    elif change == "model":
        model_file = Path(__file__).parents[1] / "core" / "saved" / "format4_default.gcbd"
    elif change == "strength":
        switches += ["--strength", "0.5"]
    elif change == "code":
        monkeypatch.setattr("napari_gcbd.batch.finished.__version__", "0.2.0+00000000")
    else:
        next((checkpoints.folder() / "finished").iterdir()).write_text('{"work": "')
    before = Path("out/a.tif").read_bytes()
    assert "exists, but not as the result" in run("apply", model_file, source, *switches, status=1)
    assert Path("out/a.tif").read_bytes() == before
    assert "Wrote" in run("apply", model_file, source, *switches, "--overwrite")
