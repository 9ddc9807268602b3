import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import napari_gcbd as gcbd
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import apply_files
from napari_gcbd.model.plan import Plan
from napari_gcbd.model.tile import TileWorker

SHAPE = (8, 40, 40)
KILLED_AT_TILE_3 = """
import os, signal, sys
from pathlib import Path
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.batch.run import apply_files
from napari_gcbd.stacks import windows

windows._LONGEST_SLAB = 1

def progress(update):
    if update.stage == "apply" and update.done == 3:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

apply_files(Path(sys.argv[1]), [Path("in.tif")], "out.zarr", BatchOptions(progress=progress))
"""


@pytest.fixture(autouse=True)
def _slabs_of_one_plane(monkeypatch):
    monkeypatch.setattr("napari_gcbd.stacks.windows._LONGEST_SLAB", 1)


@pytest.fixture
def tiff(noisy):
    """Z-stacks, which here have a tile for each plane."""

    def write(name, shape, *rest):
        tifffile.imwrite(name, noisy(shape, *rest), metadata={"axes": "ZYX"[-len(shape) :]})
        return name

    return write


@pytest.fixture
def tiles(monkeypatch):
    """Logs the planes that are computed, and calls `tiles.fault` in place of the fourth."""

    class Log(list):
        fault = None

    log, results = Log(), Plan.results

    def logging(job, regions):
        regions = list(regions)
        with closing(results(job, regions)) as computed:
            for region, values in zip(regions, computed, strict=True):
                if log.fault and len(log) == 3:
                    fault, log.fault = log.fault, None
                    log.clear()
                    fault()
                log.append(region[0].start)
                yield values

    monkeypatch.setattr(Plan, "results", logging)
    return log


def test_a_killed_zarr_is_not_taken_for_finished_and_resumes(run, tiff, noisy, model_file, tiles):
    tiff("in.tif", SHAPE)
    assert subprocess.run([sys.executable, "-c", KILLED_AT_TILE_3, model_file]).returncode
    assert not Path("out.zarr").exists()
    with pytest.raises(gcbd.GCBDError, match="unfinished"):
        gcbd.read("out.zarr.partial")
    with pytest.raises(zarr.errors.GroupNotFoundError):
        zarr.open_group("out.zarr.partial", mode="r")
    assert "3 of 8 tiles are done" in run("apply", model_file, "in.tif", "-o", "out.zarr")
    assert tiles == [3, 4, 5, 6, 7]
    expected = gcbd.load(model_file).apply(noisy(SHAPE), "ZYX")
    assert_allclose(gcbd.read("out.zarr")[0].data, expected, 1e-5)
    assert sorted(os.listdir()) == ["in.tif", "out.zarr"]  # noqa: PTH208


@pytest.mark.parametrize(
    "change", ["nothing", "input", "model", "type", "axes", "alone", "strength", "code"]
)
def test_only_the_same_work_is_resumed(run, tiff, model_file, tiles, change, monkeypatch):
    monkeypatch.setattr("napari_gcbd.arrays.tiles.PILE", 0)  # so that each plane is a tile
    tiles.fault = lambda: signal.raise_signal(signal.SIGTERM)
    run("apply", model_file, tiff("in.tif", SHAPE), "-o", "out.zarr", status=143)
    if change == "input":
        tiff("in.tif", SHAPE, "uint16", 5)
    if change == "code":
        monkeypatch.setattr("napari_gcbd.batch.denoised.__version__", "0.2.0+00000000")
    if change == "model":
        run("fit", tiff("other.tif", (64, 64), "uint16", 5), "-o", model_file := "other.gcbd")
    switches = {
        "type": ["--keep-dtype"],
        "axes": ["--axes", "TYX"],
        "alone": ["--neighbours", "off"],
        "strength": ["--strength", "0.5"],
    }
    run("apply", model_file, "in.tif", "-o", "out.zarr", *switches.get(change, []))
    last = 1 if change == "axes" else 8  # a short movie is one tile
    assert tiles == list(range(3 if change == "nothing" else 0, last))


def test_piles_of_small_planes_resume_too(run, tiff, noisy, model_file, tiles, monkeypatch):
    monkeypatch.setattr("napari_gcbd.arrays.tiles.PILE", 8 * 40 * 40)
    shape, tiles.fault = (36, 40, 40), lambda: signal.raise_signal(signal.SIGTERM)
    command = "apply", model_file, tiff("in.tif", shape), "-o", "out.zarr", "--neighbours", "off"
    run(*command, status=143)
    run(*command)
    assert tiles == [24, 32]
    expected = gcbd.load(model_file).apply(noisy(shape), "ZYX", neighbours="off")
    assert_allclose(gcbd.read("out.zarr")[0].data, expected, 1e-5)


@pytest.fixture
def interruptible():
    """A shell's background job inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("name", ["out.tif", "out.fits.gz", "out.zarr"])
def test_ctrl_c_leaves_nothing_and_the_next_run_works(run, tiff, model_file, tiles, name):
    tiles.fault = lambda: signal.raise_signal(signal.SIGINT)
    assert "Cancelled" in run("apply", model_file, tiff("in.tif", SHAPE), "-o", name, status=130)
    assert list(Path().iterdir()) == [Path("in.tif")]
    run("apply", model_file, "in.tif", "-o", name)
    assert gcbd.read(name)[0].shape == SHAPE


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif", ".fits", ".zarr"])
def test_memory_follows_the_tile_and_not_the_stack(run, model_file, monkeypatch, suffix):
    monkeypatch.setattr("napari_gcbd.files.formats.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(TileWorker, "__call__", lambda _, p: p.planes[0].values[:, *p.crop] + 1)
    planes = np.arange(32, dtype=np.float32)[:, None, None]
    stack = np.broadcast_to(planes, (32, 1100, 300))
    gcbd.write(f"in{suffix}", gcbd.Image(stack, "ZYX"))
    tracemalloc.start()
    run("apply", model_file, f"in{suffix}", "-o", f"out{suffix}", "--neighbours", "off")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < stack.nbytes / 2
    assert_array_equal(gcbd.read(f"out{suffix}")[0].data, stack + 1)


def test_a_cluster_that_loses_a_worker_gives_the_single_process_result(tiff, noisy, model_file):
    shape, killed = (16, 40, 40), []
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:

        def kill_a_worker_with_work(update):
            if update.stage == "apply" and update.done == 4:
                holder = max(held := client.has_what(), key=lambda worker: len(held[worker]))
                killed.append(client.run(os.getpid)[holder])
                os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

        options = BatchOptions(
            scheduler=cluster.scheduler_address, progress=kill_a_worker_with_work
        )
        failed = apply_files(model_file, [Path(tiff("in.tif", shape))], "out.tif", options)
    assert killed and not failed
    assert_allclose(
        tifffile.imread("out.tif"), gcbd.load(model_file).apply(noisy(shape), "ZYX"), 1e-5
    )


@pytest.mark.parametrize(
    ("file", "left", "kept"),
    [
        ("store/0/c/1/0/0", None, 1),
        ("store/0/c/1/0/0", b"", 1),
        ("store/0/c/2/0/0", bytes(999), 2),
        ("store/0/zarr.json", b"", 0),
        ("store/zarr.json", b"", 3),
        ("store/0/c/2/0/0.3fa2.partial", b"half", 3),
        ("tiles-0", bytes(99), 0),
        ("gcbd-ticket", b"\xff", 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_after_a_power_cut_only_sound_tiles_are_kept(
    run, tiff, model_file, tiles, file, left, kept
):
    run("apply", model_file, tiff("in.tif", SHAPE), "-o", "whole.zarr")
    tiles.clear()
    tiles.fault = lambda: signal.raise_signal(signal.SIGTERM)
    run("apply", model_file, "in.tif", "-o", "out.zarr", status=143)
    if left is None:
        Path("out.zarr.partial", file).unlink()
    else:
        Path("out.zarr.partial", file).write_bytes(left)
    run("apply", model_file, "in.tif", "-o", "out.zarr")
    assert tiles == list(range(kept, 8))
    assert_allclose(gcbd.read("out.zarr")[0].data, gcbd.read("whole.zarr")[0].data, 1e-5)
    assert not list(Path().rglob("*.partial"))


def test_another_data_set_of_the_same_file_is_not_resumed(run, noisy, model_file, tiles):
    gcbd.write("in.h5", [gcbd.Image(noisy(SHAPE), "ZYX")] * 2)
    command = "apply", model_file, "in.h5", "-o", "out.zarr", "--dataset"
    tiles.fault = lambda: signal.raise_signal(signal.SIGTERM)
    run(*command, "data0", status=143)
    run(*command, "data1")
    assert tiles == list(range(8))
