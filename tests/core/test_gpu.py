import numpy as np
import pytest
import torch
from synthetic import BRIEF, TINY_PAPER, blobs, gain_db, noisy

import napari_gcbd as gcbd

GPUS = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"needs a {name} device"))
    for name, present in [
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    ]
]


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("preset", [BRIEF, TINY_PAPER], ids=["default", "paper"])
def test_a_gpu_trains_and_agrees_with_the_cpu(device, preset, tmp_path):
    clean = blobs((128, 128), peak=80 if preset is BRIEF else 2)
    image = noisy(clean)
    gcbd.fit(image, preset=preset, device=device).save(tmp_path / "model.gcbd")
    model = gcbd.load(tmp_path / "model.gcbd")
    result = model.apply(image, device=device)
    np.testing.assert_allclose(result, model.apply(image, device="cpu"), atol=0.1)
    assert preset is TINY_PAPER or gain_db(result, image, clean) > 9
