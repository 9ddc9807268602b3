"""Does a model fit an image? Each outcome happens, and only where it should."""

import pickle

import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, gain_db, noisy, not_yet, rms

import napari_gcbd as gcbd
from napari_gcbd import pipeline

SHAPE = (160, 160)


def ramp(shape=SHAPE, seed=0):
    """Blobs on a background that runs from 20 to 400."""
    return blobs(shape, seed) - 100 + np.geomspace(20, 400, shape[1])


def photons(clean, seed=0):
    return np.random.default_rng(seed).poisson(clean).astype(float)


def blurred(rng, widths, shape=SHAPE):
    field = ndimage.gaussian_filter(rng.standard_normal(shape), widths)
    return field / field.std()


def texture(rng):
    """Strong and uneven at every scale, as foliage is."""
    return np.exp(blurred(rng, 8) / 2) * (60 * blurred(rng, 0.6) + 60 * blurred(rng, 1.5))


@pytest.fixture(scope="module")
def photon_model():
    return gcbd.fit(photons(ramp((192, 192))), preset=BASE)


@pytest.fixture(scope="module")
def flat_model():
    return gcbd.fit(noisy(ramp((192, 192))), preset=BASE)


def test_the_same_noise_on_other_scenes_changes_nothing(photon_model, flat_model):
    for seed in range(1, 13):
        scene = ramp(seed=seed) * (1 - seed / 20)
        for model, image in (
            (photon_model, photons(scene + 10, seed)),
            (flat_model, noisy(scene + 10, seed=seed)),
        ):
            match = model.match(image)
            assert (match.outcome, match.model) == ("same", model)


@pytest.mark.parametrize(
    ("gain", "offset", "words"),
    [
        (2, 0, "gain is about"),
        (1 / 255, 0, "gain is about 0.00"),
        (1, 1000, "offset has moved by about +1000"),
        (3, -2000, "offset has moved by about -2000"),
    ],
)
def test_gain_and_offset_are_reported_and_adapted_to(photon_model, gain, offset, words, capsys):
    image = photons(ramp(seed=1), 1)
    expected = photon_model.apply(image)
    adapted, unadapted = (
        rms((photon_model.apply(gain * image + offset, check=check) - offset) / gain - expected)
        for check in ("stop", "off")
    )
    assert adapted < unadapted / 3
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("sigma", [4, 14, 30])
def test_a_noise_level_is_measured_and_the_adapted_model_needs_no_more(flat_model, sigma):
    image = noisy(ramp(seed=1), sigma, seed=1)
    match = flat_model.match(image)
    assert "noise level is about" in match.sentence
    (before,), (after,) = (model.denoisers.values() for model in (flat_model, match.model))
    factor = after.profile.units.scale / before.profile.units.scale
    assert factor == pytest.approx(sigma / 10, rel=0.08)
    assert match.model.match(image).outcome == "same"


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda rng: 10 * blurred(rng, 0.6), "spectrum .it is more correlated"),
        (lambda rng: 4 * ndimage.laplace(rng.standard_normal(SHAPE)), "less correlated"),
        (lambda rng: 10 * blurred(rng, (0, 0.6)), "spectrum"),
        (lambda rng: rng.normal(0, 9, SHAPE) + rng.normal(0, 6, (160, 1)), "horizontal stripes"),
        (lambda rng: rng.normal(0, 9, SHAPE) + rng.normal(0, 6, 160), "vertical stripes"),
        (lambda rng: rng.laplace(0, 7, SHAPE), "tails .it has more"),
        (lambda rng: rng.uniform(-17, 17, SHAPE), "tails .it has fewer"),
        (lambda rng: rng.normal(0, np.sqrt(ramp())), "curve"),
    ],
)
def test_another_kind_of_noise_stops_and_says_what_differs(flat_model, draw, words):
    with pytest.raises(gcbd.NoiseMismatch, match=words):
        flat_model.apply(ramp() + draw(np.random.default_rng(1)))


def test_a_photon_model_stops_on_even_noise(photon_model):
    with pytest.raises(gcbd.NoiseMismatch, match="curve"):
        photon_model.match(noisy(ramp()))


def test_a_mismatch_stops_every_path_before_any_work_and_can_be_overridden(flat_model, capsys):
    image, out = ramp() + 10 * blurred(np.random.default_rng(1), 0.6), np.zeros(SHAPE)
    for given, options in ((image, {"out": out}), (da.from_array(image), {})):
        with pytest.raises(gcbd.NoiseMismatch, match='check="warn"') as caught:
            flat_model.apply(given, **options)
    assert not out.any()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert gain_db(flat_model.apply(image, check="warn"), image, ramp()) > 0.5
    assert "applied anyway" in capsys.readouterr().err
    with pytest.raises(gcbd.GCBDError, match="stop, warn, off"):
        flat_model.apply(image, check=False)


def test_a_small_or_busy_image_is_denoised_as_fitted_and_says_so(flat_model, capsys):
    rng = np.random.default_rng(0)
    for image, words in (
        (200 + 10 * blurred(rng, 0.6, (24, 40)), "too small"),
        (noisy(200 + texture(rng)), "too busy"),
    ):
        np.testing.assert_array_equal(flat_model.apply(image), flat_model.apply(image, check="off"))
        assert words in capsys.readouterr().err


def test_what_is_not_noise_is_not_taken_for_a_change(flat_model):
    rng, image = np.random.default_rng(0), noisy(ramp(seed=1), seed=1)
    for disturbed in (
        image + 30 * blurred(rng, 2),
        image + 5000 * (rng.random(SHAPE) < 0.0005),
        np.where(rng.random(SHAPE) < 0.01, np.nan, image),
        image + 1e4 * np.exp(-((np.indices(SHAPE) % 32 - 16) ** 2).sum(0) / 4.5),
        np.pad(image, 21),
        image.clip(max=200),
    ):
        assert flat_model.match(disturbed).model is flat_model


def test_single_photons_pass_and_their_gain_is_found():
    scene = np.geomspace(0.03, 3, 192) * np.ones((192, 1))
    model = gcbd.fit(photons(scene), preset=BASE)
    assert model.match(photons(scene, 1)).outcome == "same"
    assert "gain is about" in model.match(4 * photons(scene, 1)).sentence


def test_a_channel_is_named_and_the_others_are_left_alone():
    image = noisy(np.stack([ramp((96, 96))] * 2))
    model = gcbd.fit(image, "CYX", preset=BASE)
    match = model.match(image * [[[1]], [[3]]], "CYX")
    assert match.sentence.startswith("Channel 1: The model is adapted")
    np.testing.assert_allclose(match.model.apply(image, "CYX")[0], model.apply(image, "CYX")[0])


def test_colour_is_adapted_downwards_only_as_a_whole():
    clean = np.dstack([ramp((96, 96))] * 3)
    model = gcbd.fit(noisy(clean), preset=BASE)
    assert model.match(noisy(clean, np.array([4, 10, 10]), 1)).model is model
    assert "in B, its noise level" in model.match(noisy(clean, np.array([10, 10, 30]), 1)).sentence
    assert model.match(noisy(clean, 4, 1)).outcome == "adapted"


def test_a_steady_stack_is_not_adapted_from_plane_to_plane(photon_model, capsys):
    stack = photons(np.stack([ramp((64, 96), seed) for seed in range(24)]))
    results = [photon_model.apply(stack, check=check, verdict=False) for check in ("stop", "off")]
    np.testing.assert_array_equal(*results)
    assert all("denoised alone" in note for note in capsys.readouterr().err.splitlines())


@pytest.mark.parametrize("neighbours", ["off", pytest.param("auto", marks=not_yet("1.32 times"))])
def test_bleaching_below_the_models_levels_is_followed(neighbours):
    clean = 10 * blobs(SHAPE) * np.geomspace(1, 0.02, 4)[:, None, None]
    stack = photons(clean)
    model = gcbd.fit(stack[0], preset=BASE)
    refitted = gcbd.denoise(stack[-1], preset=BASE)
    for check in ("stop", "off"):  # unchecked, the field follows it
        followed = model.apply(stack, check=check, neighbours=neighbours)[-1]
        assert rms(followed - clean[-1]) < 1.1 * rms(refitted - clean[-1])


def test_drift_is_followed_alike_in_any_tiles_and_order(flat_model):
    clean = np.stack([ramp((96, 200))] * 3)
    stack = noisy(clean, np.array([10, 10, 25])[:, None, None])
    result = flat_model.apply(stack)
    assert gain_db(result[2], stack[2], clean[2]) > 9
    job, backwards = flat_model.plan(stack, tile=100), np.empty(stack.shape)
    for region in sorted(job.grid, key=lambda box: (-box[2].start, box[0].start)):
        backwards[region] = job.compute(region)
    lazy = flat_model.apply(da.from_array(stack.T, chunks=(70, 50, 2)), "XYT", tile=100)
    np.testing.assert_allclose(backwards, result, atol=1e-3)
    np.testing.assert_allclose(lazy.compute(), flat_model.apply(stack.T, "XYT"), atol=1e-3)


def test_one_odd_plane_does_not_stop_a_stack(flat_model):
    stack = noisy(np.stack([ramp((96, 96))] * 7))
    stack[3] = ramp((96, 96)) + 10 * blurred(np.random.default_rng(0), 0.6, (96, 96))
    assert flat_model.match(stack).outcome == "same"


def test_denoise_follows_the_drift_of_its_own_stack():
    clean = np.stack([ramp((96, 128))] * 4)
    stack = noisy(clean, np.array([5, 9, 16, 30])[:, None, None])
    result = gcbd.denoise(stack, "TYX", preset=BASE)
    for plane in (0, -1):
        alone = gcbd.denoise(stack[plane], preset=BASE)
        assert rms(result[plane] - clean[plane]) < 1.15 * rms(alone - clean[plane])


def test_denoise_pools_only_images_with_one_noise(monkeypatch, capsys):
    counts, fit = [], pipeline.train
    monkeypatch.setattr(
        pipeline, "train", lambda b, options: counts.append(len(b.images)) or fit(b, options)
    )
    clean = ramp((128, 128))
    grainy = clean + 10 * blurred(np.random.default_rng(0), 0.55, clean.shape)
    images = [noisy(clean), grainy, noisy(clean, 30, 1), noisy(clean, seed=2)]
    results = gcbd.denoise(images, preset=BASE)
    assert counts == [2, 1]
    assert "image 0, image 3, and adapted to image 2" in capsys.readouterr().err
    assert all(gain_db(*pair, clean) > 6 for pair in zip(results, images, strict=True))


def test_a_confocal_model_on_real_images(shared_data):
    def read(name):
        return iio.imread(shared_data / "pairs/fmd/noisy" / f"{name}.png").astype(float)

    model = gcbd.fit(read("Confocal_BPAE_G_4"), preset=BASE)
    assert {model.match(read(f"Confocal_BPAE_G_{i}")).outcome for i in (1, 2, 3, 4)} == {"same"}
    # The frames' brightness differs by up to 13%, so the true gain is known only for the same one.
    assert "gain is about 2" in model.match(2 * read("Confocal_BPAE_G_4")).sentence
    assert "its gain is about" in model.match(2 * read("Confocal_BPAE_G_1")).sentence
    for colour in "RGB":
        with pytest.raises(gcbd.NoiseMismatch, match="more correlated"):
            model.match(read(f"WideField_BPAE_{colour}_1"))


def test_a_channel_that_was_blank_and_is_noisy_is_a_mismatch():
    image = noisy(np.stack([ramp((96, 96))] * 2))
    blank = image * [[[1]], [[0]]]
    model = gcbd.fit(blank, "CYX", preset=BASE)
    assert model.match(blank, "CYX").outcome == "same"
    with pytest.raises(gcbd.NoiseMismatch, match=r"Channel 1: .* fitted on a blank channel"):
        model.apply(image, "CYX")
