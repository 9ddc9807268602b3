import socket

import pytest
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd


@pytest.fixture(scope="session")
def grey_model():
    """For white noise of sigma 10."""
    return gcbd.fit(noisy(blobs()), preset=BASE)


@pytest.fixture(scope="module", autouse=True)
def offline():
    """Nothing is looked up or connected to. Libraries swallow the error, so tries are counted."""
    tried = []

    def refuse(*arguments, **_):
        tried.append(arguments)
        raise OSError("The tests are offline.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", refuse)
        patch.setattr(socket.socket, "connect", refuse)
        yield
    assert not tried
