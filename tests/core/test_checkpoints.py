"""A fit that is stopped resumes, and ends as if it had not been."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from synthetic import BRIEF, TINY_PAPER, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.denoiser import tuning
from napari_gcbd.learning import checkpoints
from napari_gcbd.learning.state import digest
from napari_gcbd.noise import gan

IMAGE = noisy(blobs((96, 96), peak=2))

KILLED = """
import os, sys, numpy, torch, napari_gcbd as gcbd
from napari_gcbd import Paper, Recipe

def die(update):
    if (update.stage, update.done) == ("denoiser", 3):
        os.kill(os.getpid(), 9)

torch.set_num_threads({threads})
gcbd.fit(numpy.load(sys.argv[1]), preset={preset}, device="cpu", progress=die)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Gets a checkpoint after every step."""
    monkeypatch.setenv("GCBD_CHECKPOINTS", str(tmp_path / "checkpoints"))
    monkeypatch.setenv("GCBD_CHECKPOINT_SECONDS", "0")
    return tmp_path / "checkpoints"


def fitted(preset=BRIEF, image=IMAGE, **options):
    """A hash of all that was trained, and the notes on checkpoints."""
    updates = []
    model = gcbd.fit(image, preset=preset, device="cpu", progress=updates.append, **options)
    assert updates[-1].done == updates[-1].total
    notes = [update.note for update in updates if "checkpoint" in update.note]
    return digest((model.fingerprint, model.samplers)), notes


@cache
def unbroken(preset):
    """The hash of a fit that never stopped."""
    return fitted(preset)[0]


def cancel(stage, done, preset=BRIEF):
    def give_up(update):
        if (update.stage, update.done) == (stage, done):
            raise gcbd.Cancelled

    with pytest.raises(gcbd.Cancelled):
        gcbd.fit(IMAGE, preset=preset, device="cpu", progress=give_up)


@pytest.mark.parametrize(("preset", "steps"), [(BRIEF, 3), (TINY_PAPER, 4)], ids=["own", "paper"])
def test_a_killed_process_resumes_to_the_same_bits(preset, steps, folder, tmp_path):
    expected = unbroken(preset)
    np.save(tmp_path / "image.npy", IMAGE)
    script = KILLED.format(preset=preset, threads=torch.get_num_threads())
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "image.npy"], check=False)
    assert abs(killed.returncode) == 9
    notes = [f"Resumed from a checkpoint, after step 2 of {total}." for total in (2, steps)]
    assert fitted(preset) == (expected, notes)
    assert not any(folder.iterdir())


def test_every_phase_of_the_recipe_resumes_to_the_same_bits(folder, monkeypatch):
    """With the verdicts set so that the GAN is kept and tuning goes on after its trial."""
    settings = {"_CRITIC_FIRST": 2, "_SCORE_EVERY": 2, "_CLEAR_FAULT": 0.01, "_CLEARLY_NEARER": 100}
    for name, value in settings.items():
        monkeypatch.setattr(gan, name, value)
    monkeypatch.setattr(tuning, "_GO_ON_DB", -100)
    preset = gcbd.Recipe(gan_steps=8, trial_steps=2, tuning_steps=5, safeguard=False)
    expected, _ = fitted(preset)
    for stage, done in [("noise", 2), ("noise", 6), ("denoiser", 2), ("denoiser", 4)]:
        cancel(stage, done, preset)
    result, notes = fitted(preset)
    assert result == expected
    assert [note.split("step ")[1] for note in notes] == ["8 of 8.", "2 of 2.", "1 of 3."]


def test_the_papers_gan_resumes_to_the_same_bits(folder):
    expected = unbroken(TINY_PAPER)
    cancel("noise", 2, TINY_PAPER)
    assert fitted(TINY_PAPER) == (expected, ["Resumed from a checkpoint, after step 1 of 2."])


def test_another_seed_image_or_rate_starts_afresh(folder):
    cancel("denoiser", 2)
    assert fitted(seed=1)[1] == fitted(image=IMAGE[::-1])[1] == []
    only_the_gan = ["Resumed from a checkpoint, after step 2 of 2."]
    assert fitted(replace(BRIEF, tuning_rate=0.01))[1] == only_the_gan


def test_damaged_checkpoints_are_passed_over(folder):
    expected = unbroken(BRIEF)
    cancel("denoiser", 2)
    cut, flipped = folder.iterdir()
    cut.write_bytes(cut.read_bytes()[:1000])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    assert fitted() == (expected, [])


def test_a_folder_that_cannot_be_written_costs_one_note(folder):
    folder.write_text("a file in the way")
    (note,) = fitted()[1]
    assert "without checkpoints" in note and "GCBD_CHECKPOINTS" in note


def test_a_short_fit_writes_nothing(folder, monkeypatch):
    monkeypatch.setenv("GCBD_CHECKPOINT_SECONDS", "3600")
    cancel("denoiser", 2)
    assert not folder.exists()


def test_a_stage_that_ended_before_the_first_checkpoint_is_in_it(folder, monkeypatch):
    updates = []
    due = property(lambda _: any(update.stage == "denoiser" for update in updates))
    monkeypatch.setattr(checkpoints.Checkpoints, "due", due)
    with suppress(gcbd.Cancelled):
        gcbd.fit(IMAGE, preset=BRIEF, progress=updates.append, stop=folder.exists)
    assert len(list(folder.iterdir())) == 2


def test_only_old_checkpoints_of_other_fits_are_deleted(folder):
    folder.mkdir()
    old, recent, foreign = (folder / n for n in ("a.gcbd-checkpoint", "b.gcbd-checkpoint", "c.tif"))
    for path in (old, recent, foreign):
        path.touch()
    for path in (old, foreign):
        os.utime(path, (1e9, 1e9))
    fitted()
    assert set(folder.iterdir()) == {recent, foreign}


def test_other_code_does_not_resume(folder, monkeypatch):
    cancel("denoiser", 2)
    assert any(folder.iterdir())
    monkeypatch.setattr("napari_gcbd.learning.loop.__version__", "0.2.0+00000000")
    assert fitted()[1] == []
