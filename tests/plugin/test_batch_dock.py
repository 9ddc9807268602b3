"""The Batch dock and the Export button, by clicks in a real window."""

import csv
import shlex
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import numpy as np
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication
from typer.testing import CliRunner

import napari_gcbd as gcbd
from napari_gcbd import presets
from napari_gcbd.batch import run
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.verdict import Verdict
from napari_gcbd.plugin.widgets import dialogs
from napari_gcbd.plugin.widgets.file_list import told_apart
from napari_gcbd.plugin.widgets.findings import TONES
from napari_gcbd.shell import command
from napari_gcbd.shell.cli import app

SAVED = Path(__file__).parents[1] / "core" / "saved"


def copied_command():
    return shlex.split(QApplication.clipboard().text())[1:]


def states(dock):
    return [update.state for update in dock.files.updates.values()]


def select(dock, name, click):
    row = next(row for path, row in dock.files.rows.items() if path.name == name)
    click(dock.files.viewport(), pos=dock.files.visualItemRect(row).center())
    return dock.files.details.text()


def test_a_folder_with_a_bad_file_is_cancelled_and_goes_on(
    opened, click, until, done, shoot, shared_data, tmp_path, monkeypatch
):
    monkeypatch.setitem(presets.PRESETS, "standard", gcbd.Recipe(gan_steps=0, tuning_steps=0))
    (folder := tmp_path / "day 1's $HOME").mkdir()
    (stack,) = gcbd.read(shared_data / "stacks" / "ncs_eb3_time.tif")
    for number in (1, 2):
        tifffile.imwrite(folder / f"cell {number}.tif", stack.data[number, :96, :96])
    shutil.copy(shared_data / "files" / "fits" / "dss.14.29.56-62.41.05.fits.gz", folder)
    (folder / "broken.tif").write_bytes((folder / "cell 1.tif").read_bytes()[:900])
    (folder / "notes.txt").write_text("not an image")
    first, write = threading.Event(), run._denoise_and_write

    def held(item, *others):
        assert item.source.name == "cell 1.tif" or first.wait(120)
        return write(item, *others)

    monkeypatch.setattr(run, "_denoise_and_write", held)
    monkeypatch.setattr(dialogs, "ask_for_folder", lambda *_: folder)
    dock = opened("Batch")
    click(dock.run_button)
    assert "no files to denoise" in dock.problem.text()
    click(dock.folder_button)
    click(dock.folder_button)
    click(dock.run_button)
    until(lambda: dock.files.working == folder / "cell 2.tif")  # so the viewer is not frozen
    shoot("running")
    click(dock.cancel_button)
    first.set()
    until(lambda: dock.job.state == "cancelled")
    assert states(dock) == ["failed", "done", "stopped", "waiting"]
    assert [file.name for file in (folder / "denoised").iterdir()] == ["cell 1.tif"]
    verdict = select(dock, "cell 1.tif", click).splitlines()[1]

    click(dock.run_button)
    done(dock.job)
    assert states(dock) == ["failed", "done earlier", "done", "done"]
    assert dock.headline.text().startswith("3 of 4 files have a result")
    assert "broken.tif" in select(dock, "broken.tif", click).splitlines()[1]
    assert select(dock, "cell 1.tif", click).splitlines()[1] == verdict
    shown = [row.text(1) for row in dock.files.rows.values()]
    assert shown[0] == "No result" and set(shown[1:]) <= set(map(str, Outcome))
    results = [gcbd.read(folder / "denoised" / f"cell {n}.tif")[0] for n in (1, 2)]
    assert results[0].provenance.model == results[1].provenance.model
    assert np.diff(results[1].data).std() < np.diff(stack.data[2].astype(float)).std() / 2

    click(dock.command_button)
    shoot("done")
    assert QApplication.clipboard().text() == dock.shell.toPlainText().splitlines()[0]
    said = CliRunner().invoke(app, copied_command()).output
    assert said.count("was finished earlier") == 3


def test_a_saved_model_gives_what_its_command_gives(
    opened, click, done, model, noisy, tmp_path, monkeypatch
):
    model.with_notes("<b>60×</b> oil").save(scope := tmp_path / "my scope.gcbd")
    tifffile.imwrite(source := tmp_path / "a.tif", noisy(64, 64))
    (tmp_path / "out").mkdir()
    (result := tmp_path / "out" / "a.tif").write_text("someone else's")
    monkeypatch.setattr(dialogs, "ask_to_open", lambda *_: scope)
    monkeypatch.setattr(dialogs, "ask_to_open_several", lambda *_: [source])
    monkeypatch.setattr(dialogs, "ask_for_folder", lambda *_: result.parent)
    dock = opened("Batch")
    for button in (dock.files_button, dock.out_button, dock.load_button):
        click(button)
    done(dock.job)
    assert dock.model_notes.text() == "Notes: <b>60×</b> oil"
    dock.strength.setValue(0.7)
    click(dock.run_button)
    done(dock.job)
    assert "exists, but not as the result" in select(dock, "a.tif", click)

    dock.overwrite.click()
    click(dock.run_button)
    done(dock.job)
    assert dock.files.rows[source].text(1) in map(str, Outcome)
    (from_dock,) = gcbd.read(result)
    result.unlink()
    click(dock.command_button)
    assert CliRunner().invoke(app, copied_command()).exit_code == 0
    np.testing.assert_array_equal(gcbd.read(result)[0].data, from_dock.data)
    assert from_dock.provenance.strength == 0.7


def test_a_plate_with_an_open_model_is_coloured_counted_and_tabled(
    opened, click, choose, shoot, model, noisy, tmp_path, monkeypatch
):
    wells = {"B03": Outcome.PASSED, "B04": Outcome.DOUBTFUL, "C03": Outcome.FAILED}
    names = [f"=HeLa H2B-GFP 63× oil, well_{well}_field_001_t000.tif" for well in wells]
    for level, name in enumerate(names):
        tifffile.imwrite(tmp_path / name, noisy(2, 48, 48).astype(np.uint16) + level)
    outcomes, write = dict(zip(names, wells.values(), strict=True)), run._denoise_and_write

    def judged(item, *others):
        monkeypatch.setattr(Verdict, "outcome", outcomes[item.source.name])
        return write(item, *others)

    monkeypatch.setattr(run, "_denoise_and_write", judged)
    monkeypatch.setattr(dialogs, "ask_for_folder", lambda *_: tmp_path)
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *_: (tmp_path / "plate.csv", False))
    dock = opened("Batch")
    gcbd.results["yesterday"] = model
    click(dock.folder_button)
    for name, title in (
        *(("neighbours", "Off"), ("spikes", "Keep"), ("grain", "Specimen: keep")),
        *(("suffix", "FITS"), ("keep_dtype", "The input's own")),
    ):
        choose(dock.choices[name], title)
    click(dock.command_button)
    switches = (
        "--keep-dtype --neighbours off --grain specimen --spikes keep --resume --suffix .fits"
    )
    assert copied_command()[0] == "denoise" and copied_command()[6:] == switches.split()

    choose(dock.model, "yesterday")
    assert not dock.choices["grain"].isEnabled()
    click(dock.command_button)
    assert "Press Save model…" in dock.problem.text()
    click(dock.run_button, dock)
    assert "1 passed, 0 not fully checked, 2 with a warning" in dock.headline.text()
    rows = list(dock.files.rows.values())
    assert [row.text(0) for row in rows] == [f"…{well}_field_001_t000.tif" for well in wells]
    colours = [row.data(1, Qt.ItemDataRole.DecorationRole).name() for row in rows]
    assert colours == [TONES[outcome] for outcome in wells.values()]
    assert select(dock, names[1], click).splitlines()[1].startswith("Take care.")
    assert dock.files.details.text().count("Take care.") == 1
    shoot("plate")
    assert dock.files.details.visibleRegion().boundingRect() == dock.files.details.rect()

    with click(dock.table_button, dock).open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    assert [row["File"] for row in table] == [f"'{name}" for name in names]
    assert [row["Result"] for row in table] == ["Passed", "Take care", "Failed"]
    (result,) = gcbd.read(table[0]["Output"])
    assert (table[0]["Output"][-5:], result.data.dtype) == (".fits", np.uint16)
    made = result.provenance
    assert (made.model, made.neighbours, made.spikes) == (model.fingerprint, "", "keep")


def test_long_names_keep_the_words_that_tell_them_apart():
    long = [f"2024-03-01_HeLa_{w}_H2B-GFP_63x_field_{f}.tif" for w in "AB" for f in (1, 2)]
    assert told_apart(long) == ["…A…1.tif", "…A…2.tif", "…B…1.tif", "…B…2.tif"]
    assert told_apart(["cell 1.tif", "cell 2.tif", long[0]]) == [
        "cell 1.tif",
        "cell 2.tif",
        long[0],
    ]


def test_any_name_survives_the_shell():
    words = ["a b", "it's", "$HOME", "`id`", "*", 'x"y', "new\nline", "é;&", "~"]
    assert command.quoted(["C:\\a.tif", "it's $x", "l’a"], powershell=True) == (
        "C:\\a.tif 'it''s $x' 'l’’a'"
    )
    if shell := shutil.which("sh"):
        line = command.quoted(["printf", "%s|", *words], powershell=False)
        assert subprocess.check_output([shell, "-c", line]).decode() == "|".join([*words, ""])


def test_the_export_button_writes_a_package_and_can_be_cancelled(
    opened, click, done, until, tmp_path, monkeypatch
):
    monkeypatch.setattr(dialogs, "ask_to_save", lambda *_: (tmp_path / "out" / "a.zip", False))
    dock = opened("4. Apply denoiser")
    click(dock.export_button)
    assert "no denoiser to export" in dock.problem.text()
    gcbd.results["scope"] = model = gcbd.load(SAVED / "format1_paper.gcbd")
    click(dock.export_button)
    click(dock.cancel_button)
    until(lambda: dock.job.state == "cancelled")
    assert not (tmp_path / "out").exists()
    click(dock.export_button)
    assert model.fingerprint in zipfile.ZipFile(done(dock.job)).read("rdf.yaml").decode()
