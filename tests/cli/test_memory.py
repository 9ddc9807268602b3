"""The default command never holds a long stack: not to fit, to denoise, nor for its verdict."""

import tracemalloc
from pathlib import Path

import numpy as np
import tifffile

import napari_gcbd as gcbd
from napari_gcbd import presets
from napari_gcbd.model.tile import Denoising


def test_denoise_holds_less_than_its_input(run, tiff, monkeypatch):
    # These four limits are scaled down with the stack.
    monkeypatch.setattr("napari_gcbd.checks.excerpts._PIXELS", 2**16)
    monkeypatch.setattr("napari_gcbd.files.formats.IN_MEMORY_BYTES", 2**20)
    monkeypatch.setattr("napari_gcbd.stacks.windows._MOST_VALUES", 28 * 256**2)
    recipe = gcbd.Recipe("standard", sample_pixels=2**16, gan_steps=0, tuning_steps=0)
    monkeypatch.setitem(presets.PRESETS, "standard", recipe)
    # The networks see one tile whatever the stack, and would take minutes.
    monkeypatch.setattr(
        Denoising, "__call__", lambda _, s: np.stack([s.planes[i] - 100 for i in s.wanted])
    )
    run("denoise", tiff("first.tif"), "-o", "imported.tif")  # so that no import is counted
    shape, rng = (300, 256, 256), np.random.default_rng(0)
    planes = (rng.normal(100, 10, shape[1:]) for _ in range(shape[0]))
    tifffile.imwrite("in.tif", planes, shape=shape, dtype=float, metadata={"axes": "TYX"})
    tracemalloc.start()
    said = run("denoise", "in.tif", "-o", "out.tif")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert said.splitlines()[-1].startswith("in: ")  # the verdict
    np.testing.assert_allclose(tifffile.memmap("out.tif")[::99], 100)
    assert peak < Path("in.tif").stat().st_size / 2
