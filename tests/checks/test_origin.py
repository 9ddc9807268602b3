from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from synthetic import BASE, noisy

import napari_gcbd as gcbd
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.checks.report import origin
from napari_gcbd.noise.generator import Refiner

UNUSED, USED = "without the GAN's generator", "a GAN's generator"


def with_generator(samplers):
    return {channel: replace(own, refiner=Refiner(1)) for channel, own in samplers.items()}


def said_of_noise(report):
    return report.settings["Noise model"], report.methods


def test_the_report_says_whether_the_generator_was_used(model, image, report):
    assert all(UNUSED in words and USED not in words for words in said_of_noise(report))
    found = gcbd.report(replace(model, samplers=with_generator(model.samplers)), image[:64, :64])
    assert all(USED in words and UNUSED not in words for words in said_of_noise(found))


def test_a_noise_model_says_so_too_and_names_channels_that_differ(image):
    noise = gcbd.train_noise_model(gcbd.extract_blocks(image[:96, :96], preset=BASE))
    assert UNUSED in repr(noise)
    (refined,) = with_generator(noise.samplers).values()
    mixed = replace(noise, samplers=noise.samplers | {Channel(1, (0,)): refined})
    assert f"{UNUSED} (channel 0, sample 0); {USED} (channel 1, sample 0)" in repr(mixed)


def test_base_weights_are_not_called_fine_tuned(report):
    assert "not fine-tuned" in report.settings["Denoiser"]
    assert report.settings["Denoiser"] in report.methods


def test_changed_weights_are_called_fine_tuned(model):
    ((channel, denoiser),) = model.denoisers.items()
    tuned = deepcopy(denoiser.network)
    with torch.no_grad():
        next(tuned.parameters()).add_(1e-3)
    changed = replace(model, denoisers={channel: replace(denoiser, network=tuned)})
    assert "network, fine-tuned" in origin.of_denoiser(changed)


def test_the_report_says_whether_a_map_of_variance_was_used(model, report):
    sigma = np.broadcast_to(np.linspace(5, 20, 96), (96, 96))
    image = noisy(np.full(sigma.shape, 100), sigma)
    right, wrong = (gcbd.report(model, image, variance=v) for v in (sigma**2, sigma.T**4))
    assert "variance" not in report.methods
    assert right.settings["Variance"] == "The image's map of variance was used."
    assert right.settings["Variance"] in right.methods
    for words in (wrong.settings["Variance"], wrong.methods):
        assert "map of variance was not used" in words


def test_the_paragraph_names_the_weights_the_biases_and_a_reference(report):
    for words in ("weights were base_grey ", "mean flux bias was", report.verdict, "doi:10.1109"):
        assert words in report.methods
    assert "edited" not in report.methods
    assert report.channels[0].injected.fwhm == pytest.approx(2 * 2.355, rel=0.1)


def test_a_saved_model_remembers_that_its_blocks_were_edited(image, tmp_path):
    blocks = gcbd.extract_blocks(image[:96, :96], preset=BASE)
    assert not blocks.edited().was_edited
    noise = gcbd.train_noise_model(blocks.edited(range(1, len(blocks))))
    gcbd.train_denoiser(noise).save(tmp_path / "edited.gcbd")
    found = gcbd.report(gcbd.load(tmp_path / "edited.gcbd"), image[:48, :48])
    assert "were edited by hand" in found.methods
