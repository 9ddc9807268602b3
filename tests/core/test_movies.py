"""Movies borrow from all their frames, and keep what moves, flashes and flickers."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from synthetic import blobs, gain_db, noisy, not_yet, rms

import napari_gcbd as gcbd
from napari_gcbd.learning.network.unet import REACH
from napari_gcbd.model.plan import Plan
from napari_gcbd.stacks import movie, windows
from napari_gcbd.stacks.drift import measure_drift
from napari_gcbd.stacks.windows import Windows

Y, X = np.indices((48, 48))


def tissue(shifts, shape=(48, 48)):
    """Detail as strong as the noise, displaced in each frame."""
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(96, 400)), 1.3)
    field, grid = 100 + 10 * field / field.std(), np.indices(shape) + 24
    return np.stack([ndimage.map_coordinates(field, grid - np.c_[s][..., None]) for s in shifts])


def still(frames, shape=(48, 48)):
    return np.repeat(tissue([np.zeros(2)], shape), frames, 0)


def spot(row, column, width=1.3):
    return np.exp(-((Y - row) ** 2 + (X - column) ** 2) / (2 * width**2))


def planned(model, stack, axes="TYX", **options):
    return model.plan(stack, axes, check="off", progress=lambda _: None, **options)


def by_network(plan):
    return Plan(plan.match, plan.planes, replace(plan.borrowing, movies={}), plan.options).result()


def test_a_flickering_movie_nears_its_denoised_mean(white_model):
    light = np.random.default_rng(2).uniform(0.8, 1.2, (32, 1, 1))
    stack = noisy(clean := still(32) * light)
    result = planned(white_model, stack).result()
    assert gain_db(result, stack, clean) > 10 * np.log10(32)
    assert_allclose(result.mean((1, 2)), stack.mean((1, 2)), atol=0.02)
    assert np.polyfit(clean.std((1, 2)), result.std((1, 2)), 1)[0] == pytest.approx(1, abs=0.1)
    assert gain_db(result.mean(0), stack.mean(0), clean.mean(0)) > 0


def test_shaking_is_measured_and_followed(white_model):
    shifts = np.random.default_rng(3).normal(0, 2.5, (24, 2))
    stack = noisy(clean := tissue(shifts, (64, 64)))
    frames = torch.tensor(stack[:, None]).float()
    found = measure_drift(frames, torch.full((1, 64, 64), 10.0), frames.isfinite())
    assert (found - shifts).std(0).max() < 0.1
    assert gain_db(planned(white_model, stack).result(), stack, clean) > 10 * np.log10(24)


@pytest.mark.parametrize("clean", [still(24), np.zeros((24, 48, 48))])
def test_no_drift_is_found_where_there_is_none(clean):
    frames = torch.tensor(noisy(clean)[:, None]).float()
    assert not measure_drift(frames, torch.full((1, 48, 48), 10.0), frames.isfinite()).any()


@not_yet("a loss of over 0.1 dB")
def test_moving_spots_lose_nothing_against_the_network(white_model):
    clean = np.stack([100 + 40 * (spot(8 + 2 * t, 12) + spot(30, 40 - t)) for t in range(16)])
    plan = planned(white_model, noisy(clean))
    assert gain_db(plan.result(), by_network(plan), clean) > -0.1


@not_yet("65% of the quickest moves")
def test_diffusing_spots_are_not_pulled_to_their_mean_places(white_model):
    steps = np.random.default_rng(5).normal(0, 0.7, (24, 4, 2))
    paths = np.array([[12, 12], [12, 36], [36, 12], [36, 36]]) + steps.cumsum(0)
    light = 35 * np.array([sum(spot(*place) for place in now) for now in paths])  # S/N 8
    result, moves = planned(white_model, noisy(100 + light)).result(), np.diff(light, 4, axis=0)
    assert np.sum(np.diff(result, 4, axis=0) * moves) > 0.85 * np.sum(moves**2)


@not_yet("a speck of 14.1")
def test_bright_flashes_leave_no_ghost_in_the_other_frames(white_model):
    clean = np.full((10, 48, 48), 100.0)
    clean[3], clean[4] = 100 + 300 * spot(14, 15), 100 + 200 * (spot(15, 14) + spot(34, 32))
    result = planned(white_model, noisy(clean, np.sqrt(clean))).result()
    assert np.abs(result[[0, 1, 6, 7, 8, 9]] - 100).max() < 3


@not_yet("a speck of 9.5")
def test_an_empty_movie_gains_no_spots(white_model):
    stack = noisy(np.full((24, 48, 48), 100.0))
    assert np.abs(planned(white_model, stack).result() - 100).max() < 3


def test_a_pixel_that_jumps_is_not_spread_into_a_flash(white_model):
    stack = noisy(np.full((24, 48, 48), 100.0))
    stack[9, 20, 20] += 200
    assert np.abs(planned(white_model, stack).result()[9, 19:22:2, 19:22] - 100).max() < 5


def faint_flashes(model, width):
    """Of S/N 8; and the input and the result, less the still tissue."""
    added = np.zeros((40, 48, 48))
    for t in range(2, 40, 4):
        added[t] = spot(12 + 24 * (t // 4 % 2), 6 + 0.9 * t, width)
    added *= 8 * 10 / np.sqrt(np.pi) / width
    stack = noisy(still(40) + added)
    return added, *(a - still(40) for a in (stack, planned(model, stack).result()))


@pytest.mark.parametrize("width", [1.3, 3])
def test_faint_flashes_keep_their_height(white_model, width):
    added, before, after = faint_flashes(white_model, width)
    assert np.sum(after * added) > 0.9 * np.sum(before * added)


@pytest.mark.parametrize("width", [1.3, 3])
def test_faint_flashes_stay_in_their_own_frames(white_model, width):
    added, _, after = faint_flashes(white_model, width)
    assert abs(np.sum(after[1:] * added[:-1])) < 0.05 * np.sum(added**2)


def test_repeated_and_bad_frames_count_as_they_should(white_model):
    clean = still(24)
    stack = noisy(clean[:12])[np.arange(24) // 2]
    stack[6:8], stack[10:12, :20] = np.nan, np.nan
    result = planned(white_model, stack).result()
    assert_array_equal(np.isnan(result), np.isnan(stack))
    known = ~np.isnan(stack)
    assert gain_db(result[known], stack[known], clean[known]) > 10 * np.log10(11)


def cube_with_a_line():
    line = 80 * (spot(15, 20, 2) + spot(30, 30, 2))
    clean = still(16)
    clean[8] += line
    return noisy(clean), clean, line


def test_a_cube_borrows_its_continuum(white_model):
    stack, clean, _ = cube_with_a_line()
    result, alone = (
        planned(white_model, stack, "ZYX", neighbours=n).result() for n in ("auto", "off")
    )
    assert gain_db(result[:6], alone[:6], clean[:6]) > 4


@pytest.mark.parametrize("plane", [7, 8, 9])
def test_a_line_stays_in_its_plane(white_model, plane):
    stack, clean, line = cube_with_a_line()
    result = planned(white_model, stack, "ZYX").result()
    before, after = (np.sum((a - clean[0]) * line, (1, 2)) for a in (stack, result))
    assert after[plane] / before[8] == pytest.approx(int(plane == 8), abs=0.05)


@pytest.mark.parametrize("frames", [41, 100, 161, 241, 1_000, 20_001])
@pytest.mark.parametrize("shape", [(8, 8), (512, 512), (4000, 4000)])
def test_every_frame_is_covered_by_windows_that_its_tile_reads(frames, shape):
    layout = Windows.of(gcbd.Planes(np.broadcast_to(0.0, (frames, *shape)), "TYX"), 0)
    assert layout.length <= 160
    for start in range(0, frames, layout.step):
        stop = min(start + layout.step, frames)
        for frame in range(max(start - REACH, 0), min(stop + REACH, frames), 1 + frames // 500):
            shares = layout.shares(start, frame)
            assert sum(share for _, share in shares) == pytest.approx(1)
            for window, _ in shares:
                assert start - layout.reach <= window.start <= frame
                assert frame < window.stop <= start + layout.step + layout.reach


def test_a_long_movie_has_no_seam_however_it_is_driven(white_model, monkeypatch):
    monkeypatch.setattr(windows, "_LONGEST", 28)
    clean = still(60, (32, 32))
    plan = planned(white_model, stack := noisy(clean))
    assert plan.grid.counts == (3, 1, 1)
    result = plan.result()
    # A hard change of window would renew the error of the fine detail from one frame to the next.
    error = ndimage.laplace(result - clean, axes=(1, 2))
    assert max(map(rms, np.diff(error, axis=0))) < 0.5 * rms(error)
    assert gain_db(result.mean(0), stack.mean(0), clean[0]) > 0
    assert_allclose(
        planned(white_model, da.from_array(stack, 7)).result()[35:45], result[35:45], atol=1e-3
    )
    assert_allclose(
        plan.compute((slice(20, 21), *plan.grid.box((1, 0, 0))[1:])), result[20:21], atol=1e-3
    )


def test_cancel_is_heard_within_a_tile(white_model):
    asked = []
    plan = planned(white_model, noisy(still(16)), stop=lambda: len(asked) > 0 and asked.pop())
    asked += [True, False, False, False]
    with pytest.raises(gcbd.Cancelled):
        plan.compute(next(iter(plan.grid)))


@pytest.mark.parametrize(("blank", "row"), [(np.nan, 20), (np.nan, 32), (0, 20)])
def test_a_frame_that_is_cut_short_does_not_harm_the_others(white_model, blank, row):
    clean = np.tile(blobs((64, 64), width=3, peak=60), (5, 1, 1))
    stack = noisy(clean)
    whole = planned(white_model, stack).result()
    stack[2, row:] = blank
    result = planned(white_model, stack).result()
    for frame in (0, 1, 3, 4):
        assert rms(result[frame] - clean[frame]) < 1.25 * rms(whole[frame] - clean[frame])


@pytest.mark.parametrize("shape", [(1, 48), (48, 1), (2, 2)])
def test_frames_may_have_any_size(white_model, shape):
    stack = noisy(np.full((13, *shape), 100.0))
    assert rms(planned(white_model, stack, neighbours="T").result() - 100) < rms(stack - 100)


def test_a_window_that_two_tiles_share_is_modelled_once(white_model, monkeypatch):
    monkeypatch.setattr(windows, "_LONGEST", 28)
    modelled, guide_of = [], movie.guide_of
    monkeypatch.setattr(movie, "guide_of", lambda *a: modelled.append(1) or guide_of(*a))
    plan = planned(white_model, noisy(still(60, (32, 32))))
    result = plan.result()
    assert len(modelled) == len(plan.grid) + 1
    for box in reversed(list(plan.grid)):
        assert_allclose(plan.compute(box), result[box], atol=1e-3)


def test_noisy_pixels_of_a_camera_hardly_spread_into_spots(white_model):
    sigma = np.full((96, 96), 10.0)
    sigma[6::24, 6::24] = 45
    result = planned(white_model, noisy(np.full((24, 96, 96), 100.0), sigma)).result() - 100
    beside = ndimage.convolve(result, [[[0, 1, 0], [1, 0, 1], [0, 1, 0]]]) / 4
    assert rms(beside[:, 6::24, 6::24]) < 2.5  # half of what a mean of four input pixels has


@pytest.mark.parametrize(("width", "peak"), [(3, 100), (5, 25), (7, 15)])
def test_bright_flashes_bring_little_noise_with_them(white_model, width, peak):
    clean = np.full((20, 96, 96), 100.0)
    clean[9] = blobs(width=width, peak=peak)
    stack = noisy(clean)
    assert gain_db(planned(white_model, stack, neighbours="T").result()[9], stack[9], clean[9]) > 12
