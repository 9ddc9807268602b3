import h5py
import mrcfile
import pytest


@pytest.fixture
def movies(noisy):
    with h5py.File("a.h5", "w") as file:
        file["green"], file["red"] = noisy((2, 64, 64)), noisy()
        file["red"].attrs["element_size_um"] = [0.1, 0.1]


def test_a_data_set_is_listed_then_denoised_into_hdf5_or_mrc(run, model_file, movies):
    said = " ".join(run("apply", model_file, "a.h5", "-o", "out.h5", status=1).split())
    assert "green (2×64×64), red (64×64)" in said
    for out in ("out.h5", "out.mrc"):
        run("apply", model_file, "a.h5", "--dataset", "red", "-o", out)
    with h5py.File("out.h5") as file, mrcfile.open("out.mrc") as micrograph:
        assert list(file) == ["red"]
        assert (file["red"][...] == micrograph.data).all()
        assert micrograph.data.std() < 5
        assert micrograph.voxel_size.x == 1000
