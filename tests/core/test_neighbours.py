"""Stacks borrow from their neighbours where that helps, and nothing crosses between planes."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, BRIEF, TINY_PAPER, blobs, gain_db, noisy, not_yet, rms, sigma_at

import napari_gcbd as gcbd

Y, X = np.indices((96, 96))


def still(planes=7, shape=(96, 96)):
    return np.tile(blobs(shape, width=2, peak=40), (planes, 1, 1))


def tissue(planes=7):
    """Isolated spots keep each plane's own photons, so it is in a crowd that borrowing shows."""
    return np.tile(100 + ndimage.gaussian_filter(noisy(0 * Y, 100, seed=1), 2), (planes, 1, 1))


def pile(planes=6):
    return np.stack([blobs(seed=seed) for seed in range(planes)])


def spot(row=48.0, column=48.0, peak=100.0):
    return peak * np.exp(-((Y - row) ** 2 + (X - column) ** 2) / (2 * 1.5**2))


def borrowing(model, stack, axes, **options):
    return model.plan(stack, axes, progress=lambda _: None, **options).borrowing


def change(model, added, axes="TYX", **options):
    """What the result gains from this, on a still scene with the same noise."""
    stack = noisy(still(len(added)))
    with_it, without = (
        model.apply(s, axes, neighbours=axes[0], **options) for s in (stack + added, stack)
    )
    return with_it - without


@pytest.mark.parametrize("axes", ["TYX", "ZYX", None])
def test_every_plane_of_a_still_stack_gains(white_model, axes):
    clean = tissue()
    alone, together = (white_model.apply(noisy(clean), axes, neighbours=n) for n in ("off", "auto"))
    assert all(gain_db(*planes) > 2 for planes in zip(together, alone, clean, strict=True))


def test_off_is_each_plane_alone(white_model):
    stack = noisy(still(3))
    alone = [white_model.apply(plane, check="off") for plane in stack]
    assert np.array_equal(white_model.apply(stack, neighbours="off", check="off"), alone)


def test_the_choice_is_said(white_model):
    notes = []
    white_model.apply(noisy(still(4)), "ZYX", progress=lambda update: notes.append(update.note))
    assert any("neighbours along Z" in note for note in notes)
    assert borrowing(white_model, noisy(still(1)), "ZYX").sentence == ""


@pytest.mark.parametrize(
    ("stack", "reason"),
    [
        (noisy(pile()), "little in common"),
        (noisy(100 + 0.12 * (pile(8) - 100)), "little in common"),
        (np.tile(noisy(blobs()), (4, 1, 1)), "repeat each other's noise"),
    ],
)
def test_planes_that_would_not_help_are_denoised_alone(white_model, stack, reason):
    assert reason in borrowing(white_model, stack, None).sentence
    assert np.array_equal(white_model.apply(stack), white_model.apply(stack, neighbours="off"))
    assert borrowing(white_model, stack, None, neighbours="Q").letter == "Q"


def test_what_lies_in_one_plane_of_three_stays_there(white_model):
    stack, line = noisy(still(3)), spot(20, 30, 60) + spot(70, 60, 40)
    stack[1] += line
    before, after = (
        np.sum((a - still(3)) * line, (1, 2)) for a in (stack, white_model.apply(stack))
    )
    np.testing.assert_allclose(after / before[1], [0, 1, 0], atol=0.05)


@pytest.mark.parametrize("planes", [12, 150])
def test_depth_is_depth_at_any_length_and_wavelength_is_known(white_model, planes):
    stack = noisy(still(planes, (32, 32)))
    assert not borrowing(white_model, stack, "ZYX").movies
    assert borrowing(white_model, gcbd.Image(stack, "ZYX", spectral=True), None).movies


def test_a_pile_that_is_forced_to_borrow_hardly_leaks(white_model):
    clean = pile()
    error = white_model.apply(noisy(clean), neighbours="Q") - clean
    others = (clean[:-1] - 100) * (clean[1:] < 101)
    assert abs(np.sum(error[1:] * others) / np.sum(others**2)) < 0.03


def test_a_repeated_frame_counts_once(white_model):
    clean = tissue(5)
    stack = noisy(clean)[[0, 0, 1, 1, 2]]
    alone, together = (white_model.apply(stack, "TYX", neighbours=n) for n in ("off", "auto"))
    assert all(gain_db(*planes) > 1 for planes in zip(together, alone, clean, strict=True))


def test_channels_are_never_neighbours():
    stack = noisy(still(3))
    model = gcbd.fit(stack, "CYX", preset=BASE)
    assert borrowing(model, stack, "CYX").axes == {}
    with pytest.raises(gcbd.GCBDError, match="one of auto, off"):
        model.apply(stack, "CYX", neighbours="C")


@pytest.mark.parametrize(
    ("neighbours", "preset", "words"),
    [
        *((wrong, "quick", "one of auto, off, T") for wrong in ("Z", "OFF", None, np.ones(2))),
        ("T", "paper", "each plane alone"),
    ],
)
def test_a_wrong_choice_is_refused_before_training(neighbours, preset, words):
    updates, stack = [], noisy(still(3))
    with pytest.raises(gcbd.GCBDError, match=words):
        gcbd.denoise(stack, "TYX", preset=preset, neighbours=neighbours, progress=updates.append)
    assert not updates


def test_a_single_plane_among_stacks_is_denoised_whatever_the_axis(white_model):
    image = noisy(blobs())
    assert np.array_equal(white_model.apply(image, neighbours="T"), white_model.apply(image))


@pytest.mark.parametrize(("order", "letter"), [((0, 1, 2, 3), "Z"), ((1, 0, 2, 3), "T")])
def test_the_axis_whose_planes_are_alike_is_taken(white_model, order, letter):
    stack = noisy(np.repeat(pile(4)[:, None], 4, axis=1)).transpose(order)
    assert borrowing(white_model, stack, "TZYX").letter == letter


def test_each_channel_is_judged_alone():
    stack = noisy(np.stack([still(6), pile(6)], axis=1))
    found = borrowing(gcbd.fit(stack, "ZCYX", preset=BASE), stack, "ZCYX")
    assert [channel.index for channel in found.axes] == [0]
    assert "Not in channel 1" in found.sentence


@pytest.mark.parametrize("at", [0, 3])
def test_a_flash_keeps_its_flux_and_stays_in_its_frame(white_model, at):
    added = np.zeros((7, 96, 96))
    added[at] = spot()
    flux = change(white_model, added)[:, spot() > 0.1].sum(1) / spot().sum()
    assert flux[at] > 0.9
    assert np.abs(np.delete(flux, at)).max() < 0.05


@pytest.mark.parametrize("counts", [150, 3_000, 60_000])
def test_a_cosmic_ray_that_is_kept_stays_in_its_frame(white_model, counts):
    added = np.zeros((7, 96, 96))
    added[3, 40, 40] = counts
    seen = change(white_model, added, spikes="keep")
    assert np.abs(np.delete(seen, 3, axis=0)).max() < 5
    assert seen[3].sum() == pytest.approx(counts, rel=0.02)


@pytest.mark.parametrize("height", [3.0, 30.0])
def test_a_step_stays_a_step(white_model, height):
    step = height * (np.arange(8) >= 4)
    seen = change(white_model, np.ones((8, 96, 96)) * step[:, None, None]).mean((1, 2))
    np.testing.assert_allclose(seen, step, atol=0.01 * height)


def test_a_fast_spot_leaves_no_trail(white_model):
    added = np.stack([spot(48, 39 + 3 * t) for t in range(7)])
    error = (change(white_model, added) - added)[3]
    assert abs(np.sum(error * added[1])) < 0.05 * np.sum(added[1] ** 2)


def test_a_fixed_pattern_is_measured_and_not_sharpened():
    rng, clean = np.random.default_rng(1), still(8, (128, 128))
    columns, pixels = rng.normal(0, 4, 128), rng.normal(0, 4, (128, 128))
    stack = noisy(clean) + columns + pixels
    model = gcbd.fit(stack, "TYX", preset=BASE)
    (pattern,) = borrowing(model, stack, "TYX").patterns.values()
    np.testing.assert_allclose(pattern, [16 / 132, 0, 16 / 132], atol=0.05)
    error = (model.apply(stack, "TYX") - clean).mean(0)
    assert np.mean(error * pixels) / 16 < 0.05
    assert rms(np.diff(error.mean(0))) < 0.15 * rms(np.diff(columns))


def test_a_stack_with_no_smooth_region_is_learned_from_differences():
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 100, (128, 128)), 0.9)
    clean = np.tile(200 + texture, (5, 1, 1))
    assert sigma_at(gcbd.extract_blocks(noisy(clean), "TYX"), 200) == pytest.approx(10, rel=0.07)
    assert gain_db(gcbd.denoise(noisy(clean), "TYX", preset=BASE), noisy(clean), clean) > 7


def photons_of_a_fine_texture(peak, frames):
    texture = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(128, 128)), 1.5)
    clean = peak * (0.1 + np.maximum(texture / texture.std(), 0) ** 2)
    return np.random.default_rng(0).poisson(clean, (frames, *clean.shape)), clean


@pytest.mark.parametrize("peak", [5, 100])
def test_shot_noise_is_read_at_every_level_of_a_difference(peak):
    (one, other), clean = photons_of_a_fine_texture(peak, 2)
    deep = gcbd.Planes((one + other) / 2, difference=(one - other) / 2)
    levels = np.quantile(clean, (0.3, 0.75, 0.95))
    found = sigma_at(gcbd.extract_blocks(deep), levels)
    assert found == pytest.approx(np.sqrt(levels / 2), rel=0.15)


def test_a_still_movie_of_a_fine_texture_in_photons_gains_about_as_much_as_its_mean():
    movie, clean = photons_of_a_fine_texture(40, 16)
    result = gcbd.denoise(movie, "TYX", preset=BASE, verdict=False)
    assert gain_db(result, movie, clean) > 10 * np.log10(len(movie)) - 1


def test_blocks_of_a_difference_can_be_edited_beside_a_drawn_one():
    _, clean = photons_of_a_fine_texture(100, 2)
    clean[:48, :48] = 10
    one, other = np.random.default_rng(0).poisson(clean, (2, *clean.shape))
    blocks = gcbd.extract_blocks(gcbd.Planes((one + other) / 2, difference=(one - other) / 2))
    edited = blocks.edited(drawn=[gcbd.Region(0, (), 4, 4, 40, 40)])
    assert sigma_at(edited, [10, 200]) == pytest.approx(np.sqrt([5, 100]), rel=0.15)


def test_bad_pixels_stay_where_they_are(white_model):
    clean = still(5)
    stack = noisy(clean)
    stack[1], stack[2, 10:30, 10:30], stack[3, 50:70, 50:70] = np.nan, np.nan, 4095
    result = white_model.apply(stack, "TYX", neighbours="T")
    assert np.array_equal(np.isnan(result), np.isnan(stack))
    assert (result[3, 50:70, 50:70] == 4095).all()
    assert np.abs(result - clean)[[0, 4]].max() < 20


@pytest.mark.parametrize("planes", [2, 5])
def test_tiles_dask_and_the_order_of_axes_change_nothing(white_model, planes):
    stack = noisy(still(planes, (64, 230)))
    whole = white_model.apply(stack, "TYX")
    np.testing.assert_allclose(white_model.apply(stack, "TYX", tile=104), whole, atol=0.02)
    lazy = white_model.apply(da.from_array(stack.transpose(1, 0, 2), 50), "YTX", tile=104)
    np.testing.assert_allclose(lazy.compute().transpose(1, 0, 2), whole, atol=0.02)


def test_colour_borrows_too():
    clean = tissue(4)[..., None] * np.array([1, 0.8, 0.6])
    model = gcbd.fit(noisy(clean), "TYXS", preset=BRIEF)
    alone, together = (model.apply(noisy(clean), "TYXS", neighbours=n) for n in ("off", "auto"))
    assert gain_db(together, alone, clean) > 2


def test_tuning_teaches_the_layers_that_borrow_and_they_are_saved(tmp_path, white_model):
    stack, updates = noisy(still(8)), []
    model = gcbd.fit(stack, "TYX", preset=BRIEF, progress=updates.append)
    last = [update for update in updates if update.total][-1]
    assert last.done == last.total == BRIEF.tuning_steps
    tuned, base = (next(iter(m.denoisers.values())).network for m in (model, white_model))
    assert not tuned.stem_beside.weight.equal(base.stem_beside.weight)
    model.save(tmp_path / "m.gcbd")
    assert np.array_equal(gcbd.load(tmp_path / "m.gcbd").apply(stack), model.apply(stack))


def test_a_long_z_stack_is_the_same_in_slabs(white_model, monkeypatch):
    stack = noisy(still(30, (32, 40)))
    whole = white_model.apply(stack, "ZYX", check="off")
    monkeypatch.setattr("napari_gcbd.stacks.windows._LONGEST_SLAB", 7)
    plan = white_model.plan(stack, "ZYX", check="off")
    assert len(plan.grid) == 5
    np.testing.assert_allclose(plan.result(), whole, atol=0.01)


def test_the_papers_model_says_that_it_cannot_borrow():
    stack = noisy(np.full((3, 96, 96), 100.0))
    model = gcbd.fit(stack, preset=TINY_PAPER)
    assert "cannot borrow" in borrowing(model, stack, "TYX").sentence
    with pytest.raises(gcbd.GCBDError, match="cannot borrow"):
        model.apply(stack, "TYX", neighbours="T")


@pytest.mark.parametrize("neighbours", ["auto", "off"])
def test_the_report_is_on_the_result_that_was_made(white_model, neighbours):
    clean = still(5)
    stack = noisy(clean)
    result = white_model.apply(stack, "TYX", neighbours=neighbours)
    found = gcbd.report(white_model, stack, "TYX", neighbours=neighbours)
    np.testing.assert_allclose(found.residual(), stack - result, atol=1e-3)
    assert ("neighbours along T" in found.methods) == (neighbours == "auto")


@pytest.mark.parametrize("neighbours", [pytest.param("auto", marks=not_yet("4 dB less")), "off"])
def test_the_report_states_the_gain_that_was_made(white_model, neighbours):
    stack = noisy(clean := still(5))
    result = white_model.apply(stack, "TYX", neighbours=neighbours)
    found = gcbd.report(white_model, stack, "TYX", neighbours=neighbours)
    assert found.channels[0].gain_db == pytest.approx(gain_db(result, stack, clean), abs=3)
