"""Every released format opens whole, and still denoises. Files in `saved` are never rewritten."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import ndimage
from synthetic import blobs, gain_db, rms

import napari_gcbd as gcbd
from napari_gcbd.checks.report.origin import of_denoiser
from napari_gcbd.learning.network.base import base_network, shipped_name
from napari_gcbd.model import old_models

SAVED = Path(__file__).with_name("saved")
SHIPPED = ["format1_default", "format4_default", "format5_narrow"]
TUNED = ["format2_default", "format3_stack"]
# Those whose networks need no migration keep their names too.
FINGERPRINTS = {
    "format1_paper": "bb45ae793212",
    "format6_tuned": "33e356138ba0",
    "format7_specimen": "1278e4409c74",
    "format8_blending": "0addea7a9c2b",
}
EVERY = [*SHIPPED, *TUNED, *FINGERPRINTS]
KINDS = {"plane": (1, "ZYX"), "z-stack": (8, "ZYX"), "movie": (12, "TYX")}
# On each kind of `exposed`, by the last version that wrote format 5.
GAINS_DB = {
    "format1_default": (10.15, 10.51, 10.46),
    "format2_default": (4.08, 3.99, 4.03),
    "format3_stack": (10.54, 14.3, 14.33),
    "format4_default": (9.82, 13.68, 13.68),
    "format5_narrow": (10.35, 14.19, 14.18),
}


def exposed(model, planes):
    """Cells on a texture that changes slowly, under the model's own noise; and the truth."""
    ((channel, denoiser),) = model.denoisers.items()
    profile, rng = denoiser.profile, np.random.default_rng(0)
    texture = ndimage.gaussian_filter(rng.normal(size=(planes, 1, 128, 128)), (3, 0, 2, 2))
    clean = (blobs((128, 128)) - 100) / 15 + texture / texture.std()
    sigma = profile.sigma(clean)
    both = clean + sigma * model.samplers[channel].draw(sigma, rng), clean
    return [(profile.units.offset + profile.units.scale * own)[:, 0] for own in both]


@pytest.fixture
def brief_tuning(monkeypatch):
    monkeypatch.setattr(old_models, "_RECIPE", replace(old_models._RECIPE, tuning_steps=2))
    monkeypatch.setattr(old_models, "_SCENES", 2)


@pytest.mark.parametrize("name", EVERY)
def test_a_released_model_file_keeps_its_arrays(name, tmp_path):
    stored = (SAVED / f"{name}.gcbd").read_bytes()
    model = gcbd.load(SAVED / f"{name}.gcbd")
    model.save(tmp_path / "again.gcbd")
    assert gcbd.load(tmp_path / "again.gcbd").fingerprint == model.fingerprint
    assert model.fingerprint == FINGERPRINTS.get(name, model.fingerprint)
    before, after = load_file(SAVED / f"{name}.gcbd"), load_file(tmp_path / "again.gcbd")
    replaced = ("reading", "merger", *["network"] * (name in SHIPPED))
    for key, array in before.items():
        if key.split(".")[1] not in replaced:
            np.testing.assert_array_equal(after[key], array, err_msg=key)
    if "0.reading.0.tails" in before:
        assert np.isfinite(after["0.tails.0"]).all()
    assert (SAVED / f"{name}.gcbd").read_bytes() == stored


@pytest.mark.parametrize("name", EVERY)
def test_a_released_model_file_gives_its_result(name, brief_tuning):
    """To a fiftieth of the noise, if its network and the steps after it are what they were."""
    image, expected = np.load(SAVED / f"{name}.npy")
    result = gcbd.load(SAVED / f"{name}.gcbd").apply(image, device="cpu")
    moved = (result - expected)[~gcbd.find_spikes(image)]  # those are now filled
    assert rms(moved) < (0.02 if name in FINGERPRINTS else 0.2) * rms(image - expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", GAINS_DB)
def test_a_migrated_model_is_no_worse_than_it_was(name, kind, brief_tuning):
    model, (planes, axes) = gcbd.load(SAVED / f"{name}.gcbd"), KINDS[kind]
    image, clean = exposed(model, planes)
    now = gain_db(model.apply(image, axes, check="off", device="cpu"), image, clean)
    assert now > GAINS_DB[name][list(KINDS).index(kind)] - 0.3


@pytest.mark.parametrize("name", [*SHIPPED, *TUNED])
def test_shipped_weights_give_way_and_fine_tuned_ones_stay(name):
    model = gcbd.load(SAVED / f"{name}.gcbd")
    (denoiser,) = model.denoisers.values()
    assert (shipped_name(denoiser.network) == shipped_name(base_network(1))) == (name in SHIPPED)
    assert ("not fine-tuned" in of_denoiser(model)) == (name in SHIPPED)


def test_a_fine_tuned_network_is_tuned_again_once_and_only_for_a_stack(brief_tuning, tmp_path):
    gcbd.load(SAVED / "format3_stack.gcbd").with_notes("60×").save(tmp_path / "again.gcbd")
    model, (stack, _) = gcbd.load(tmp_path / "again.gcbd"), np.load(SAVED / "format3_stack.npy")

    def is_tuned(image, **options):
        updates = []
        model.apply(image, progress=updates.append, **options)
        told = any("tuned again" in update.note for update in updates)
        assert told == any(update.loss is not None for update in updates)
        return told

    alone = model.apply(stack[0])
    assert not is_tuned(stack[0])
    assert not is_tuned(stack, neighbours="off")
    assert is_tuned(stack)
    assert not is_tuned(stack)
    assert np.array_equal(model.apply(stack[0]), alone)
    assert model.notes == "60×"


def test_a_fine_tuned_network_that_never_borrowed_goes_on_plane_by_plane():
    model = gcbd.load(SAVED / "format2_default.gcbd")
    assert "cannot borrow" in model.plan(exposed(model, 4)[0], check="off").borrowing.sentence


@pytest.mark.parametrize("name", ["format1_default", "format5_narrow"])
def test_damage_to_old_weights_is_found(name, tmp_path):
    with safe_open(SAVED / f"{name}.gcbd", "np") as file:
        description, arrays = json.loads(file.metadata()["gcbd"]), load_file(SAVED / f"{name}.gcbd")
    arrays["0.network.head.bias"] += 1
    save_file(arrays, tmp_path / "bad.gcbd", {"gcbd": json.dumps(description)})
    with pytest.raises(gcbd.GCBDError, match="is damaged"):
        gcbd.load(tmp_path / "bad.gcbd")


def test_a_saved_model_keeps_its_choice_of_grain():
    for name, basis in (("format6_tuned", "sure"), ("format7_specimen", "specimen")):
        (denoiser,) = gcbd.load(SAVED / f"{name}.gcbd").denoisers.values()
        assert denoiser.profile.basis == basis


def test_todays_base_weights_are_listed_for_later_versions():
    assert all(shipped_name(base_network(samples)) for samples in (1, 3))
