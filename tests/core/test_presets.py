"""Each preset's network."""

import numpy as np
import pytest
from synthetic import BASE, blobs, gain_db, noisy

import napari_gcbd as gcbd
from napari_gcbd.learning.network.base import shipped_name
from napari_gcbd.learning.network.unet import WIDTHS
from napari_gcbd.presets import NETWORKS


@pytest.mark.parametrize(
    ("preset", "size"), [("quick", "narrow"), ("standard", "base"), ("thorough", "wide")]
)
def test_a_preset_has_its_network_and_saves_it(preset, size, tmp_path):
    image = noisy(clean := blobs((128, 128)))
    model = gcbd.fit(image, preset=preset)
    assert [own.network.widths for own in model.denoisers.values()] == [WIDTHS[size]]
    assert all(shipped_name(own.network) for own in model.denoisers.values())
    result = model.apply(image)
    assert gain_db(result, image, clean) > 14
    model.save(tmp_path / "model.gcbd")
    np.testing.assert_array_equal(gcbd.load(tmp_path / "model.gcbd").apply(image), result)


def test_a_network_that_is_not_shipped_is_refused():
    assert tuple(WIDTHS) == NETWORKS
    with pytest.raises(gcbd.GCBDError, match="narrow, base, wide"):
        gcbd.Recipe(network="huge")


def test_standard_trains_on_past_its_trial_where_that_pays():
    clean, rng, updates = blobs((256, 256)), np.random.default_rng(0), []
    outliers = (rng.random(clean.shape) < 0.1) * rng.uniform(-25, 25, clean.shape)
    image = noisy(clean, sigma=1) + outliers
    trained = gcbd.denoise(image, verdict=False, progress=updates.append)
    steps = {update.done for update in updates if update.stage == "denoiser"}
    assert len(steps) > 2 * gcbd.Recipe().trial_steps
    untrained = gcbd.denoise(image, preset=BASE, verdict=False)
    assert gain_db(trained, image, clean) > gain_db(untrained, image, clean) + 3


def test_a_recipe_that_trains_nothing_prints_no_empty_note(capsys):
    gcbd.fit(noisy(blobs((64, 64))), preset=BASE)
    assert "gcbd: " not in capsys.readouterr().err.splitlines()
