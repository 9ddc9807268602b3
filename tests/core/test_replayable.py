"""Without a GPU: every training step keeps the rules of a CUDA graph.

The steps run on torch's meta device, whose tensors have no values. Reading one back, or a shape
that depends on one, fails there.
"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest
import torch
from synthetic import BASE, TINY_PAPER, noisy
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import napari_gcbd as gcbd
from napari_gcbd.arrays.channels import Channel
from napari_gcbd.blocks.profile.fixed_pattern import FixedPattern
from napari_gcbd.denoiser.channel import ChannelDenoiser, NetworkOptions
from napari_gcbd.denoiser.crops import Crops
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.tuning import trainer_of
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.network.base import base_network
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.gan import GANTrainer
from napari_gcbd.noise.generator import Refiner
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture
from napari_gcbd.paper import dncnn
from napari_gcbd.paper import gan as dcgan
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.noise import noise_in
from napari_gcbd.stacks.stretch import Stretch

META = torch.device("meta")
RUN = Run(META, Monitor("denoiser"))


class Launches(TorchDispatchMode):
    """Lists the work that a graph would record."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        # These have no meta kernel, and change only their arguments.
        result = None if "_fused_" in str(function) else function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs, result))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), f"{function} touches the host"
        assert all(tensor.dtype != torch.float64 for tensor in tensors), "MPS has no float64"
        if torch.Tag.nondeterministic_seeded in function.tags:
            assert kwargs.get("generator"), f"{function} draws from the global generator"
        numbers = [leaf for leaf in leaves if isinstance(leaf, int | float)]
        self.seen.append((function, [tensor.shape for tensor in tensors], numbers))
        return result


class NoUploads(TorchFunctionMode):
    """These copy from the host before the dispatcher sees them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function not in (torch.tensor, torch.as_tensor), "it touches the host"
        return function(*args, **(kwargs or {}))


def launches(work):
    """Those of a step, which must be the same each time after the first."""
    rate = torch.zeros((), device=META)
    work(rate)
    records = Launches(), Launches()
    for record in records:
        with NoUploads(), record:
            assert work(rate).shape == ()
    assert records[0].seen == records[1].seen
    return {function.overloadpacket.__name__ for function, *_ in records[0].seen}


@pytest.fixture
def random(monkeypatch):
    """The meta device has neither a generator nor fused optimisers of its own."""

    def with_a_stand_in(self, seed, device):
        self.device, self.generator = device, torch.Generator()

    monkeypatch.setattr(RandomSource, "__init__", with_a_stand_in)
    for kind in ("adam", "sgd"):
        kernel = f"_fused_{kind}_"
        monkeypatch.setattr(torch, kernel, _stubbed(getattr(torch, kernel)))
        module = sys.modules[f"torch.optim.{kind}"]
        monkeypatch.setattr(module, "_device_dtype_check_for_fused", lambda *_, **__: None)
    return RandomSource(0, META)


def _stubbed(function):
    def call(*args, **kwargs):
        with nullcontext() if torch._C._len_torch_dispatch_stack() else Launches():
            return function(*args, **kwargs)

    return call


@pytest.fixture(scope="module", params=[1, 3], ids=["grey", "colour"])
def blocks(request):
    image = noisy(np.zeros((64, 64, request.param)).squeeze())
    return next(iter(gcbd.extract_blocks(image, preset=BASE).sets.values()))


@pytest.mark.parametrize(
    "broken",
    [
        lambda rate: rate + rate.item(),
        lambda rate: rate[None][rate[None] > 0].sum(),
        lambda rate: rate + torch.ones(()).to(META),
        lambda rate: rate + torch.tensor(1.0, device=META),
        lambda rate: rate + torch.rand((), device=META),
        lambda rate: rate + np.random.default_rng().random(),
    ],
    ids=["read", "shape", "copy", "upload", "global generator", "host's chance"],
)
def test_a_broken_rule_is_found(broken):
    with pytest.raises((AssertionError, RuntimeError)):
        launches(broken)


def test_the_small_gan(blocks, random):
    trainer = GANTrainer(blocks, 20, random, 0)
    for step in (trainer.step_against_start, trainer.step):
        assert {"sort", "_fused_adam_"} <= launches(step)


def test_fine_tuning(blocks, random):
    samples = blocks.noise.shape[1]
    gan = replace(GANTrainer(blocks, 0, random, 0).start, refiner=Refiner(samples))
    images = [np.zeros((samples, 40, 90))]
    crops, pairs = (
        Crops(blocks.profile, images, images, images, META),
        Pairs(blocks.profile, gan, 0, META, (BareBlocks.of(blocks), 0.1)),
    )
    trainer = trainer_of(base_network(samples).to(META), crops, pairs, RUN, times=4)
    assert {"convolution_backward", "baddbmm", "_fused_adam_"} <= launches(trainer.step)


@pytest.mark.parametrize("borrowing", [False, True])
def test_applying_stays_on_the_device_until_its_one_download(blocks, borrowing, monkeypatch):
    downloads = []

    def download(tensor):
        downloads.append(tensor.device)
        return np.zeros(tensor.shape)

    for module in ("denoiser.channel", "stacks.slab"):
        monkeypatch.setattr(f"napari_gcbd.{module}.download", download)
    values = noisy(np.zeros((blocks.noise.shape[1], 37, 50)))
    denoiser = ChannelDenoiser(blocks.profile, base_network(len(values)), NetworkOptions(2))
    planes, pattern = [values - 1, values, values + 1], FixedPattern() if borrowing else None
    planes[0][0, 5, 5] = np.nan
    placed = denoiser.on(META)
    stretch = Stretch(Channel(0, (0,)), planes, [None] * 3, placed, range(1, 2), pattern)
    assert noise_in(stretch).shape == (1, *values.shape)
    assert downloads == [META]


def test_the_simple_samplers(blocks, random):
    mixture = GaussianMixture.fit(blocks.examples[0], np.random.default_rng(0))
    clean = torch.zeros(5, blocks.noise.shape[1], 21, 96, device=META)
    for sampler in (mixture, BareBlocks.of(blocks)):
        pairs = Pairs(blocks.profile, sampler, 0, META)
        assert "randn" in launches(lambda _, pairs=pairs: pairs.noise_for(clean).sum())


def test_the_papers_networks(random):
    training = dcgan.Training(np.ones((4, 1, 32, 32)), TINY_PAPER, 0, random, RUN.monitor)
    assert "_fused_adam_" in launches(training.step)
    draw, patches = training.gan.on(META), torch.zeros(2, 1, 32, 32, device=META)
    network = dncnn._network(1, TINY_PAPER, 0, META)
    trainer = dncnn._trainer(network, lambda: (patches, draw(patches, random)), random, RUN)
    assert "_fused_sgd_" in launches(trainer.step)


@pytest.fixture
def graph(monkeypatch):
    """Stand-ins with the signatures of torch's streams and graphs."""
    for name in ("device", "stream", "graph", "current_stream"):
        stand_in = create_autospec(getattr(torch.cuda, name), return_value=MagicMock())
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", MagicMock())
    return torch.cuda.CUDAGraph.return_value


def as_on_cuda(work, random):
    step = Step(work, random)
    step._stream = MagicMock()
    return step


@pytest.mark.parametrize(("version", "registered"), [("2.13.0+cu130", 1), ("2.14.0", 0)])
def test_a_step_is_warmed_up_captured_once_and_replayed(graph, monkeypatch, version, registered):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    random, work = RandomSource(0), MagicMock(side_effect=lambda rate: rate)
    step = as_on_cuda(work, random)
    assert [step(rate).item() for rate in range(7)] == list(range(7))
    assert (work.call_count, graph.replay.call_count) == (3 + 1, 7 - 3)
    assert graph.register_generator_state.call_args_list == [((random.generator,),)] * registered


def test_training_goes_on_if_the_capture_fails(graph):
    random, plain = RandomSource(0), RandomSource(0)
    step = as_on_cuda(lambda _: random.normal(), random)
    torch.cuda.graph.return_value.__exit__.side_effect = RuntimeError("not permitted")
    with pytest.warns(UserWarning, match="without a CUDA graph: not permitted"):
        assert [step(0) for _ in range(6)] == [plain.normal() for _ in range(6)]
    graph.replay.assert_not_called()
