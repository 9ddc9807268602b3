"""What the input can measure, the result keeps. `benchmarks/measurements.py` has more cases."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from synthetic import BASE, noisy, not_yet

import napari_gcbd as gcbd
from napari_gcbd.denoiser.keeping.plane import noise_alone
from napari_gcbd.denoiser.keeping.spectral_peaks import find_lattice

Y, X = np.indices((192, 192))


def grid(cell, count):
    """For each pixel, its distances along and across its cell's source, which lies at random."""
    rng = np.random.default_rng(0)
    top, left, angle = np.kron(rng.uniform(-3, 3, (3, count, count)), np.ones((cell, cell)))
    y, x = np.indices(top.shape) % cell - cell / 2 - np.stack([top, left])
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def before_and_after(model, profile, sources, snr):
    image = noisy(100 + 10 * snr * profile * np.sqrt(sources / np.sum(profile**2)))
    return image - 100, model.apply(image, check="off") - 100


@pytest.mark.parametrize(
    ("fwhm", "cell", "count"),
    [
        (3.2, 32, 12),
        pytest.param(1.2, 24, 14, marks=not_yet("88% of the flux")),
        pytest.param(14, 72, 6, marks=not_yet("94% of the flux")),
    ],
)
def test_faint_stars_keep_flux_and_width(white_model, fwhm, cell, count):
    squared = np.sum(np.square(grid(cell, count)), 0) / (fwhm / 2.355) ** 2
    images = before_and_after(white_model, np.exp(-squared / 2), count**2, 7)
    flux = [image[squared < 9].sum() for image in images]
    width = [np.average(squared, weights=image * np.exp(-squared / 3)) ** 0.5 for image in images]
    assert flux[1] == pytest.approx(flux[0], rel=0.05)
    assert width[1] == pytest.approx(width[0], rel=0.1)


def test_small_discs_keep_their_ellipticity(white_model):
    u, v = grid(32, 8)
    disc = np.exp(-np.sqrt(0.3 + (u / 2) ** 2 + (v / 0.8) ** 2))
    window = np.exp(-(u**2 + v**2) / 20)
    before, after = (
        np.sum(image * window * (u**2 - v**2)) / np.sum(image * window * (u**2 + v**2))
        for image in before_and_after(white_model, disc, 64, 15)
    )
    assert after == pytest.approx(before, rel=0.15)


def test_faint_lines_keep_their_flux(white_model):
    u, v = grid(96, 4)
    line = np.exp(-(v**2) / 3) * (np.abs(u) < 36)
    before, after = before_and_after(white_model, line, 16, 14 * np.sqrt(72 / 32))
    assert after[line > 0.04].sum() == pytest.approx(before[line > 0.04].sum(), rel=0.1)


@pytest.mark.parametrize("snr", [7, -7], ids=["bright", "dark"])
def test_faint_spots_keep_their_amplitude(white_model, snr):
    spots = np.exp(-np.sum(np.square(grid(32, 12)), 0) / (2 * 1.36**2))
    before, after = (np.sum(a * spots) for a in before_and_after(white_model, spots, 144, snr))
    assert 0.93 < after / before < 1.05


@not_yet("87% and 84%")
@pytest.mark.parametrize(("size", "height"), [(8, 10), (20, 40)], ids=["tissue", "nebula"])
def test_faint_spots_keep_their_amplitude_on_an_uneven_ground(white_model, size, height):
    spots = np.exp(-np.sum(np.square(grid(32, 12)), 0) / (2 * 1.36**2))
    ground = ndimage.gaussian_filter(noisy(0 * spots, seed=7), size)
    ground = 300 + height * ground / ground.std()
    image = noisy(ground + 10 * 7 * spots * np.sqrt(144 / np.sum(spots**2)))
    before, after = image - ground, white_model.apply(image, check="off") - ground
    assert 0.93 < np.sum(after * spots) / np.sum(before * spots) < 1.05


def test_a_hot_pixel_that_was_removed_stays_out():
    noise = torch.tensor(noisy(0 * Y, 1) + 15 * ((Y == 90) & (X == 70)))[None].float()
    ones = torch.ones_like(noise)
    assert abs((noise - noise_alone(noise, noise, ones, ones, ()))[0, 90, 70]) < 0.5


def stripes(period, degrees):
    angle = np.radians(degrees)
    return np.cos(2 * np.pi * (X * np.cos(angle) + Y * np.sin(angle)) / period)


def amplitude(image, pattern):
    return np.sum((image - 100) * pattern) / np.sum(pattern**2)


@pytest.mark.parametrize(
    ("pattern", "height"), [(stripes(5, 0) + stripes(5, 90), 12), (stripes(6.7, 25), 0.74)]
)
def test_a_lattice_is_kept_and_said(pattern, height):
    image, notes = noisy(100 + height * pattern), []
    result = gcbd.denoise(image, preset=BASE, progress=lambda update: notes.append(update.note))
    assert amplitude(result, pattern) == pytest.approx(amplitude(image, pattern), rel=0.1)
    assert sum("A pattern that repeats every" in note for note in notes) == 1


def test_stripes_of_light_are_as_deep_as_what_they_light(white_model):
    inside = np.hypot(*grid(24, 8)) < 6
    pattern = stripes(4.6, 25) * (0.5 + 5 * inside)
    image = noisy(clean := 100 + 20 * inside + pattern)
    before, after = (a - clean + pattern for a in (image, white_model.apply(image, check="off")))
    for where in (inside, ~inside):
        depths = [np.sum((a * pattern)[where]) for a in (before, after)]
        assert depths[1] == pytest.approx(depths[0], rel=0.15)


@pytest.mark.parametrize("grain", [0, 0.7])
def test_a_grid_of_spots_leaves_no_ripples_between_them(grain):
    distance = np.hypot(*(np.indices((256, 256)) % 32 - 16))
    noise = ndimage.gaussian_filter(noisy(0 * distance), grain)
    image, notes = 8 * np.exp(-(distance**2) / 3) + noise / noise.std(), []
    result = gcbd.denoise(image, preset=BASE, progress=lambda update: notes.append(update.note))
    assert any("A pattern that repeats every" in note for note in notes)
    assert np.std((result - ndimage.median_filter(result, 9))[distance > 8]) < 0.018


def test_tiles_agree_on_a_lattice(white_model):
    image = noisy(100 + np.tile(stripes(8, 0), 2)[:64])
    whole = white_model.apply(image)
    np.testing.assert_allclose(white_model.apply(image, tile=192), whole, atol=0.02)


@pytest.mark.parametrize("tile", [64, 96])
def test_planes_alone_each_keep_their_own_lattice(white_model, tile):
    patterns = [stripes(6, angle)[:96, :96] for angle in (0, 30, 60, 90)]
    stack = noisy(100 + 2 * np.stack(patterns))
    result = white_model.apply(stack, "TYX", neighbours="off", check="off", tile=tile)
    assert np.array_equal(result[1], white_model.apply(stack[1], check="off", tile=tile))
    assert amplitude(result[1], patterns[1]) > 0.9 * amplitude(stack[1], patterns[1])


def test_pick_up_and_the_cameras_own_patterns_are_no_lattice():
    rng = np.random.default_rng(0)
    pick_up = np.cos(1.9 * X + rng.uniform(0, 2 * np.pi, (len(Y), 1)))
    banding, odd_rows = rng.normal(size=(len(Y), 1)) + 0 * X, Y % 2
    for pattern in (pick_up, banding, odd_rows, 0 * X):
        assert find_lattice(noisy(10 * pattern)[None]) == ()


@pytest.mark.parametrize("offset", [0, 100])
def test_counts_do_not_go_below_zero_and_keep_their_flux(offset):
    sources = 8 * np.exp(-np.sum(np.square(grid(48, 4)), 0) / 4)
    counts = np.random.default_rng(0).poisson(0.06 + sources)
    result = gcbd.denoise(counts + offset, preset=BASE) - offset
    assert result.min() >= 0
    assert result.sum() == pytest.approx(counts.sum(), rel=0.002)
    assert result[sources > 0.01].sum() == pytest.approx(counts[sources > 0.01].sum(), rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_a_chance_gap_between_photons_is_no_blank_area_but_a_margin_is(seed):
    counts = np.random.default_rng(seed).poisson(0.012, (256, 256))
    counts[:, :16] = 0
    result = gcbd.denoise(counts, preset=BASE)
    assert not result[:, :16].any()
    assert ndimage.maximum_filter(result, 9)[:, 32:].min() > 0


def spots(count):
    """Of S/N 1 and FWHM 3, and their apertures."""
    distance = np.hypot(*grid(24, count))
    return 10 * np.exp(-(distance**2) / 3.2) / 2.24, distance <= 4


@pytest.fixture(scope="module")
def light_curve(white_model):
    """Of a star too faint for one frame, whose flash in frame 7 has a height of one."""
    (light, near), flash = spots(4), np.arange(12) == 7
    stack = noisy(np.tile(100 + 3 * light, (12, 1, 1)))
    with_it, without = (
        white_model.apply(s, "TYX", check="off")[:, near].sum(1)
        for s in (stack + flash[:, None, None] * light, stack)
    )
    return (with_it - without) / light[near].sum()


def test_a_faint_stars_flash_shows_in_its_own_frame_alone(light_curve):
    assert light_curve[7] == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(np.delete(light_curve, 7), 0, atol=0.05)


def test_a_faint_stars_flash_keeps_its_height(light_curve):
    assert light_curve[7] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("axes", "planes"), [("ZYX", 9), ("QYX", 17)])
def test_an_emission_line_keeps_its_flux_and_width(white_model, axes, planes):
    (light, near), offsets = spots(6), np.arange(planes) - planes // 2
    line = np.exp(-(offsets**2) / 4.5)
    cube = noisy(100 + 5.5 * line[:, None, None] * light)
    result = white_model.apply(cube, axes, check="off")
    spectrum = (result - 100)[:, near].sum(1) / (5.5 * light[near].sum())
    assert spectrum[line > 0.01].sum() == pytest.approx(line.sum(), rel=0.1)
    widths = [np.average(offsets**2, weights=s * line**0.5) ** 0.5 for s in (spectrum, line)]
    assert widths[0] == pytest.approx(widths[1], rel=0.1)


def test_a_cells_weak_transient_is_kept_and_its_trace_is_quieter(white_model):
    disc = np.hypot(*(np.indices((48, 48)) - 24)) < 5
    stack = noisy(np.tile(100 + 8.0 * disc, (40, 1, 1)))
    transient = np.where(np.arange(40) >= 15, 1.5 * 0.9 ** (np.arange(40) - 15), 0)
    with_it, without = (
        white_model.apply(s, "TYX", check="off")[:, disc].mean(1)
        for s in (stack + transient[:, None, None] * disc, stack)
    )
    assert (with_it - without) @ transient > 0.85 * transient @ transient
    assert without.std() < 0.8 * stack[:, disc].mean(1).std()
