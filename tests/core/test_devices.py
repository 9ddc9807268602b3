"""Choosing a device and surviving its failure, with stand-ins for the GPUs."""

import pickle
import re
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import torch
from synthetic import BASE, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.learning import device_check, devices, fallback
from napari_gcbd.learning.devices import CPU, choose_device
from napari_gcbd.learning.fallback import TileDevice, run_stage
from napari_gcbd.model.workers import overlapped
from napari_gcbd.paper import dncnn
from napari_gcbd.progress import Monitor

IMAGE = noisy(blobs((64, 64)))
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging..."


@pytest.fixture
def machine(monkeypatch):
    """Pretends to have GPUs. Gives a set, for the names of those that fail the proof."""
    broken = set()

    def agrees(device):
        if str(device) in broken:
            raise RuntimeError(NO_KERNEL)
        return True

    def having(cards=0, macos=0):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: macos > 0)
        monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda v, _: macos >= v)
        return broken

    monkeypatch.setattr(devices, "agrees_with_the_cpu", agrees)
    monkeypatch.setattr(devices, "_faults", {})
    monkeypatch.setattr(devices, "_once_worked", set())
    monkeypatch.setattr(devices, "_free_streams", defaultdict(list))
    monkeypatch.setattr(fallback, "_said", set())
    return having


def notes_of(function, *args, **options):
    updates = []
    result = function(*args, progress=updates.append, **options)
    return result, [update.note for update in updates if "GPU" in update.note]


def test_the_proof_passes_the_cpu_and_notices_wrong_numbers(monkeypatch):
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert device_check.agrees_with_the_cpu(CPU)
    assert torch.equal(state, torch.get_rng_state())
    convolve = device_check.F.conv2d
    for fault in (1.1, np.nan):
        factors = iter((fault, 1))
        monkeypatch.setattr(
            device_check.F, "conv2d", lambda *a, f=factors, **k: convolve(*a, **k) * next(f)
        )
        assert not device_check.agrees_with_the_cpu(CPU)


@pytest.mark.parametrize(
    ("cards", "macos", "broken", "expected"),
    [
        (1, 14, [], "cuda"),
        (0, 14, [], "mps"),
        (0, 0, [], "cpu"),
        (0, 13, [], "cpu"),
        (2, 0, ["cuda:0"], "cuda:1"),
        (1, 14, ["cuda:0"], "mps"),
        (1, 14, ["cuda:0", "mps"], "cpu"),
    ],
)
def test_auto_takes_the_first_device_that_works(machine, cards, macos, broken, expected):
    machine(cards, macos).update(broken)
    assert str(choose_device("auto")) == expected


def test_an_old_card_gets_one_note_or_an_error_before_work(machine):
    machine(cards=1).add("cuda:0")
    result, notes = notes_of(gcbd.denoise, IMAGE, preset=BASE)
    assert len(notes) == 1 and "no kernel image" in notes[0] and "debugging" not in notes[0]
    np.testing.assert_array_equal(result, gcbd.denoise(IMAGE, preset=BASE, device="cpu"))
    with pytest.raises(gcbd.GCBDError, match="no kernel image"):
        gcbd.denoise(IMAGE, device="cuda", progress=pytest.fail)


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="MPS must fail when it is used")
def test_a_gpu_that_passes_and_then_fails_at_every_stage_costs_nothing(machine):
    preset = gcbd.Recipe(gan_steps=1, tuning_steps=1, safeguard=False)
    machine(macos=14)
    model, notes = notes_of(gcbd.fit, IMAGE, preset=preset, device="mps")
    assert [note.endswith("starts again.") for note in notes] == [True, True]
    expected = model.apply(IMAGE, device="cpu", check="off")
    result, notes = notes_of(model.apply, IMAGE, device="mps", check="off")
    assert len(notes) == 1 and "CPU takes over" in notes[0]
    np.testing.assert_array_equal(result, expected)
    found, notes = notes_of(gcbd.report, model, IMAGE, device="mps")
    assert len(notes) == 1 and found.channels
    with pytest.warns(UserWarning, match="CPU takes over"):
        lazy = model.apply(da.from_array(IMAGE), device="mps", check="off").compute()
    np.testing.assert_array_equal(lazy, expected)


def test_a_named_gpu_that_dies_is_left_and_one_that_recovers_is_used_again(machine):
    broken, used = machine(cards=1), []

    def work(device):
        used.append(device.type)
        if len(used) == 3:
            broken.add("cuda:0")
        if device != CPU:
            raise torch.OutOfMemoryError("CUDA out of memory")

    for _ in range(3):
        run_stage(work, "cuda", Monitor("noise"))
    assert used == ["cuda", "cpu", "cuda", "cpu", "cpu"]


@pytest.mark.parametrize("fault", ["error", "memory", "nan"])
def test_a_gpu_that_fails_between_tiles(machine, white_model, monkeypatch, fault):
    expected, noise_in, on_gpu = white_model.apply(IMAGE, tile=32), ChannelDenoiser.noise_in, []

    class OnGpu(ChannelDenoiser):
        device = torch.device("mps")

        def noise_in(self, values, *rest):
            on_gpu.append(values)
            if len(on_gpu) == 1:
                return noise_in(white_model.denoisers[channel], values, *rest)
            if fault == "nan":
                return values * np.nan
            raise RuntimeError("MPS backend out of memory" if fault == "memory" else "lost")

    (channel,) = white_model.denoisers
    machine(macos=14)
    monkeypatch.setattr(
        ChannelDenoiser, "on", lambda d, to: d if to == CPU else OnGpu(d.profile, d.network)
    )
    result, notes = notes_of(white_model.apply, IMAGE, tile=32)
    assert len(on_gpu) == 2 and len(notes) == 1
    np.testing.assert_allclose(result, expected, atol=1e-4)


def test_mps_serves_one_thread_at_a_time(machine):
    machine(macos=14)
    inside, most = [], []

    def work(device):
        if device != CPU:
            inside.append(device)
            time.sleep(0.01)
            most.append(len(inside))
            inside.pop()

    tiles = pickle.loads(pickle.dumps(TileDevice("auto")))
    jobs = [lambda: tiles.run(work), lambda: run_stage(work, "auto", Monitor("noise"))] * 4
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda job: job(), jobs))
    assert len(most) >= 4 and set(most) == {1}


def test_nothing_waits_for_ever_on_a_stage_that_holds_mps(machine):
    machine(macos=14)

    def stage(_):
        with ThreadPoolExecutor(1) as other:
            assert other.submit(TileDevice("mps").run, str).result(30) == "cpu"
            with pytest.raises(gcbd.Cancelled):
                other.submit(run_stage, str, "mps", Monitor("noise", stop=lambda: True)).result(30)

    run_stage(stage, "mps", Monitor("noise"))


def test_batch_norm_is_not_channels_last_on_mps():
    assert dncnn._layout(torch.device("mps")) == torch.contiguous_format


@pytest.mark.parametrize(("device", "cards"), [("cuda", [0] * 4 + [2] * 4), ("cuda:2", [2] * 4)])
def test_the_cards_that_work_share_tiles_on_the_same_streams(machine, monkeypatch, device, cards):
    machine(cards=3).add("cuda:1")
    taken, streams, all_busy = [], set(), threading.Barrier(len(cards), timeout=30)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    monkeypatch.setattr(torch.cuda, "Stream", lambda _: object())
    monkeypatch.setattr(torch.cuda, "set_stream", streams.add)
    for _ in range(3):
        list(overlapped(lambda _: all_busy.wait(), range(len(cards)), torch.device(device)))
    assert (sorted(taken), len(streams)) == (sorted(cards * 3), len(cards))


def test_overlapping_applies_leave_torchs_threads_alone():
    def in_a_new_thread(function):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()

    def threads_of_tiles():
        return overlapped(lambda _: torch.get_num_threads(), range(6), CPU)

    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        first = threads_of_tiles()
        assert next(first) == 2
        assert in_a_new_thread(torch.get_num_threads) == 4
        assert in_a_new_thread(lambda: set(threads_of_tiles())) == set(first) == {2}
        assert in_a_new_thread(torch.get_num_threads) == 4
    finally:
        torch.set_num_threads(before)


def test_no_private_name_of_torch_is_used():
    for file in Path(gcbd.__file__).parent.rglob("*.py"):
        assert not re.findall(r"\btorch(?:\.\w+)*\._[a-zA-Z]\w*", file.read_text("utf-8")), file
