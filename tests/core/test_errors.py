"""Bad input is refused before training starts; work can be cancelled."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from synthetic import BRIEF, TINY_PAPER, blobs, noisy

import napari_gcbd as gcbd

IMAGE = noisy(blobs((64, 64)))


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((64, 64)), {}, "No noise was found"),
        (np.full((64, 64), 1000, "u2"), {}, "No noise was found"),
        (np.pad(np.ones((30, 30)), 25), {}, "No noise was found"),
        (IMAGE[:15], {}, "planes of 16×16 or more"),
        (IMAGE[:31, :32], {}, "1,024 pixels between them"),
        (IMAGE * np.nan, {}, "no valid pixel"),
        (np.ma.masked_array(IMAGE, True), {}, "no valid pixel"),
        (IMAGE, {"axes": "TYX"}, "name 3 axes of 2"),
        (IMAGE, {"axes": "AB"}, "letters of TZCYXS"),
        (IMAGE, {"axes": ""}, "name 0 axes of 2"),
        (IMAGE, {"axes": "XX"}, "no letter twice"),
        (IMAGE, {"preset": "fast"}, "quick, standard"),
        (IMAGE, {"seed": -1}, "seed"),
        (IMAGE, {"device": "tpu"}, "no device"),
        (IMAGE - 100, {"preset": "paper"}, "background-subtracted"),
        (IMAGE.astype(complex), {}, "real numbers"),
        (IMAGE[0], {}, "not an image"),
        ("cells.tif", {}, "file name"),
        ([], {}, "empty"),
        (IMAGE, {"strength": 1.5}, "strength runs from 0"),
        (np.broadcast_to(1.0, (2**22, 2**22)), {}, "limit"),
    ],
)
def test_bad_input_is_refused_before_training(image, options, message):
    updates = []
    with pytest.raises(gcbd.GCBDError, match=message):
        gcbd.denoise(image, **options, progress=updates.append)
    assert {update.stage for update in updates} <= {"blocks"}


def test_stages_refuse_what_does_not_fit(white_model):
    blocks = gcbd.extract_blocks(IMAGE)
    for call, message in [
        (lambda: gcbd.train_noise_model(IMAGE), "extract_blocks"),
        (lambda: gcbd.train_noise_model(blocks, "vae"), "gan, gmm, blocks"),
        (lambda: gcbd.train_noise_model(blocks, preset="paper"), "every stage"),
        (lambda: gcbd.train_denoiser(blocks), "train_noise_model"),
        (lambda: gcbd.fit([IMAGE, np.dstack([IMAGE] * 3)]), "differ in their channels"),
        (lambda: gcbd.Paper(epochs=0), "epochs"),
        (
            lambda: white_model.apply(np.stack([IMAGE] * 2), "CYX"),
            "for an image with 1 channel, but this is an image with 2 channels",
        ),
        (lambda: white_model.apply(IMAGE, out=IMAGE[::-1]), "input itself"),
        (lambda: white_model.apply(IMAGE, out=np.zeros((64, 64), "u1")), "keep_dtype"),
        (lambda: white_model.apply(IMAGE, device="tpu"), "no device"),
        (lambda: white_model.apply(IMAGE * np.nan), "no valid pixel"),
    ]:
        with pytest.raises(gcbd.GCBDError, match=message):
            call()


@pytest.mark.parametrize(("built", "message"), [(False, "CPU build"), (True, "driver")])
def test_absent_cuda_says_why(monkeypatch, built, message):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    with pytest.raises(gcbd.GCBDError, match=message):
        gcbd.denoise(IMAGE, device="cuda")


@pytest.mark.parametrize("preset", [BRIEF, TINY_PAPER], ids=["default", "paper"])
@pytest.mark.parametrize("stage", ["blocks", "noise", "denoiser", "apply"])
def test_each_stage_stops_at_its_next_step(stage, preset):
    image, steps = noisy(np.full((2, 64, 64), 100.0)), []

    def stop():
        return any(step.stage == stage and step.done for step in steps)

    with pytest.raises(gcbd.Cancelled):
        gcbd.denoise(image, preset=preset, neighbours="off", progress=steps.append, stop=stop)
    assert (steps[-1].stage, steps[-1].done) == (stage, 1)


def rewritten(path, change):
    with safe_open(path, "np") as file:
        description = json.loads(file.metadata()["gcbd"])
    change(description)
    save_file(load_file(path), path.with_name("new"), {"gcbd": json.dumps(description)})
    return path.with_name("new").read_bytes()


HUGE = {"kind": "dncnn", "depth": 10**9, "filters": 10**9}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: b"", "not a GCBD model"),
        (lambda path: path.read_bytes()[:-100], "damaged"),
        (lambda path: path.read_bytes()[:-100] + bytes(100), "checksum"),
        (lambda path: (2**60).to_bytes(8, "little") + b"{}", "damaged"),
        (lambda path: rewritten(path, lambda d: d.update(format=99)), "Upgrade"),
        (lambda path: rewritten(path, lambda d: d.update(channels=10**9)), "limit of 64"),
        (lambda path: rewritten(path, lambda d: d["denoisers"][0].update(network=HUGE)), "at most"),
    ],
)
def test_a_broken_model_file_is_refused(white_model, tmp_path, damage, message):
    white_model.save(good := tmp_path / "good.gcbd")
    (tmp_path / "bad.gcbd").write_bytes(damage(good))
    with pytest.raises(gcbd.GCBDError, match=message):
        gcbd.load(tmp_path / "bad.gcbd")


def test_saving_replaces_a_file_only_when_asked(white_model, tmp_path):
    (path := tmp_path / "scope.gcbd").write_text("precious")
    with pytest.raises(gcbd.GCBDError, match="exists"):
        white_model.save(path)
    assert path.read_text() == "precious"
    white_model.save(path, overwrite=True)
    assert gcbd.load(path).fingerprint == white_model.fingerprint
    assert list(tmp_path.iterdir()) == [path]


def test_the_core_needs_no_viewer_and_no_file_library():
    code = """
import sys, numpy as np, napari_gcbd as gcbd
assert "torch" not in sys.modules
image = np.random.default_rng(0).random((32, 32))
gcbd.denoise(image, preset=gcbd.Recipe(gan_steps=1, tuning_steps=1, safeguard=False))
print(sorted({"napari", "qtpy", "astropy", "dask", "zarr"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
