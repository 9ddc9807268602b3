import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

import napari_gcbd as gcbd
from napari_gcbd import pipeline, presets
from napari_gcbd.shell.cli import app

UNTRAINED = gcbd.Recipe("standard", gan_steps=0, tuning_steps=0)


@pytest.fixture(autouse=True)
def in_an_empty_folder_with_short_presets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("quick", "standard"):
        monkeypatch.setitem(presets.PRESETS, name, UNTRAINED)


@pytest.fixture(scope="session")
def noisy():
    """Makes a level of 100 with Gaussian noise, so that the spread measures the noise."""

    def make(shape=(64, 64), dtype="uint16", sigma=10):
        return np.random.default_rng(0).normal(100, sigma, shape).astype(dtype)

    return make


@pytest.fixture
def tiff(noisy):
    def write(name, *shape_and_type):
        tifffile.imwrite(name, noisy(*shape_and_type))
        return name

    return write


@pytest.fixture(scope="session")
def model_file(noisy, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "scope.gcbd"
    gcbd.fit(noisy(), preset=UNTRAINED).save(path)
    return path


@pytest.fixture
def run():
    """Runs `gcbd`, checks its exit status, and gives what it said."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture
def fits_made(monkeypatch):
    """How many images each fit was given."""
    counts, train = [], pipeline.train

    def counting(blocks, options):
        counts.append(len(blocks.images))
        return train(blocks, options)

    monkeypatch.setattr(pipeline, "train", counting)
    return counts
