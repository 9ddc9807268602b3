"""Results made from the truth, spoiled in one way each. No denoiser takes part."""

import re

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import blobs, gain_db, noisy

import napari_gcbd as gcbd
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.places import Ruler
from napari_gcbd.checks.spots import typical_fwhm
from napari_gcbd.checks.verdict import ADDED, MOVED, REMOVED

Y, X = np.indices((160, 160))
FLAT = np.full(Y.shape, 100.0)


def texture(width, seed=1):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=Y.shape), width)
    return field / field.std()


def spots(snr, across=1.5, down=1.5, side=160):
    """On a grid, for noise of sigma 10."""
    one = np.exp(-((np.arange(32) - 16) ** 2) / (2 * np.c_[[down, across]] ** 2))
    one = np.outer(*one)
    return np.tile(10 * snr * one / np.linalg.norm(one), (side // 32, side // 32))


def nearly(truth, image):
    """What a very good denoiser would give."""
    return truth + ndimage.gaussian_filter(image - truth, 3, axes=(-2, -1))


def place_in(verdict):
    return [
        int(n)
        for n in re.search(r"rows (\d+) to (\d+), columns (\d+) to (\d+)", str(verdict)).groups()
    ]


@pytest.mark.parametrize("width", [1, 1.5])
def test_the_improvement_of_a_plain_blur_is_known(width):
    truth = 100 + 15 * texture(3)
    result = ndimage.gaussian_filter(image := noisy(truth), width)
    (channel,) = gcbd.judge(image, result).by_channel.values()
    assert channel.improvement_db == pytest.approx(gain_db(result, image, truth), abs=2)


def test_a_good_result_passes_in_a_biologist_s_words():
    image = noisy(truth := FLAT + spots(30))
    verdict = gcbd.judge(image, nearly(truth, image))
    assert re.fullmatch(
        r"Checks passed\. Noise is about [\d.]+ times lower(, or more)?\.", str(verdict)
    )
    (channel,) = verdict.by_channel.values()
    assert typical_fwhm(channel.spots) == pytest.approx(1.5 * 2.355, rel=0.1)


@pytest.mark.parametrize(
    ("width", "words"), [(0, "would remove is left"), (8, "Real detail was removed")]
)
def test_a_fault_in_one_corner_is_named_and_placed(width, words):
    image = noisy(100 + 15 * texture(3))
    result = ndimage.gaussian_filter(image, 1.5)
    result[:72, 88:] = ndimage.gaussian_filter(image, width)[:72, 88:]
    verdict = gcbd.judge(image, result)
    assert not verdict.passed
    assert words in str(verdict) and "top right" in str(verdict)
    np.testing.assert_allclose(place_in(verdict), (0, 71, 88, 159), atol=20)


@pytest.mark.parametrize(
    ("true", "made", "words"),
    [
        (spots(12), 0.7 * spots(12), r"Faint spots come out [23]\d% fainter"),
        (-spots(12), -0.7 * spots(12), r"Dark spots come out [23]\d% fainter"),
        (spots(30), spots(24, 1.9, 1.9), r"Bright spots come out 2\d% wider"),
        (spots(40, 2.6, 1.3), spots(40, 2.2, 1.55), r"\d\d% rounder"),
    ],
)
def test_changed_sources_are_found(true, made, words):
    image = noisy(FLAT + true)
    assert re.search(words, str(gcbd.judge(image, nearly(FLAT + true, image) - true + made)))


def test_a_lattice_far_below_the_noise_is_missed_when_it_is_gone():
    truth = FLAT + 1.5 * np.cos(2 * np.pi * (0.12 * X + 0.16 * Y))
    image = noisy(truth)
    assert gcbd.judge(image, nearly(truth, image)).passed
    verdict = gcbd.judge(image, nearly(FLAT, image))
    assert "repeats every 5 pixels" in str(verdict) and not verdict.passed
    assert "times lower" not in str(verdict.checks)


@pytest.mark.parametrize("angle", [0.4, 1.2, 2.0, 2.8])
def test_an_erased_trail_is_placed_at_any_angle(angle):
    def distance(row, column):
        return (row - 70) * np.cos(angle) - (column - 90) * np.sin(angle)

    image = noisy(FLAT + 8 * np.exp(-(distance(Y, X) ** 2) / 3))
    (finding,) = gcbd.judge(image, ndimage.gaussian_filter(image, 6)).findings
    assert finding.sentence.startswith("A faint line")
    assert abs(distance(*((span.start + span.stop) / 2 for span in finding.box))) < 4


def test_banding_and_hot_pixels_that_were_removed_are_no_fault():
    rng = np.random.default_rng(2)
    image = noisy(FLAT) + rng.normal(0, 4, (160, 1)) + 500 * (rng.random(Y.shape) < 0.001)
    assert gcbd.judge(image, nearly(FLAT, noisy(FLAT))).passed


def test_an_even_texture_that_was_taken_for_noise_does_not_pass():
    image = noisy(100 + 10 * texture(0.8), sigma=1)
    verdict = gcbd.judge(image, ndimage.gaussian_filter(image, 8))
    assert "even texture" in str(verdict) and not verdict.passed
    assert next(iter(verdict.by_channel.values())).improvement_db is None


def test_a_two_way_scan_is_named():
    truth = 100 + 30 * texture(2)
    shifted = np.where(Y % 2, np.roll(truth, 3, axis=1), truth)
    image = noisy(shifted)
    assert "Every other row" in str(gcbd.judge(image, ndimage.gaussian_filter(image, 1)))


def test_flattened_light_curves_and_spectral_lines_are_found():
    rng, stars = np.random.default_rng(0), spots(15, side=96)
    dips = 100 + stars * (1 - 0.3 * (rng.random((16, 1, 1)) < 0.2))
    lines = 100 + stars * np.exp(-((np.arange(16)[:, None, None] - 7) ** 2) / 2)
    for truth in (dips, lines):
        image = noisy(truth)
        kept = np.where(stars > 0.01, image, nearly(truth, image))
        assert gcbd.judge(image, kept, "TYX").passed
        found = gcbd.judge(image, ndimage.gaussian_filter1d(kept, 2.5, 0), "TYX").checks[MOVED]
        assert re.match(r"Changes from frame to frame come out \d\d% smaller", found.sentence)
        assert found.setting == {"neighbours": "off"}


def test_dips_that_are_fainter_than_the_noise_do_not_pass_once_they_are_smoothed():
    dips = np.random.default_rng(0).random((32, 3, 3)) < 0.15
    image = noisy(truth := 100 + spots(15, side=96) * (1 - 0.2 * np.kron(dips, np.ones((32, 32)))))
    kept = np.where(spots(15, side=96) > 0.01, image, nearly(truth, image))
    assert gcbd.judge(image, kept, "TYX").passed
    assert not gcbd.judge(image, ndimage.gaussian_filter1d(kept, 1.5, 0), "TYX").passed


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spot_that_the_input_lacks_fails_and_is_placed_in_the_layers_units(sign):
    image, spot = noisy(FLAT), np.pad(spots(10, side=32), [(96, 32), (32, 96)])
    verdict = gcbd.judge(image, nearly(FLAT, image) + sign * spot)
    found = verdict.checks[ADDED]
    assert verdict.outcome == found.outcome == Outcome.FAILED
    assert [(span.start + span.stop) // 2 for span in found.box] == pytest.approx([112, 48], abs=1)
    said = verdict.in_words(Ruler((0.5, 0.5), (0, 100), ("µm", "µm")))
    assert re.search(
        r"a spot at y 5\d\.\d to \d\d\.\d µm, x 1[12]\d\.\d to 1\d\d\.\d µm that", said
    )


def test_fibres_that_are_drawn_from_chance_do_not_pass():
    image = noisy(FLAT)
    along = ndimage.gaussian_filter(image - FLAT, (1.2, 7))
    peaks = np.abs(along) * (np.abs(along) == ndimage.maximum_filter(np.abs(along), 15))
    chosen = np.pad(peaks[16:-16, 16:-16], 16) > 2.5 * along.std()
    fibres = ndimage.gaussian_filter(4 * np.pi * 1.2 * 7 * along * chosen, (1.2, 7))
    assert gcbd.judge(image, FLAT).passed
    assert "faint lines that noise alone could have made" in str(gcbd.judge(image, FLAT + fibres))


def test_a_shift_in_space_or_in_time_fails():
    image = noisy(truth := 100 + 30 * texture(4))
    moved = ndimage.shift(truth, (0.3, 0.4), mode="nearest")
    assert "shifted by 0.5 pixels" in gcbd.judge(image, moved).checks[MOVED].sentence
    movie = 100 + spots(20, side=64) * (1 + np.sin(np.arange(17) / 2))[:, None, None]
    found = gcbd.judge(noisy(movie[1:]), movie[:-1], "TYX").checks[MOVED]
    assert found.outcome == Outcome.FAILED and "frames out of step" in found.sentence


def test_each_fault_is_one_sentence_with_what_to_do_and_has_a_place():
    image = noisy(truth := 100 + 15 * texture(2) + spots(30))
    for result in (
        image,
        ndimage.gaussian_filter(image, 4),
        np.roll(truth, 1, 0),
        2 * image - truth,
    ):
        findings = gcbd.judge(image, result).findings
        assert findings
        for found in findings:
            assert re.fullmatch(r"[A-Z][^:]+: [a-z][^:]+\.", found.sentence)
            assert ". " not in found.sentence and "star" not in found.sentence
            assert image[found.box].size


def test_noise_that_is_left_does_not_pass_even_if_a_blur_would_do_worse():
    image = noisy(truth := 100 + 30 * texture(2))
    result = ndimage.gaussian_filter(image - truth, 1) + truth
    assert gcbd.judge(image, result).passed
    assert "Noise may be left" in str(gcbd.judge(image, 0.8 * result + 0.2 * image))


def test_a_still_movie_of_photons_has_no_changes_to_flatten():
    truth = 2 + 40 * np.maximum(texture(1.5)[:96, :96], 0) ** 2
    movie = np.random.default_rng(0).poisson(truth, (24, 96, 96))
    verdict = gcbd.judge(movie, np.broadcast_to(movie.mean(0), movie.shape), "TYX")
    assert verdict.passed
    for question in (MOVED, REMOVED):
        assert verdict.checks[question].outcome == Outcome.PASSED


def test_a_fill_value_changes_nothing():
    image = noisy(truth := FLAT + spots(30))
    result = nearly(truth, image)
    expected = str(gcbd.judge(image, result))
    image[40, 50] = result[40, 50] = -1e30
    assert str(gcbd.judge(image, result)) == expected


def test_a_result_that_is_nearly_the_input_says_so_and_is_no_failure():
    formless = noisy(100 + 50 * texture(3), sigma=0.2)  # as a correlated noise is
    (finding,) = gcbd.judge(formless, formless).findings
    assert (finding.outcome, finding.setting) == (Outcome.UNTESTED, {"grain": "noise"})
    clean = noisy(100 + 50 * np.tanh(5 * texture(8)), sigma=0.2)
    assert str(gcbd.judge(clean, clean)) == "Checks passed. The result is nearly the input."
    verdict = gcbd.judge(image := noisy(FLAT), image)
    assert verdict.outcome == Outcome.DOUBTFUL
    assert "would remove is left in most of the image" in str(verdict)


def test_a_mosaic_s_sites_are_named_and_placed_in_its_own_pixels():
    image = noisy(np.kron(FLAT, [[1, 2], [2, 3]]))
    result = np.kron(FLAT, [[1, 2], [2, 3]])
    result[160::2, 1:160:2] = image[160::2, 1:160:2]
    verdict = gcbd.judge(gcbd.Planes(image, mosaic=True), result)
    assert "Colour site 1: Noise that" in str(verdict) and "site 0" not in str(verdict)
    np.testing.assert_allclose(place_in(verdict), (160, 319, 0, 159), atol=40)


def test_apply_ends_with_the_verdict_unless_it_is_lazy_or_asked_not_to(capsys):
    image = noisy(blobs((96, 96)))
    model = gcbd.fit(image, preset=gcbd.Recipe(gan_steps=0, tuning_steps=0))
    result = model.apply(image)
    assert capsys.readouterr().err.splitlines()[-1] == f"gcbd: {gcbd.judge(image, result)}"
    model.apply(image, verdict=False)
    assert not capsys.readouterr().err
    model.apply(image, strength=0.3)
    assert "Checks passed" in capsys.readouterr().err
    lazy = model.apply(da.from_array(image))
    assert "gcbd.judge(image, result)" in capsys.readouterr().err
    assert str(gcbd.judge(image, lazy)) == str(gcbd.judge(image, result))


def test_what_cannot_be_tested_does_not_pass_and_another_shape_is_refused():
    for image in (FLAT, noisy(FLAT)[:40, :40], noisy(FLAT)[:3], np.nan * FLAT):
        assert gcbd.judge(image, image, "YX").outcome == Outcome.UNTESTED
    with pytest.raises(gcbd.GCBDError, match="noisy image first"):
        gcbd.judge(FLAT, FLAT[1:])


@pytest.mark.parametrize("spoil", [lambda y: noisy(y, 8, 5), lambda y: 2 * y - FLAT])
def test_a_noisier_result_fails(spoil):
    image = noisy(FLAT)
    verdict = gcbd.judge(image, spoil(image))
    assert verdict.outcome == Outcome.FAILED and "noisier than the input" in str(verdict)


@pytest.mark.parametrize("lost", [np.nan, np.inf])
def test_a_result_that_lost_pixels_fails(lost):
    image, result = noisy(FLAT), FLAT.copy()
    result[40:, 7:] = lost
    verdict = gcbd.judge(image, result)
    assert verdict.outcome == Outcome.FAILED and place_in(verdict) == [40, 159, 7, 159]
    image[40:, 7:] = lost
    assert "lacks pixels" not in str(gcbd.judge(image, result))
