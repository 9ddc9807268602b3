"""Every released format keeps giving its results. The files in `saved` are never rewritten."""

from pathlib import Path

import numpy as np
import pytest

import napari_gcbd as gcbd


@pytest.mark.parametrize(
    "name", ["format1_default", "format1_paper", "format2_default", "format3_stack"]
)
def test_a_released_model_file_gives_its_result(name):
    path = Path(__file__).with_name("saved") / name
    image, expected = np.load(path.with_suffix(".npy"))
    result = gcbd.load(path.with_suffix(".gcbd")).apply(image, device="cpu")
    np.testing.assert_allclose(result, expected, atol=2e-3)
