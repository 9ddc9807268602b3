"""The detector's patterns go, and the specimen's stay."""

import numpy as np
import pytest
from scipy import ndimage
from synthetic import BASE, blobs, gain_db, noisy, not_yet, rms

import napari_gcbd as gcbd
from napari_gcbd.denoiser.keeping.spectral_peaks import find_lattice

Y, X = np.indices((96, 96))
CELLS = blobs(width=7.0) - 80
PHASES = np.random.default_rng(0).uniform(0, 2 * np.pi, (10, 1, 1))


def share_left(result, clean, pattern):
    return np.sum((result - clean) * pattern) / np.sum(pattern**2)


@pytest.mark.parametrize(("axes", "place"), [("TYX", Y / 11.3), ("ZYX", (X + 0.4 * Y) / 6.1)])
def test_rolling_bands_are_removed(axes, place):
    bands, notes = 3 * np.sin(2 * np.pi * place + PHASES), []
    image = noisy(CELLS + bands, 3)
    result = gcbd.denoise(image, axes, preset=BASE, progress=lambda u: notes.append(u.note))
    assert abs(share_left(result, CELLS, bands)) < 0.1
    blurs = (ndimage.gaussian_filter(image, (t, w, w)) for t in (0, 1, 3) for w in (1, 2))
    assert gain_db(result, image, CELLS) > max(gain_db(blur, image, CELLS) for blur in blurs)
    assert sum("roll from plane to plane" in note for note in notes) == 1
    assert not any("repeats every" in note for note in notes)


@pytest.mark.parametrize(
    "pattern",
    [0.2 * CELLS * np.sin(X + 0.3 * Y + PHASES), 3 * np.sin(X + 0.3 * Y + 0 * PHASES)],
    ids=["stripes of light", "lattice"],
)
def test_the_specimens_stripes_stay(pattern):
    result = gcbd.denoise(noisy(CELLS + pattern, 3), "TYX", preset=BASE)
    assert share_left(result, CELLS, pattern) == pytest.approx(1, abs=0.1)


def test_a_wave_that_pick_up_dwarfs_is_no_lattice():
    y, x = np.indices((512, 512))
    pick_up = 2 * np.cos(1.9 * x + np.random.default_rng(0).uniform(0, 7, (512, 1)))
    image, wave = noisy(0.0 * x, 1), np.cos(0.7 * y + 2.6 * x)
    assert len(find_lattice((image + 0.06 * wave)[None])) == 1
    assert find_lattice((image + pick_up + 0.06 * wave)[None]) == ()
    assert len(find_lattice((image + pick_up + 0.3 * wave)[None])) == 1


@pytest.mark.parametrize("angle", [0, pytest.param(30, marks=not_yet("a doubt")), 60, 135])
def test_noise_that_runs_on_in_one_direction_is_removed(angle):
    line = ndimage.rotate(np.pad(np.ones((1, 20)), ((15, 15), (5, 6))), angle, order=1)
    streaks = ndimage.convolve(noisy(np.zeros((192, 192))), line)
    clean = blobs((192, 192))
    image = noisy(clean + 6 * streaks / streaks.std(), 2, seed=1)
    assert rms(gcbd.denoise(image, preset=BASE) - clean) < rms(image - clean) / 3
