import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage
from synthetic import BASE, blobs, crowded_photons, noisy, not_yet
from torch import nn

import napari_gcbd as gcbd
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.channel import CHANGES, DETECTION, EXTENDED, NOISE
from napari_gcbd.checks.report.report import FIT
from napari_gcbd.checks.verdict import OBJECTS, ONLY_NOISE
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.profile.curve import Curve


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


class Wrapped(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, *inputs):
        return self.network(*inputs)


def without_field(model):
    """Like the paper's network, one of another class is not told how strong the noise is here."""
    denoisers = {c: replace(d, network=Wrapped(d.network)) for c, d in model.denoisers.items()}
    return replace(model, denoisers=denoisers)


@dataclass
class Scaled(Sampler):
    sampler: Sampler
    factor: float

    def on(self, device):
        draw = self.sampler.on(device)
        return lambda sigma, random: self.factor * draw(sigma, random)


def test_a_right_model_passes_every_check(report):
    assert [check.outcome for check in report.checks.values()].count(Outcome.PASSED) == 5
    assert not report.channels[0].noise.faults
    assert report.passed
    assert report.verdict.startswith("Checks passed.")


def test_a_blur_shows_in_the_residual_where_the_objects_are_and_widens_sources(model, image, scene):
    found = gcbd.report(with_filter(model, blurs), image)
    (channel,) = found.channels
    assert "Real detail was removed" in channel.checks[ONLY_NOISE].sentence
    assert channel.checks[OBJECTS].outcome == channel.sources.outcome == Outcome.FAILED
    assert "width changes by +" in channel.sources.sentence
    flagged = found.excess() > 1
    assert flagged[scene > 170].mean() > 0.9
    assert flagged[ndimage.maximum_filter(scene, 33) < 101].mean() < 0.01


def test_a_blur_of_sharp_detail_fails_and_claims_no_improvement(model):
    image = noisy(blobs((128, 128), width=1.2, peak=1000))
    found = gcbd.report(with_filter(model, blurs), image, adapt=False)
    assert found.outcome == Outcome.FAILED
    assert (found.channels[0].gain_db or 0) <= 0
    assert "times lower" not in found.methods


def test_erasing_faint_sources_fails_even_on_an_image_that_has_none(model, report):
    found = gcbd.report(with_filter(model, erases_faint_sources), noisy(np.full((192, 192), 100)))
    (channel,) = found.channels
    assert channel.checks[ONLY_NOISE].outcome == Outcome.PASSED
    assert channel.sources.outcome == Outcome.FAILED
    assert channel.faintest_flux > 2 * report.channels[0].faintest_flux
    assert found.verdict.startswith("Do not measure")


def test_a_denoiser_that_does_nothing_is_not_praised(model, image):
    found = gcbd.report(with_filter(model, lambda image, _: image), image)
    assert found.verdict.startswith("Take care. The result is nearly the input.")
    np.testing.assert_allclose(found.channels[0].sources.after.bias, 0, atol=1e-6)


def correlated(rng, shape):
    field = ndimage.gaussian_filter(rng.standard_normal(shape), 0.6)
    return field / field.std()


NOISES = {
    "correlated": ("spectrum", correlated),
    "banded": ("spectrum", lambda rng, shape: rng.normal(rng.normal(size=(shape[0], 1)), 1, shape)),
    "heavy tails": ("tails", lambda rng, shape: rng.laplace(0, 0.5**0.5, shape)),
    "skewed": ("tails", lambda rng, shape: rng.exponential(1, shape) - 1),
    "no tails": ("tails", lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape)),
}


@pytest.mark.parametrize("name", NOISES)
def test_a_noise_model_of_the_wrong_spectrum_or_tails_is_flagged(model, scene, name):
    fault, draw = NOISES[name]
    image = (scene + 10 * draw(np.random.default_rng(1), scene.shape))[:192, :192]
    found = gcbd.report(model, image, adapt=False)
    faults = found.channels[0].noise.faults
    assert fault in faults
    assert not found.passed or name != "correlated"
    assert fault == "spectrum" or faults == [fault]


@pytest.mark.parametrize(
    ("sigma", "words"), [(15, r"is \d\d% stronger"), (6.5, r"is \d\d% weaker"), (2, "times weaker")]
)
def test_another_strength_is_named_unless_it_is_followed(model, scene, sigma, words):
    image = noisy(scene, sigma, seed=1)[:128, :128]
    assert not gcbd.report(model, image, adapt=False).channels[0].noise.faults
    found = gcbd.report(without_field(model), image, adapt=False)
    assert found.channels[0].noise.faults == ["strength"]
    assert re.search(words, found.checks[NOISE].sentence)


def test_a_model_that_sees_almost_none_of_the_noise_says_just_that(model, scene):
    image = noisy(scene, 1400)[:128, :128]
    found = gcbd.report(without_field(model), image, adapt=False)
    assert found.verdict.startswith("Take care. The result is nearly the input")
    assert not re.search(r"\d{4}%", found.methods + str(found.figures[NOISE][-1]))


@pytest.mark.parametrize("factor", [0.6, 1.6])
def test_a_sampler_of_the_wrong_strength_is_named(model, image, factor):
    samplers = {c: Scaled(own, factor) for c, own in model.samplers.items()}
    found = gcbd.report(replace(model, samplers=samplers), image[:128, :128])
    assert found.channels[0].noise.faults == ["strength"]


def test_a_flat_curve_is_named_on_photon_noise_unless_it_is_followed(model):
    ((channel, denoiser),) = model.denoisers.items()
    flat = Curve.flat((10 / denoiser.profile.units.scale[0]) ** 2)
    denoiser = replace(denoiser, profile=replace(denoiser.profile, curves=(flat,)))
    model = replace(model, denoisers={channel: denoiser})
    ramp = np.broadcast_to(np.linspace(10, 400, 192), (128, 192))
    image = np.random.default_rng(0).poisson(ramp)
    assert not gcbd.report(model, image, adapt=False).channels[0].noise.faults
    found = gcbd.report(without_field(model), image, adapt=False)
    assert found.channels[0].noise.faults[0] == "strength"


@pytest.fixture(scope="module")
def of_correlated_noise(scene):
    image = scene + 10 * correlated(np.random.default_rng(0), scene.shape)
    return gcbd.report(gcbd.fit(image, preset=BASE), image)


def test_the_table_shows_that_a_gmm_misses_correlation_and_the_model_does_not(of_correlated_noise):
    used, gmm, _ = of_correlated_noise.channels[0].noise.scores().values()
    assert of_correlated_noise.passed
    assert gmm.spectrum > 0.2
    assert used.spectrum < 0.05


@not_yet("0.059")
def test_bare_blocks_have_the_noises_correlation(of_correlated_noise):
    *_, blocks = of_correlated_noise.channels[0].noise.scores().values()
    assert blocks.spectrum < 0.05


def test_another_noise_does_not_pass_and_another_gain_is_adapted_to(model, scene, image):
    other = gcbd.report(model, scene + 10 * correlated(np.random.default_rng(0), scene.shape))
    assert "is not the model's" in other.checks[FIT].sentence
    assert not other.passed
    assert "is not the model's" in other.verdict
    assert gcbd.report(model, 2 * image).passed


def test_a_crowded_field_is_not_taken_for_other_tails():
    image, _ = crowded_photons()
    found = gcbd.report(gcbd.fit(image, preset=BASE), image)
    assert "tails" not in found.channels[0].noise.faults


def test_added_ovals_and_filaments_show_a_blur(model, report):
    found = gcbd.report(with_filter(model, blurs), noisy(np.full((192, 192), 100)), fwhm=3)
    for own, low, high in ((report, -10, 10), (found, 20, 200)):
        (table,) = own.figures[EXTENDED]
        widths = [float(row[3].strip("%")) for row in table.rows if row[1] == "30"]
        assert len(widths) == 2 and all(low <= width <= high for width in widths), table.rows
    assert float(table.rows[2][4].strip("%")) < -20


def test_a_search_on_the_input_is_as_deep_as_theory_says_and_erasing_costs_depth(model, report):
    check = report.checks[DETECTION]
    unit = check.flux[0] / 2  # of S/N
    assert 3.5 < check.depths[0] / unit < 6
    assert check.by_own_scatter[0] == 0
    found = gcbd.report(with_filter(model, erases_faint_sources), noisy(np.full((192, 192), 100)))
    before, after = found.checks[DETECTION].depths
    assert after is None or after > 1.5 * before


def test_changes_in_a_stack_are_tried_as_apply_would_make_them(model, monkeypatch):
    def mean_of_three(stretch):
        values = np.array(stretch.planes, float)
        noise = values - ndimage.uniform_filter1d(values, 3, axis=0)
        return noise[stretch.wanted.start : stretch.wanted.stop]

    monkeypatch.setattr("napari_gcbd.checks.report.trial.noise_in", mean_of_three)
    stack = noisy(np.full((10, 96, 96), 100))
    found = gcbd.report(model, stack, "TYX", neighbours="T", fwhm=2.5)
    dips = float(found.figures[CHANGES][-1].rows[0][1].strip("%"))
    assert dips == pytest.approx(100 / 6, abs=8)  # a third, less what spreads to the other planes
