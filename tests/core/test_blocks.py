import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, crowded_photons, gain_db, noisy, sigma_at

import napari_gcbd as gcbd
from napari_gcbd.arrays.channels import read_sample
from napari_gcbd.arrays.planes import Planes
from napari_gcbd.blocks import search
from napari_gcbd.blocks.profile.measure import measure
from napari_gcbd.progress import Monitor


def count_along(length, side, stride):
    return -(-(length - side) // stride) + 1


@pytest.mark.parametrize("length", [64, 65, 127, 128, 129])
def test_paper_block_count_follows_the_formula(length):
    image = noisy(np.full((length, 128), 100.0), 1)
    blocks = gcbd.extract_blocks(image, preset=gcbd.Paper(gamma=0.6))
    assert len(blocks) == count_along(length, 64, 32) * 3
    assert max(place.top for place in blocks.places) == length - 64


@pytest.mark.parametrize("length", [15, 16, 17, 31, 32, 33])
def test_default_candidates_follow_the_formula(length):
    image = Planes(noisy(np.zeros((length, 41))))
    (window,) = read_sample([image], 0, 10**6, 8, Monitor("blocks"))
    found = search.candidates(measure([window], Monitor("blocks")))[0].blocks
    assert len(found) == (count_along(length, 16, 8) * 5 if length >= 16 else 0)
    assert length < 16 or found.places[-1][2:4] == (length - 16, 41 - 16)


def test_paper_search_equals_a_plain_loop_over_its_equations():
    image = noisy(blobs((256, 320), width=5, peak=15))
    expected = set()
    for top in range(0, 256 - 63, 32):
        for left in range(0, 320 - 63, 32):
            p = image[top : top + 64, left : left + 64]
            small = [p[y : y + 16, x : x + 16] for y in range(0, 64, 16) for x in range(0, 64, 16)]
            if all(
                abs(q.mean() - p.mean()) <= 0.1 * p.mean()
                and abs(q.var() - p.var()) <= 0.25 * p.var()
                for q in small
            ):
                expected.add((top, left))
    assert 0 < len(expected) < 63
    assert {(p.top, p.left) for p in gcbd.extract_blocks(image, preset="paper").places} == expected


def test_the_curve_follows_shot_noise():
    clean = 5 + (blobs((384, 384), width=9) - 100)
    blocks = gcbd.extract_blocks(3.0 * np.random.default_rng(0).poisson(clean) - 500)
    photons = np.array([10, 40, 100])
    np.testing.assert_allclose(sigma_at(blocks, 3 * photons - 500), 3 * np.sqrt(photons), rtol=0.07)


def test_stars_do_not_raise_the_curve():
    blocks = gcbd.extract_blocks(noisy(blobs((384, 384), width=0.9, peak=20_000)))
    np.testing.assert_allclose(sigma_at(blocks, [100, 300, 10_000]), 10, rtol=0.12)


def test_correlated_noise_is_measured_whole():
    noise = ndimage.gaussian_filter(noisy(np.zeros((256, 256))), 0.8)
    blocks = gcbd.extract_blocks(blobs((256, 256)) + noise)
    assert sigma_at(blocks, 100) == pytest.approx(noise.std(), rel=0.08)


@pytest.mark.parametrize(("sigma", "least_gain"), [(0.02, 0), (0.2, 3), (1, 6)])
def test_texture_with_no_smooth_part_is_not_taken_for_noise(sigma, least_gain):
    clean = ndimage.gaussian_filter(noisy(np.zeros((192, 192)), seed=3), 1.5)
    clean = np.exp(0.6 * clean / clean.std())
    image = noisy(clean, sigma * clean.std())
    assert gain_db(gcbd.denoise(image, preset=BASE), image, clean) > least_gain


def test_training_uses_the_edited_blocks():
    image = noisy(np.zeros((128, 256)), sigma=np.repeat([2, 20], 128))
    blocks = gcbd.extract_blocks(image)
    left = blocks.edited([i for i, place in enumerate(blocks.places) if place.left + 16 <= 128])
    drawn = blocks.edited([], [gcbd.Region(0, (), -5, 160, 69, 64)])
    assert len(drawn) == 7 * 7
    assert sigma_at(left, 0) == pytest.approx(2, rel=0.1)
    assert gcbd.train_noise_model(drawn, "gmm").sample(image * 0).std() == pytest.approx(
        20, rel=0.1
    )


def test_edits_that_leave_nothing_are_refused():
    blocks = gcbd.extract_blocks(noisy(blobs()))
    with pytest.raises(gcbd.GCBDError, match="No block is left"):
        blocks.edited([])
    with pytest.raises(gcbd.GCBDError, match="less than 16×16"):
        blocks.edited(drawn=[gcbd.Region(0, (), 90, 0, 30, 30)])


def test_cosmic_rays_are_not_taken_for_detail():
    image, _ = crowded_photons()
    image[np.random.default_rng(1).random(image.shape) < 0.0006] += 3_000
    assert sigma_at(gcbd.extract_blocks(image), 20) == pytest.approx(24**0.5, rel=0.15)


def test_a_rectangle_over_structure_is_refused_with_the_reason():
    clean = np.full((128, 256), 100.0)
    clean[:, 128:] += 15 * np.sin((np.arange(128) + np.arange(128)[:, None] / 2) / 1.5)
    blocks = gcbd.extract_blocks(noisy(clean))
    assert len(blocks.edited(drawn=[gcbd.Region(0, (), 20, 20, 64, 64)])) > len(blocks)
    with pytest.raises(gcbd.GCBDError, match="row 20, column 160 holds structure"):
        blocks.edited(drawn=[gcbd.Region(0, (), 20, 160, 64, 64)])


def test_deleting_every_pure_block_is_refused():
    blocks = gcbd.extract_blocks(noisy(blobs((192, 192), width=6)))
    (own,) = blocks.sets.values()
    with pytest.raises(gcbd.GCBDError, match="No block of pure noise"):
        blocks.edited(np.flatnonzero(~own.pure))


def test_keep_may_be_a_mask_and_edits_that_mean_nothing_are_refused():
    blocks = gcbd.extract_blocks(noisy(blobs()))
    left = np.array([place.left < 48 for place in blocks.places])
    assert set(blocks.edited(left).places) == set(blocks.edited(np.flatnonzero(left)).places)
    assert len(blocks.edited(left)) == left.sum()
    for keep in ([0, 9_999], left[1:], [0.5]):
        with pytest.raises(gcbd.GCBDError, match="indices of the"):
            blocks.edited(keep)
    sky = gcbd.Region(0, (), 0, 32, 32, 32)
    for change in ({"plane": (0,)}, {"image": 2}, {"top": 1.5}):
        with pytest.raises(gcbd.GCBDError, match="Region"):
            blocks.edited(drawn=[sky._replace(**change)])
