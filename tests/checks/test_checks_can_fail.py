"""The report, with a filter in the network's place."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from synthetic import blobs, noisy
from torch import nn

import napari_gcbd as gcbd
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.channel import ADDED_SPOTS
from napari_gcbd.checks.verdict import REMOVED


class Filter(nn.Module):
    """Stands in for the network: `clean` gives the result for an image and its sigma."""

    def __init__(self, clean):
        super().__init__()
        self.clean, self.marks_the_device = clean, nn.Parameter(torch.zeros(1))

    def forward(self, image, mean, maps):
        return image - self.clean(image, maps.sigma)


def box(image, side):
    return F.avg_pool2d(image, side, 1, side // 2, count_include_pad=False)


def blurs(image, sigma):
    return box(box(image, 5), 5)


def erases_faint_sources(image, sigma):
    sky = image.median()
    bright = F.max_pool2d(1.0 * (box(image, 3) - sky > 6 * sigma), 13, 1, 6)
    return sky + bright * (image - sky)


def with_filter(model, clean):
    denoisers = {c: replace(d, network=Filter(clean)) for c, d in model.denoisers.items()}
    return replace(model, denoisers=denoisers)


def test_a_right_model_passes_every_check(report):
    assert [check.outcome for check in report.checks.values()].count(Outcome.PASSED) == 4
    assert report.passed
    assert report.verdict.startswith("Checks passed.")


def test_the_report_says_what_apply_does(model, image):
    for own in (model, with_filter(model, blurs)):
        said = []
        own.apply(image[:128, :128], progress=said.append)
        assert gcbd.report(own, image[:128, :128]).verdict == said[-1].note


def test_a_blur_shows_in_the_residual_where_the_objects_are_and_lowers_spots(model, image, scene):
    found = gcbd.report(with_filter(model, blurs), image)
    assert found.checks[REMOVED].outcome == Outcome.FAILED
    assert found.channels[0].injected.bias[1, -1] < -0.2
    flagged = found.excess() > 1
    assert flagged[scene > 170].mean() > 0.9
    assert flagged[ndimage.maximum_filter(scene, 33) < 101].mean() < 0.01


def test_a_blur_of_sharp_detail_fails_and_claims_no_improvement(model):
    image = noisy(blobs((128, 128), width=1.2, peak=1000))
    found = gcbd.report(with_filter(model, blurs), image, adapt=False)
    assert found.outcome == Outcome.FAILED
    assert (found.channels[0].gain_db or 0) <= 0
    assert "times lower" not in found.methods


def test_added_spots_show_that_faint_ones_would_be_erased_in_an_image_that_has_none(model, report):
    found = gcbd.report(with_filter(model, erases_faint_sources), noisy(np.full((192, 192), 100)))
    assert found.checks[REMOVED].outcome == Outcome.PASSED
    assert found.channels[0].faintest_flux > 2 * report.channels[0].faintest_flux
    assert f"from S/N {found.channels[0].faintest_snr} up" in found.checks[ADDED_SPOTS].sentence


def test_a_denoiser_that_does_nothing_is_not_praised(model, image):
    found = gcbd.report(with_filter(model, lambda image, _: image), image)
    assert found.verdict.startswith("Take care. Noise that a plain blur would remove is left")
    np.testing.assert_allclose(found.channels[0].injected.bias, 0, atol=1e-6)


def test_another_noise_does_not_pass_and_another_gain_is_adapted_to(model, scene, image):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(scene.shape), 0.6)
    other = gcbd.report(model, scene + 10 * grain / grain.std())
    assert "is not the model's" in other.settings["Model and image"]
    assert not other.passed
    assert "is not the model's" in other.methods
    assert gcbd.report(model, 2 * image).passed


def test_no_cure_is_offered_that_was_already_taken(model):
    flashes = noisy(
        np.stack([blobs((64, 64), width=1.2, peak=400, seed=seed) for seed in range(6)])
    )
    blurring = with_filter(model, blurs)
    findings = blurring.plan(flashes, "TYX", neighbours="off", strength=0.8).verdict().findings
    assert any("from frame to frame" in own.sentence for own in findings)
    assert [own.setting for own in findings if own.setting] == [{"strength": 0.4}]
