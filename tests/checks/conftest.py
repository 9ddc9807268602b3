import pytest
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd


@pytest.fixture(scope="session")
def scene():
    return blobs((256, 256), width=2.0)


@pytest.fixture(scope="session")
def image(scene):
    """With white Gaussian noise of sigma 10."""
    return noisy(scene)


@pytest.fixture(scope="session")
def model(image):
    return gcbd.fit(image, preset=BASE)


@pytest.fixture(scope="session")
def report(model, image):
    return gcbd.report(model, image)
