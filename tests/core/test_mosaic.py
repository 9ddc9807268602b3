"""Raw colour mosaics: finding them, and keeping each site's level on every path."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, gain_db, noisy

import napari_gcbd as gcbd

SITES = [np.s_[..., row::2, column::2] for row in (0, 1) for column in (0, 1)]
GRBG = (1.0, 0.8, 0.7, 1.0)


def filtered(scene, gains=GRBG):
    mosaic = scene.copy()
    for site, gain in zip(SITES, gains, strict=True):
        mosaic[site] *= gain
    return mosaic


def assert_keeps_levels(result, clean):
    for site in SITES:
        assert np.nanmean(result[site] - clean[site]) == pytest.approx(0, abs=0.6)


@pytest.fixture(scope="module")
def frame():
    clean = filtered(blobs((131, 141)))
    return noisy(clean), clean


@pytest.fixture(scope="module")
def model(frame):
    return gcbd.fit(frame[0], preset=BASE)


def _others(rng):
    scene = blobs((128, 128))
    grain, rows = noisy(scene, seed=rng.integers(2**31)), np.arange(128)[:, None]
    green = np.where((rows + rows.T) % 2, grain, 0)
    cross = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    demosaiced = ndimage.convolve(green, cross, mode="mirror")
    return {
        "ordinary": grain,
        "one block": grain[:32, :32],
        "clean": scene,
        "repeated": grain.repeat(2, 0).repeat(2, 1)[1:, 1:],
        "enlarged": ndimage.zoom(grain, 2, order=1),
        "demosaiced": demosaiced,
        "demosaiced and truncated": np.floor(demosaiced / 20),
        "random rows": grain + rng.normal(0, 30, (128, 1)),
        "random rows and columns": grain + rng.normal(0, 30, (128, 1)) + rng.normal(0, 30, 128),
        "odd rows": grain + 40 * (rows % 2),
        "odd columns": grain * (1 + 0.2 * (rows.T % 2)),
        "two-way scan": np.where(rows % 2, np.roll(grain, 3, 1), grain),
        "sparse": rng.poisson(0.01, (128, 128)),
        "lattice": grain + 300 * ((rows % 4 == 0) & (rows.T % 4 == 0)),
        "grid": grain + 100 * ((rows % 8 == 0) | (rows.T % 8 == 0)),
        "holes in a pattern": np.where((rows % 2) & (rows.T % 2), np.nan, grain),
        "blank": np.zeros((64, 64)),
    }


def test_other_images_raise_no_alarm():
    for seed in range(10):
        others = _others(np.random.default_rng(seed))
        assert [name for name, image in others.items() if gcbd.Planes(image).is_mosaic] == []


@pytest.mark.parametrize(
    "gains", [GRBG, (0.9, 1, 1, 0.9), (1, 1.2, 0.8, 1), (1, 0.6, 0.8, 0.9)], ids=str
)
def test_the_pixels_show_a_mosaic(gains):
    image = noisy(filtered(blobs((128, 128)), gains)) + np.random.default_rng(1).normal(
        0, 3, (128, 1)
    )
    image[::7, ::5] = np.nan
    assert gcbd.Planes(image).is_mosaic
    assert gcbd.Planes(image[1:]).is_mosaic
    assert not gcbd.Planes(image, mosaic=False).is_mosaic


def test_a_mosaic_is_denoised_as_its_four_sites_together_and_a_note_comes_first(frame):
    image, clean = (own[:130, :140] for own in frame)
    updates = []
    result = gcbd.denoise(image, preset=BASE, progress=updates.append)
    assert "2×2 pattern" in updates[0].note
    assert sum("mosaic" in update.note for update in updates) == 1
    apart = gcbd.denoise(np.stack([image[site] for site in SITES]), "CYX", preset=BASE)
    together, truth = ([own[site] for site in SITES] for own in (result, clean))
    assert gain_db(np.stack(together), apart, np.stack(truth)) > 0
    assert_keeps_levels(result, clean)
    assert gain_db(result, image, clean) > 8


def test_a_header_declares_a_mosaic_that_the_pixels_hide():
    notes = []
    image = gcbd.Image(noisy(blobs((96, 96))), "YX", mosaic="GRBG")
    model = gcbd.fit(image, preset=BASE, progress=lambda update: notes.append(update.note))
    assert "GRBG" in notes[0] and model.channels == 4
    with pytest.raises(gcbd.GCBDError, match="mosaic=True"):
        model.apply(image.data)


def test_a_saved_model_gives_one_result_whole_in_tiles_and_through_dask(model, tmp_path):
    model.save(tmp_path / "m.gcbd")
    model, clean = gcbd.load(tmp_path / "m.gcbd"), filtered(blobs((67, 449)))
    image = noisy(clean)
    whole = model.apply(image)
    assert gain_db(whole[-1], image[-1], clean[-1]) > 5  # the odd row
    assert_keeps_levels(whole, clean)
    np.testing.assert_allclose(model.apply(image, tile=232), whole, atol=0.05)
    lazy = model.apply(da.from_array(image, 99), tile=200)
    assert lazy.numblocks == (1, 3)
    np.testing.assert_allclose(lazy, whole, atol=0.05)


def test_a_stack_of_mosaics_borrows_and_is_followed_site_by_site(model):
    clean = np.stack([filtered(blobs((97, 96)))] * 3)
    stack = noisy(clean, np.reshape([10, 10, 16], (3, 1, 1)))
    result = model.apply(stack, "TYX", neighbours="T")
    assert_keeps_levels(result[:2], clean[:2])
    assert gain_db(result[2], stack[2], clean[2]) > 8
    lazy = model.apply(da.from_array(stack), "TYX", neighbours="T")
    np.testing.assert_allclose(lazy, result, atol=1e-3)


def test_channels_of_mosaics_in_any_axis_order():
    image = np.arange(2 * 7 * 9.0).reshape(7, 2, 9)
    sites = gcbd.Planes(image, "XCY", variance=image + 1, mosaic=True).sites
    region = gcbd.Region(0, (5,), 1, 0, 3, 3)  # the second channel's top right site
    expected = image[1:6:2, 1, 2:8:2].T[None]
    np.testing.assert_array_equal(sites.read(region), expected)
    np.testing.assert_array_equal(sites.read_variance(region), expected + 1)
    assert sites.stored_region(region) == (0, (1,), 2, 0, 6, 6)
    assert region in sites.site_regions(sites.stored_region(region))


def test_a_grey_model_and_a_preview_keep_the_colours(frame, white_model):
    image, clean = frame
    for result in (white_model.apply(image), gcbd.preview(image)):
        assert_keeps_levels(result, clean)
        assert gain_db(result, image, clean) > 8


def test_a_list_may_mix_mosaics_with_other_images(frame):
    grey = noisy(blobs((64, 64)))
    first, second = gcbd.denoise([grey, frame[0]], preset=BASE)
    assert gain_db(first, grey, blobs((64, 64))) > 6
    assert_keeps_levels(second, frame[1])
    with pytest.raises(gcbd.GCBDError, match="Only some"):
        gcbd.fit([grey, frame[0]], preset=BASE)


def test_blocks_lie_on_the_mosaic_and_a_drawn_one_serves_every_site(frame):
    blocks = gcbd.extract_blocks(frame[0], preset=BASE)
    assert {(place.plane, place.height) for place in blocks.places} == {((), 32)}
    assert max(place.left for place in blocks.places) > 141 / 2
    drawn = blocks.edited([], [gcbd.Region(0, (), 11, 21, 32, 32)])
    assert drawn.places == [(0, (), 10, 20, 32, 32)] * 4


def test_the_report_tests_each_site(frame, white_model):
    image = frame[0][:97, :96]
    found = gcbd.report(white_model, image)
    assert len(found.channels) == 4 and "(97, 96)" in found.settings["Image"]
    np.testing.assert_allclose(found.residual(), image - white_model.apply(image), atol=1e-3)


def test_a_real_frame_with_and_without_its_header(shared_data):
    (image,) = gcbd.read(shared_data / "files/vendors/seestar_m94_raw.fits")
    assert gcbd.Planes(image).is_mosaic
    corner = image.data[:128, :128]
    result = gcbd.denoise(corner, preset=BASE)
    for site in SITES:
        assert result[site].mean() == pytest.approx(corner[site].mean(), abs=1)
        assert result[site].std() < corner[site].std() / 3
