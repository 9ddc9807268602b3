import pytest
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd


@pytest.fixture(scope="session")
def white_model():
    """The base weights, told of white noise of sigma 10."""
    return gcbd.fit(noisy(blobs((128, 128))), preset=BASE)
