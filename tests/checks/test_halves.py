"""Where an image has two halves, the verdict measures on them."""

import imageio.v3 as iio
import numpy as np
import pytest
from scipy import fft, ndimage
from synthetic import BASE, blobs, gain_db, noisy

import napari_gcbd as gcbd
from napari_gcbd.checks.verdict import ADDED

FIELD = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(144, 144)), 2)
TRUTH = 100 + 60 * np.tanh(FIELD / FIELD.std())


def exposures():
    one, other = (noisy(TRUTH, 14, seed) for seed in (1, 2))
    return gcbd.combine([one, other], register=False), TRUTH


def photons():
    return gcbd.Planes(np.random.default_rng(0).poisson(TRUTH / 20)), TRUTH / 20


def still_frames():
    return gcbd.Planes(noisy(truth := np.tile(TRUTH[:64, :64], (8, 1, 1))), "TYX"), truth


def judged(image, **options):
    plan = gcbd.fit(image, preset=BASE).plan(image, verdict=False, **options)
    verdict = plan.verdict(result := np.asarray(plan.result()))
    return verdict, *verdict.by_channel.values(), result


@pytest.mark.parametrize(
    ("make", "words", "strength"),
    [
        (exposures, "halves of the exposures", 1),
        (exposures, "halves of the exposures", 0.5),
        (photons, "photons dealt", 1),
        (still_frames, "differ only by noise", 1),
    ],
)
def test_the_improvement_is_measured(make, words, strength):
    image, truth = make()
    verdict, channel, result = judged(image, strength=strength)
    assert verdict.passed and words in str(verdict), verdict
    true = gain_db(result, np.asarray(image.data), truth)
    assert channel.improvement_db == pytest.approx(true, abs=1.5)


def test_an_improvement_too_large_to_measure_is_given_as_a_bound():
    image = gcbd.Planes(np.random.default_rng(0).poisson(5, (144, 144)))
    verdict, channel, result = judged(image)
    assert "or more, as measured" in str(verdict)
    assert 12 < channel.improvement_db < gain_db(result, image.data, 5)


def test_a_cameras_counts_and_changing_frames_give_no_halves():
    counts = 4 * photons()[0].data + 100
    changing = noisy(np.stack([blobs((64, 64), seed=seed) for seed in range(6)]))
    for image in (gcbd.Planes(counts), gcbd.Planes(changing, "TYX")):
        verdict, channel, _ = judged(image)
        assert not channel.halves and "measured" not in str(verdict)


def test_the_report_shows_what_does_not_repeat_and_the_resolution():
    image, _ = exposures()
    _, pictures, _, table = gcbd.report(gcbd.fit(image, preset=BASE), image).figures[ADDED]
    half, unrepeated = pictures.images.values()
    assert unrepeated.std() < half.std() / 3
    # A correlation of 1/7 is where the truth has a sixth of the power of a half's noise.
    power = np.abs(fft.dctn(TRUTH, norm="ortho")) ** 2
    rings = np.hypot(*np.indices(power.shape)).astype(int) // 4
    resolved = np.argmax(ndimage.mean(power, rings, range(36)) < 14**2 / 6)
    assert float(dict(table.rows)["Input"].split()[0]) == pytest.approx(72 / resolved, rel=0.2)


def test_the_improvement_is_not_overstated_where_the_gain_rises_with_depth(shared_data):
    field = iio.imread(shared_data / "pairs" / "fmd" / "reference" / "Confocal_BPAE_G_1.png")
    photons = np.stack([field[200 + z : 312 + z, 200:312] / 6 + 2 for z in range(12)])
    gain = np.linspace(1, 3, len(photons))[:, None, None]
    stack = gain * np.random.default_rng(0).poisson(photons)
    result = gcbd.denoise(stack, "ZYX", preset=BASE, verdict=False)
    (channel,) = gcbd.judge(stack, result, "ZYX").by_channel.values()
    assert channel.improvement_db == pytest.approx(gain_db(result, stack, gain * photons), abs=3)
