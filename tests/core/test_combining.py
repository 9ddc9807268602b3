import tracemalloc
from dataclasses import replace
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from synthetic import BASE, blobs, noisy, rms

import napari_gcbd as gcbd
from napari_gcbd import presets
from napari_gcbd.combining import deep as deep_module
from napari_gcbd.samples import sub_exposures

SIDE, INNER = 128, np.s_[20:-20, 20:-20]


def stars(angle=0.0, shift=0j, width=1.5, seed=0):
    rng = np.random.default_rng(seed)
    at = rng.uniform(-90, 90, (80, 2)) @ [1, 1j] * np.exp(1j * angle) + shift + 63.5 + 63.5j
    offsets = np.arange(SIDE) - np.array([at.imag, at.real])[..., None]
    rows, columns = np.exp(-0.5 * (offsets / width) ** 2) / width
    return (rows.T * rng.uniform(200, 2000, 80)) @ columns


def combined(frames, *axes, **options):
    said = []
    deep = gcbd.combine(frames, *axes, progress=said.append, **options)
    return deep, " ".join(update.note for update in said)


def test_turned_and_flipped_frames_lose_their_rays_and_trail_and_keep_their_flux():
    frames = [
        noisy(100 + stars(0.02 * n + np.pi * (n > 3), n * (0.7 - 0.9j)), seed=n) for n in range(6)
    ]
    for n, frame in enumerate(frames):
        frame[30 + 9 * n, 40:43] += 5000
    y, x = np.indices((SIDE, SIDE))
    frames[2] += 150 * np.exp(-0.5 * (y - 0.5 * x - 20) ** 2)
    frames.insert(3, gcbd.Image(noisy(100 + stars(seed=1)), "YX", "elsewhere"))
    deep, said = combined(frames)
    error = (deep.data - 100 - stars())[INNER]
    assert rms(error) < 1.1 * 10 / 6**0.5 and abs(error).max() < 30
    assert abs(error[stars()[INNER] > 5].sum()) < 0.01 * stars()[INNER].sum()
    assert rms(deep.source.difference[INNER]) == pytest.approx(rms(error), rel=0.1)
    assert "not registered to frame 0: elsewhere." in said and "Combined 6" in said


def test_the_difference_has_the_means_noise_whatever_the_weights_and_coverage():
    frames = [noisy(np.full((200, 200), 50.0), sigma, seed) for seed, sigma in enumerate((1, 2, 3))]
    frames[1][:, :100] = np.nan
    bad = np.zeros((200, 200), bool)
    bad[5, 5] = True
    frames[0][bad] = 90
    deep, _ = combined([gcbd.Planes(frames[0], bad=bad), *frames[1:]], register=False)
    for part, weights in (np.s_[10:, :100], 1 + 1 / 9), (np.s_[10:, 100:], 1 + 1 / 4 + 1 / 9):
        assert deep.data[part].std() == pytest.approx(weights**-0.5, rel=0.02)
        assert deep.source.difference[part].std() == pytest.approx(weights**-0.5, rel=0.02)
    assert_array_equal(np.isnan(deep.source.difference), bad)
    assert deep.data[5, 5] == pytest.approx(frames[2][5, 5], abs=0.1)


def test_clouds_and_moonlight_leave_no_stars_in_the_difference():
    frames = [noisy(100 + stars(), 2), noisy(300 + stars(shift=3) / 2, 2, seed=1)]
    deep, said = combined(frames)
    assert rms((deep.data - 200 - 0.75 * stars())[INNER]) < 1.5
    assert rms(deep.source.difference[INNER]) < 1.5
    assert "times the flux of frame 0" in said


def test_photons_cores_in_good_seeing_and_a_molecule_that_blinks_stay():
    rng = np.random.default_rng(0)
    photons = rng.poisson((blobs() - 100) / 40 + 0.003, (8, 96, 96))
    amplified = noisy(rng.gamma(rng.poisson(0.05, (8, 96, 96)), 200.0))
    seeing = np.stack([noisy(stars(width=w), seed=n) for n, w in enumerate((2, 2, 1, 2, 2))])
    blinking = noisy(np.zeros((6, 96, 96)))
    blinking[2] += blobs(width=1.3, peak=500) - 100
    for stack in photons, amplified, seeing, blinking:
        deep, _ = combined(stack, "TYX", register=False)
        assert_allclose(deep.data, stack.mean(0), atol=0.01 * stack.mean(0).max())


def test_volumes_with_channels_and_no_stars_are_shifted_as_a_whole():
    rng = np.random.default_rng(0)
    tissue = 60 * ndimage.gaussian_filter(rng.standard_normal((3, 2, 96, 96)), (0, 0, 2, 2))
    moved = ndimage.shift(tissue, (0, 0, 2.4, -5.7), mode="mirror")
    first = xr.DataArray(noisy(tissue, 6), dims=list("zcyx"), coords={"z": [1, 2, 4]})
    deep, _ = combined([first, noisy(moved, 6, seed=1)], "ZCYX")
    assert rms((deep.data - tissue)[..., 8:-8, 8:-8]) < 6 / 2**0.5
    assert np.isnan(deep.source.difference[..., :5]).all()
    assert deep.template.z.values.tolist() == [1, 2, 4]


def test_mosaics_come_out_in_colour():
    subs = sub_exposures(6, 128)
    deep, _ = combined(subs)
    assert (deep.axes, deep.shape, deep.is_mosaic) == ("YXS", (128, 128, 3), False)
    assert_allclose(np.median(deep.data, (0, 1)), (90, 150, 70), atol=3)
    assert np.nanmax(abs(deep.source.difference[INNER])) < 150  # a ray would leave 800
    raw = subs[0].data[::2, ::2]
    red = np.median(deep.data[::2, ::2, 0][raw > 300] / raw[raw > 300])
    assert red == pytest.approx(1, abs=0.1)
    unnamed, said = combined([replace(sub, mosaic=None) for sub in subs[:2]])
    assert unnamed.shape == deep.shape and "may be swapped" in said


def test_tiles_leave_no_seam_and_memory_does_not_grow_with_the_frames(monkeypatch):
    frames = [noisy(100 + stars(0.3 * n), seed=n) for n in range(4)]
    whole, _ = combined(frames)
    monkeypatch.setattr(deep_module, "_TILE_VALUES", 4 * 70**2)
    assert_allclose(combined(frames)[0].data, whole.data, atol=0.01)
    monkeypatch.setattr(deep_module, "_TILE_VALUES", 4 * SIDE**2)
    monkeypatch.setattr(deep_module, "_SMALLEST_TILE", 8)
    monkeypatch.setattr("napari_gcbd.combining.averaging.FEWEST_FRAMES", 99)
    peaks = []
    for count in 4, 40:
        tracemalloc.start()
        combined([frames[0]] * count, register=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_units_do_not_matter():
    frames = np.stack([noisy(100 + stars(shift=1.3 * n), seed=n) for n in range(5)])
    tiny, _ = combined((1e-24 * frames).astype(np.float32), "TYX")
    assert_allclose(1e24 * tiny.data, combined(frames, "TYX")[0].data, atol=0.05)


@pytest.mark.parametrize(
    "frames, axes, cause",
    [
        ([np.ones((9, 9))], None, "no frames to combine"),
        (np.ones((3, 9, 9)), "ZYX", "name it T"),
        ([np.ones((9, 9)), np.ones((9, 8))], None, "frame 1 has shape"),
        ([np.full((9, 9), np.nan), noisy(np.ones((9, 9)))], None, "frame 0 is blank"),
        ([noisy(np.ones((9, 9))), np.ones((9, 9))], None, "Only frame 0"),
        (noisy(np.ones((3, 64, 64))), "TYX", "register=False"),
        ([gcbd.Planes(np.ones((8, 8)), mosaic="CYGM")] * 2, None, "Demosaic"),
    ],
)
def test_bad_input_names_the_way_out(frames, axes, cause):
    with pytest.raises(gcbd.GCBDError, match=cause):
        combined(frames, axes)


def test_it_can_be_stopped():
    with pytest.raises(gcbd.Cancelled):
        gcbd.combine([blobs(), blobs()], stop=lambda: True)


def test_real_molecules_keep_their_peaks(shared_data):
    movie = tifffile.imread(shared_data / "unpaired" / "single_molecule" / "pmhc_spe.tif")
    deep, plain = combined(movie, "TYX", register=False)[0].data, movie.mean(0)
    assert_allclose(deep, plain, rtol=0.01)


def test_the_walk_through_ends_in_a_picture_of_coloured_stars(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "standard", BASE)
    page = (Path(__file__).parents[2] / "docs" / "astronomy.md").read_text("utf-8")
    exec(page.split("```python\n")[1].split("```")[0], names := {})
    assert (tmp_path / "deep.png").exists()
    red, _, blue = np.moveaxis(names["picture"].astype(int), -1, 0)
    assert np.median(red) < 5 and (red > blue + 50).any() and (blue > red + 50).any()
    before, after = names["deep"].data[..., 1][INNER], names["colours"][1][INNER]
    assert np.median(abs(after - 150)) < np.median(abs(before - 150)) / 2


def test_knots_of_real_tissue_are_not_taken_for_stars(shared_data):
    folder = shared_data / "pairs" / "fmd" / "noisy"
    scans = [iio.imread(folder / f"TwoPhoton_BPAE_G_{n}.png").astype(float) for n in (1, 2)]
    for second in scans[1], 3 * scans[1]:  # bleached by a seventh; and exposed for longer
        deep, _ = combined([scans[0], second])
        assert np.isfinite(deep.source.difference).all()  # nothing was moved
        assert deep.data.sum() == pytest.approx(np.mean([scans[0], second], 0).sum(), rel=0.005)
        left, tissue = (ndimage.gaussian_filter(a, 5) for a in (deep.source.difference, deep.data))
        assert abs(np.polyfit(tissue.ravel(), left.ravel(), 1)[0]) < 0.01  # unmatched: 0.07
