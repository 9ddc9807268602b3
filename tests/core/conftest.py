import math

import pytest
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.model.plan import Plan


@pytest.fixture(scope="session")
def white_model():
    """The base weights, told of white noise of sigma 10."""
    return gcbd.fit(noisy(blobs((128, 128))), preset=BASE)


@pytest.fixture
def in_float32(monkeypatch):
    """For comparing one plane's tiles: bf16 rounds differently in a tile of another size."""
    monkeypatch.setattr("napari_gcbd.denoiser.precision.SMALLEST_PLANE", math.inf)


@pytest.fixture(autouse=True)
def _no_verdict(request, monkeypatch):
    """It costs more than a small image's result, and tests/checks is about it."""
    if request.node.path.name not in ("test_size.py", "test_docs.py"):
        verdict = Plan.verdict  # a report needs it, and gives it no result
        monkeypatch.setattr(
            Plan,
            "verdict",
            lambda plan, made=None: verdict(plan) if made is None else "Not checked.",
        )
