import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import BASE, BRIEF, blobs, noisy

import napari_gcbd as gcbd

sides = st.integers(1, 70)


@given(st.permutations("TZYX"), sides, sides, st.sampled_from(["u1", "i2", ">u2", "f4", "u8"]))
def test_shape_is_kept_in_any_axis_order(white_model, order, height, width, dtype):
    image = noisy(np.full((2, 1, height, width), 100.0)).astype(dtype)
    moves = ["TZYX".index(letter) for letter in order]
    result = white_model.apply(image.transpose(moves), "".join(order))
    np.testing.assert_array_equal(result, white_model.apply(image, "TZYX").transpose(moves))


@pytest.fixture(scope="module")
def six_axes():
    image = noisy(np.full((2, 1, 2, 32, 40, 3), 100.0), sigma=np.reshape([3, 20], (2, 1, 1, 1)))
    return image, gcbd.denoise(image, "TZCYXS", preset=BASE)


@pytest.fixture(scope="module")
def plane():
    image = noisy(blobs((64, 64)))
    return image, gcbd.denoise(image, preset=BASE)


@settings(max_examples=6)
@given(st.permutations("TZCYXS"))
def test_channels_and_colour_fit_in_any_axis_order(six_axes, order):
    image, expected = six_axes
    moves = ["TZCYXS".index(letter) for letter in order]
    result = gcbd.denoise(image.transpose(moves), "".join(order), preset=BASE)
    np.testing.assert_allclose(result, expected.transpose(moves), atol=1e-3)


@given(st.floats(-12, 12), st.floats(-1e6, 1e6))
def test_gain_and_offset_pass_through(plane, decades, offset):
    (image, expected), gain = plane, 10**decades
    result = gcbd.denoise((image + offset) * gain, preset=BASE)
    np.testing.assert_allclose(result / gain - offset, expected, atol=0.01)


@settings(max_examples=6)
@given(st.integers(60, 190), st.integers(200, 330), st.booleans())
def test_tiled_equals_whole(white_model, tile, side, holes):
    y, x = np.indices((200, side))
    on_borders = 200 * np.exp(-((y - tile) ** 2 + (x - tile) ** 2) / 30)
    image = noisy(100 + 0.5 * x + on_borders)
    if holes:
        image[tile - 20 : tile + 3, 50:], image[:, -30:] = np.nan, 0
    whole = white_model.apply(image)
    tiled = white_model.apply(image, tile=tile)
    np.testing.assert_allclose(tiled, whole, atol=1e-3)
    lazy = white_model.plan(image, tile=tile).lazy().compute()
    np.testing.assert_allclose(lazy, tiled, atol=1e-4)


@settings(max_examples=3)
@given(st.integers(0, 2**32), st.sampled_from([(48, 48), (48, 48, 3)]))
def test_a_saved_model_gives_the_same_result(tmp_path_factory, seed, shape):
    image = noisy(np.full(shape, 100.0), seed=seed)
    model = gcbd.fit(image, preset=BRIEF, seed=seed)
    model.save(path := tmp_path_factory.mktemp("model") / "scope.gcbd")
    loaded = gcbd.load(path)
    np.testing.assert_array_equal(loaded.apply(image), model.apply(image))
    assert (loaded.fingerprint, loaded.seed) == (model.fingerprint, seed)


def test_a_seed_repeats_and_leaves_global_state_alone():
    import torch

    image, state = noisy(blobs((64, 64))), torch.get_rng_state()
    first, again, other = (gcbd.denoise(image, preset=BRIEF, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_local_means_are_kept(white_model):
    image = noisy(blobs((256, 256)))
    change = (white_model.apply(image) - image).reshape(4, 64, 4, 64).mean((1, 3))
    assert np.abs(change).max() < 0.15
    assert change.mean() == pytest.approx(0, abs=0.02)
