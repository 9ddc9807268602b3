"""What format 2 adds to the model file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from synthetic import BRIEF, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.denoiser.channel import NetworkOptions

SAVED = Path(__file__).with_name("saved")


def through_a_file(model, folder):
    model.save(folder / "scope.gcbd", overwrite=True)
    return gcbd.load(folder / "scope.gcbd")


def test_every_kind_of_sampler_draws_the_same_after_loading(white_model, tmp_path):
    blocks = gcbd.extract_blocks(noisy(blobs((64, 64))), preset=BRIEF)
    sigma = np.ones((1, 1, 32, 32), "f4")
    for kind in ("gan", "gmm", "blocks"):
        model = replace(white_model, samplers=gcbd.train_noise_model(blocks, kind).samplers)
        both = [
            next(iter(own.samplers.values())) for own in (model, through_a_file(model, tmp_path))
        ]
        assert type(both[0]) is type(both[1])
        before, after = (sampler.draw(sigma, np.random.default_rng(0)) for sampler in both)
        np.testing.assert_allclose(after, before, atol=1e-5)


def test_options_are_kept_and_rename_the_model(white_model, tmp_path):
    denoisers = {
        c: replace(d, options=NetworkOptions(views=8)) for c, d in white_model.denoisers.items()
    }
    plain = {c: replace(d, options=NetworkOptions()) for c, d in denoisers.items()}
    loaded = through_a_file(replace(white_model, denoisers=denoisers), tmp_path)
    assert [d.options.views for d in loaded.denoisers.values()] == [8]
    assert loaded.fingerprint != replace(white_model, denoisers=plain).fingerprint


def test_notes_are_kept_and_do_not_rename_the_model(white_model, tmp_path):
    notes = 'Spinning disk, 60× <oil>\n"gain" 300, 0.1 µm'
    loaded = through_a_file(white_model.with_notes(notes), tmp_path)
    assert (loaded.notes, loaded.fingerprint) == (notes, white_model.fingerprint)
    assert white_model.notes == gcbd.load(SAVED / "format4_default.gcbd").notes == ""
    with pytest.raises(gcbd.GCBDError, match="notes are text"):
        white_model.with_notes(None)


def test_a_loaded_model_still_knows_its_tails(white_model, tmp_path):
    spiky = blobs((128, 128)) + np.random.default_rng(0).laplace(0, 7, (128, 128))
    with pytest.raises(gcbd.NoiseMismatch, match="tails"):
        through_a_file(white_model, tmp_path).match(spiky)


@pytest.mark.parametrize("part", ["0.sampler.", "0.tails.", "0.network.stem_beside.", "sparse"])
@pytest.mark.parametrize("lost", [False, True])
def test_damage_to_any_part_is_found(white_model, tmp_path, part, lost):
    white_model.save(path := tmp_path / "good.gcbd")
    with safe_open(path, "np") as file:
        description, arrays = json.loads(file.metadata()["gcbd"]), load_file(path)
    holder = description["denoisers"][0] if part == "sparse" else arrays
    name = next(name for name in holder if name.startswith(part))
    value = holder.pop(name)
    holder |= {} if lost else {name: value + 1}
    save_file(arrays, tmp_path / "bad.gcbd", {"gcbd": json.dumps(description)})
    with pytest.raises(gcbd.GCBDError, match="is damaged"):
        gcbd.load(tmp_path / "bad.gcbd")


def test_format_1_is_checked_against_its_profile_and_can_be_saved_again(tmp_path):
    image, _ = np.load(SAVED / "format1_default.npy")
    old = gcbd.load(SAVED / "format1_default.gcbd")
    for model in (old, through_a_file(old, tmp_path)):
        assert model.fingerprint == old.fingerprint
        assert model.match(image).model is model
        assert model.match(3 * image).outcome == "adapted"
    assert gcbd.load(SAVED / "format1_paper.gcbd").match(image).outcome == "unchecked"
