"""Every released format opens whole, and still denoises. Files in `saved` are never rewritten."""

from pathlib import Path

import numpy as np
import pytest
from released_flux import without_flux
from safetensors.numpy import load_file
from synthetic import rms

import napari_gcbd as gcbd
from napari_gcbd.evidence.origin import of_denoiser
from napari_gcbd.network.base import base_merger, base_network, shipped_name
from napari_gcbd.presets import NETWORKS

SAVED = Path(__file__).with_name("saved")
FINGERPRINTS = {
    "format1_default": "9c09229cf095",
    "format1_paper": "bb45ae793212",
    "format2_default": "20195ee07ad6",
    "format3_stack": "d7bfb8ec2659",
    "format4_default": "8f7aa80f781b",
    "format5_narrow": "31186e9dd2e8",
}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_model_file_keeps_its_arrays(name, tmp_path):
    model = gcbd.load(SAVED / f"{name}.gcbd")
    assert model.fingerprint == FINGERPRINTS[name]
    model.save(tmp_path / "again.gcbd")
    before, after = load_file(SAVED / f"{name}.gcbd"), load_file(tmp_path / "again.gcbd")
    for key, array in before.items():
        if ".reading." not in key:
            np.testing.assert_array_equal(after[key], array, err_msg=key)
    if "0.reading.0.tails" in before:
        assert np.isfinite(after["0.tails.0"]).all()


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_released_model_file_gives_its_result(name, monkeypatch):
    """To a fiftieth of the noise: the reader is not in the file, and may get better.

    Nor are the keeping of measurements and the model of movies, so it gets the steps of its day.
    """
    image, expected = np.load(SAVED / f"{name}.npy")
    model = gcbd.load(SAVED / f"{name}.gcbd")
    assert rms(model.apply(image, device="cpu") - expected) < 0.2 * rms(image - expected)
    if name < "format5":
        monkeypatch.setattr("napari_gcbd.denoiser.channel.noise_alone", without_flux)
        monkeypatch.setattr("napari_gcbd.stacks.windows.Windows.of", lambda *_: None)
    result = model.apply(image, device="cpu")
    assert rms(result - expected) < 0.02 * rms(image - expected)


@pytest.mark.parametrize(
    ("name", "untouched"),
    [("format1_default", True), ("format2_default", False), ("format4_default", True)],
)
def test_earlier_base_weights_are_not_called_fine_tuned(name, untouched):
    assert ("not fine-tuned" in of_denoiser(gcbd.load(SAVED / f"{name}.gcbd"))) == untouched


def test_todays_base_weights_are_listed_for_later_versions():
    grey = [base_network(1, size) for size in NETWORKS]
    assert all(map(shipped_name, (*grey, base_network(3), base_merger())))
