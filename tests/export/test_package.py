"""The package, as BioImage.IO's own tools see it."""

import sys
import zipfile
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from bioimageio import core
from synthetic import blobs, noisy
from typer.testing import CliRunner

import napari_gcbd as gcbd
from napari_gcbd.export import weights
from napari_gcbd.shell.cli import app

NOTES = "Spinning disk, 60×\n# <b>gain</b> {{ 300 }}"


@pytest.fixture(scope="module")
def package(grey_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    grey_model.with_notes(NOTES).save(folder / "scope.gcbd")
    arguments = ["export", str(folder / "scope.gcbd"), "-o", str(folder / "scope.zip")]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert sorted(file.name for file in folder.iterdir()) == ["scope.gcbd", "scope.zip"]
    return folder / "scope.zip"


@pytest.fixture
def frugal_engines(monkeypatch):
    """On images this small, their spinning threads and compiling for each size take longest."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = partial(onnxruntime.InferenceSession, sess_options=options)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    with torch.jit.optimized_execution(False):
        yield


@pytest.mark.usefixtures("frugal_engines")
def test_it_passes_bioimageio_test_and_agrees_with_our_result(package, grey_model):
    """One test, since each worker of a parallel run would export again."""
    description = core.load_description_and_test(package)
    assert description.validation_summary.status == "passed"
    assert description.weights.onnx.opset_version == 17

    tile = description.inputs[0].axes[2].size.get_size(12)
    for engine, shape, tiles in (("torchscript", (70, 101), None), ("onnx", (tile, tile + 8), 12)):
        image = noisy(blobs(shape, seed=1), seed=1).round().astype(np.uint16)
        tensor = core.Tensor(image[None, None], dims=("batch", "channel", "y", "x"))
        pipeline = core.create_prediction_pipeline(description, weight_format=engine)
        result = core.predict(model=pipeline, inputs=tensor, blocksize_parameter=tiles)
        own = grey_model.apply(image)
        np.testing.assert_allclose(result.members["denoised"].data[0, 0], own, atol=0.05 * 10)

    rdf = yaml.safe_load(zipfile.ZipFile(package).read("rdf.yaml"))
    assert (rdf["documentation"], rdf["covers"]) == ("README.md", ["cover.png"])  # as of old
    page = zipfile.ZipFile(package).read("README.md").decode().splitlines()
    assert all(f"    {line}" in page for line in NOTES.splitlines())


def test_weights_that_give_another_result_are_not_packed(grey_model, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "write_torchscript", lambda graph, path: None)
    monkeypatch.setattr(weights, "run_torchscript", lambda path, image: image)
    with pytest.raises(gcbd.GCBDError, match="would not give this model's result"):
        gcbd.export_bioimageio(grey_model, tmp_path / "scope.zip")
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_is_refused_at_once(grey_model, tmp_path, monkeypatch):
    (old := tmp_path / "old.zip").write_text("mine")
    with pytest.raises(gcbd.GCBDError, match="exists"):
        gcbd.export_bioimageio(grey_model, old)
    with pytest.raises(gcbd.GCBDError, match=r"ends in \.zip"):
        gcbd.export_bioimageio(grey_model, tmp_path / "scope.gcbd")
    with pytest.raises(gcbd.Cancelled):
        gcbd.export_bioimageio(grey_model, old, overwrite=True, stop=lambda: True)
    monkeypatch.delitem(sys.modules, "napari_gcbd.export.contents")
    monkeypatch.setitem(sys.modules, "bioimageio.spec", None)
    with pytest.raises(gcbd.GCBDError, match=r'pip install ".\[export\]"'):
        gcbd.export_bioimageio(grey_model, old, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
