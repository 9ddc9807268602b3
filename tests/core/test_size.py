"""Memory follows the tile, not the image."""

import math
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import torch
from synthetic import BRIEF, blobs, noisy

import napari_gcbd as gcbd
from napari_gcbd.arrays.tiles import HALO, TILE
from napari_gcbd.denoiser.channel import ChannelDenoiser
from napari_gcbd.learning.network.unet import UNet


class Logged:
    """A lazy array of noise that records what is read from it and written to it."""

    dtype = np.dtype("f4")

    def __init__(self, *shape):
        self.shape, self.reads, self.written = shape, [], 0

    def __getitem__(self, index):
        self.reads.append(index)
        shape = [part.stop - part.start for part in index]
        return 100 + 10 * np.random.default_rng(len(self.reads)).standard_normal(shape, "f4")

    def __setitem__(self, index, values):
        self.written += values.size

    def sizes(self):
        return [math.prod(part.stop - part.start for part in index) for index in self.reads]


def test_fitting_reads_a_bounded_sample_from_all_over():
    stack = Logged(16, 2048, 2048)
    gcbd.extract_blocks(stack, "TYX")
    # The sample, planes to take differences with, and windows to look for a mosaic and spikes in.
    assert sum(stack.sizes()) <= 2**21 + 2**20 + 3 * 2**16 + 2**18
    assert len({index[0].start for index in stack.reads}) >= 14
    assert len({(index[1].start // 1024, index[2].start // 1024) for index in stack.reads}) == 4


def test_noise_is_found_in_a_stack_that_is_mostly_blank():
    stack = np.zeros((300, 128, 128), "f4")
    stack[7] = noisy(blobs((128, 128)))
    assert {place.plane for place in gcbd.extract_blocks(stack).places} == {(7,)}


@pytest.mark.parametrize(
    ("shape", "neighbours", "most_bytes", "most_read"),
    [
        ((16, 2048, 2048), "off", 100e6, 1.5),
        ((12_000, 8_000), "off", 100e6, 1.5),
        ((24, 2048, 2048), "Z", 450e6, 1.9),  # a slab is all 24 planes of a smaller tile
    ],
)
def test_applying_streams(white_model, monkeypatch, shape, neighbours, most_bytes, most_read):
    # The network is left out: it sees one tile whatever the image, and would take minutes.
    monkeypatch.setattr(ChannelDenoiser, "noise_in", lambda self, values, *_: values)
    monkeypatch.setattr(
        "napari_gcbd.stacks.noise.noise_in_slab",
        lambda stretch, _: np.stack([stretch.planes[plane] for plane in stretch.wanted]),
    )
    image, out, updates = Logged(*shape), Logged(*shape), []
    tracemalloc.start()
    white_model.apply(
        image, "ZYX"[-len(shape) :], out=out, neighbours=neighbours, progress=updates.append
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert out.written == math.prod(shape)
    assert max(image.sizes()) <= (TILE + 2 * HALO) ** 2
    assert peak < most_bytes
    assert sum(image.sizes()) < most_read * math.prod(shape) + 2 * 2**18  # for spikes
    counts = [update for update in updates if not update.note]
    assert [update.done for update in counts] == list(range(1, counts[0].total + 1))


@pytest.mark.parametrize(
    ("neighbours", "sampled", "needed"), [("off", 0, [5]), ("auto", 16 + 10, [*range(16)])]
)
def test_a_dask_array_stays_lazy(white_model, neighbours, sampled, needed):
    stack = Logged(16, 64, 64)
    lazy = da.from_array(stack, chunks=(1, 64, 64), meta=np.empty((0, 0, 0), "f4"), name=False)
    result = white_model.apply(lazy, "ZYX", neighbours=neighbours)
    # Three planes tell whether it is a mosaic, and all 16 make the sample for spikes, being so
    # small. Five check the noise, and three seek a lattice. Planes that may borrow are also
    # compared, and searched for rolling bands.
    planes = [index[0].start for index in stack.reads]
    assert [planes[3], *planes[20:24]] == [0, 4, 8, 11, 15]
    assert len(stack.reads) == 27 + sampled
    stack.reads.clear()
    assert result[5].compute().shape == (64, 64)
    assert sorted(index[0].start for index in stack.reads) == needed


def test_a_plane_of_a_deep_lazy_stack_reads_only_its_slab_and_the_reach_beyond(white_model):
    stack = Logged(90, 32, 32)
    lazy = da.from_array(stack, chunks=(1, 32, 32), meta=np.empty((0, 0, 0), "f4"), name=False)
    result = white_model.apply(lazy, "ZYX", neighbours="Z", check="off")
    stack.reads.clear()
    result[5].compute()
    assert sorted(index[0].start for index in stack.reads) == [*range(45 + 10)]


@pytest.fixture
def little_memory(monkeypatch):
    """Makes the network fail, as a GPU would, on more than a given number of pixels."""
    stem = UNet._stem

    def limit(pixels):
        def limited(self, image, *rest):
            if image[:, 0].numel() > pixels:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return stem(self, image, *rest)

        monkeypatch.setattr(UNet, "_stem", limited)

    return limit


def test_out_of_memory_takes_smaller_tiles(white_model, little_memory, in_float32):
    image = noisy(blobs((400, 400)))
    expected = white_model.apply(image)
    little_memory(360**2)
    np.testing.assert_allclose(white_model.apply(image), expected, atol=1e-3)
    little_memory(100)
    with pytest.raises(gcbd.GCBDError, match="too little free memory"):
        white_model.apply(image)


def test_out_of_memory_takes_smaller_batches(little_memory):
    image = noisy(blobs((64, 64)))
    expected = gcbd.denoise(image, preset=BRIEF)
    little_memory(6 * 64**2)  # half of a batch
    np.testing.assert_allclose(gcbd.denoise(image, preset=BRIEF), expected, atol=0.3)
