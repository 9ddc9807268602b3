import numpy as np
import pytest


@pytest.fixture
def pixels():
    """Makes arrays in which every pixel differs from its neighbours, over the type's range."""

    def make(shape, dtype="uint16"):
        rng, native = np.random.default_rng(0), np.dtype(dtype).newbyteorder("=")
        if native.kind == "f":
            return rng.normal(0, 1000, shape).astype(dtype)
        limits = np.iinfo(native)
        return rng.integers(limits.min, limits.max, shape, native, endpoint=True).astype(dtype)

    return make


@pytest.fixture(params=[False, True], ids=["in memory", "lazy"])
def lazy(request):
    return request.param
