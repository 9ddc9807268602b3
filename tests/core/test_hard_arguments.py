"""Arguments that are unusual, or that would lose the user's work."""

import hashlib
import json
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
import torch
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import ndimage
from synthetic import blobs, gain_db, noisy

import napari_gcbd as gcbd
from napari_gcbd.learning import devices, fallback
from napari_gcbd.model import model_file
from napari_gcbd.progress import Monitor

IMAGE = noisy(blobs((40, 48)))


def handles(kind, folder):
    """The input, the same pixels again to write to, and another array beside them."""
    if kind == "zarr":
        group = zarr.open_group(folder / "a.zarr", mode="w")
        group["0"], group["01"] = IMAGE, 0 * IMAGE
        return zarr.open_array(folder / "a.zarr" / "0", mode="r"), group["0"], group["01"]
    if kind == "hdf5":
        file = h5py.File(folder / "a.h5", "w")
        file["image"], file["other"] = IMAGE, 0 * IMAGE
        file["alias"] = file["image"]
        return file["image"], h5py.File(folder / "a.h5", "r+")["alias"], file["other"]
    np.save(folder / "a.npy", [IMAGE, 0 * IMAGE])
    (folder / "link.npy").symlink_to("a.npy")
    return np.load(folder / "a.npy", mmap_mode="r")[0], *np.load(folder / "link.npy", "r+")


@pytest.mark.parametrize("kind", ["memmap", "zarr", "hdf5"])
def test_out_may_not_be_the_input_under_another_handle(white_model, tmp_path, kind):
    image, same, other = handles(kind, tmp_path)
    wrapped = xr.DataArray(image) if kind == "memmap" else da.from_array(image, 16)[::-1]
    for given in (image, wrapped):
        with pytest.raises(gcbd.GCBDError, match="the input itself"):
            white_model.apply(given, out=same)
    with pytest.raises(gcbd.GCBDError, match="the variance itself"):
        white_model.apply(IMAGE, variance=image, out=same)
    white_model.apply(image, out=other)
    assert_array_equal(image[...], IMAGE)
    assert_array_equal(other[...], white_model.apply(IMAGE))


def test_out_may_not_be_the_file_that_is_being_read(white_model, tmp_path):
    np.save(path := tmp_path / "a.npy", IMAGE)
    with pytest.raises(gcbd.GCBDError, match="the input itself"):
        white_model.apply(gcbd.read(path, lazy=True)[0], out=np.load(path, "r+"))
    assert_array_equal(np.load(path), IMAGE)


def test_numpys_numbers_serve_as_options(white_model):
    result = white_model.apply(IMAGE, tile=np.int64(24), strength=np.float32(0.5))
    assert_array_equal(result, white_model.apply(IMAGE, tile=24, strength=0.5))


@pytest.mark.parametrize("dtype", ["i8", "u8", ">i8"])
def test_64_bit_integers_that_are_copied_keep_every_digit(white_model, dtype):
    image = (IMAGE.astype("i8") + 2**60).astype(dtype)
    assert_array_equal(white_model.apply(image, strength=0, keep_dtype=True, check="off"), image)
    image = IMAGE.astype(dtype)
    image[5, 5] = largest = np.iinfo(image.dtype).max
    assert white_model.apply(image, keep_dtype=True)[5, 5] == largest


@pytest.mark.parametrize("offset", [1e8, -1e12])
def test_an_image_too_small_to_compare_is_followed_to_any_offset(white_model, offset):
    assert white_model.match(IMAGE + offset).outcome == "small"
    assert_allclose(white_model.apply(IMAGE + offset) - offset, white_model.apply(IMAGE), atol=1)


@pytest.mark.parametrize("hook", ["progress", "stop"])
@pytest.mark.parametrize("runner", ["stage", "tile"])
def test_an_error_in_a_callback_is_no_failure_of_the_gpu(monkeypatch, hook, runner):
    monkeypatch.setattr(fallback, "choose_device", lambda _: torch.device("cuda", 0))
    monkeypatch.setattr(devices, "distrust", pytest.fail)
    monitor, tried = Monitor("noise", **{hook: lambda *_: len(5)}), []

    def work(device):
        tried.append(device.type)
        monitor.advance()

    with pytest.raises(TypeError, match="has no len"):
        if runner == "stage":
            fallback.run_stage(work, "cpu", Monitor("noise"))
        else:
            fallback.TileDevice("cpu").run(work)
    assert tried == ["cuda"]


# What formats 1 to 3 made of Poisson cells of 100 on a ground of 20: no cell had a smooth block.
OLD_UNITS = {"offset": np.array([21.0]), "scale": np.array([5.0])}
OLD_LEVELS = np.r_[
    -4.4, -0.29, -0.24, -0.21, -0.18, -0.15, -0.1, 1.2, 2.4, 3.5, 5.5, 7.7, 11, 13, 41
]
OLD_VARIANCES = np.r_[0.777, 0.777, 0.791, 0.798, 0.801, 0.802, 0.805, 0.838, [0.842] * 7]


@pytest.mark.parametrize("name", ["format1_default", "format2_default"])
def test_an_old_model_fits_the_stack_that_it_was_fitted_on(tmp_path, name):
    saved = Path(__file__).with_name("saved") / f"{name}.gcbd"
    with safe_open(saved, "np") as file:
        description, arrays = json.loads(file.metadata()["gcbd"]), load_file(saved)
    arrays |= {f"0.{key}": value for key, value in OLD_UNITS.items()}
    arrays["0.curve.0"] = np.stack([OLD_LEVELS, OLD_VARIANCES])
    named = b"".join(key[2:].encode() + a.tobytes() for key, a in sorted(arrays.items()))
    description["fingerprint"] = hashlib.sha256(named).hexdigest()[:12]  # as format 1 made it
    description["checksum"] = model_file._checksum(description["denoisers"], arrays)
    save_file(arrays, tmp_path / "old.gcbd", {"gcbd": json.dumps(description)})

    cells = np.hypot(*(np.indices((128, 128)) % 43 - 21)) < 9
    clean = 20 + 80 * ndimage.gaussian_filter(1.0 * cells, 1)
    stack = np.random.default_rng(0).poisson(clean, (3, 128, 128))
    assert gain_db(gcbd.load(tmp_path / "old.gcbd").apply(stack, "TYX"), stack, clean) > 10


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_a_scale_that_float64_cannot_square_is_refused(white_model, scale):
    for denoise in (gcbd.denoise, white_model.apply):
        with pytest.raises(gcbd.GCBDError, match="rescale the image"):
            denoise(scale * noisy(blobs()))
