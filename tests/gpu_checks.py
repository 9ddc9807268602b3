"""What must hold on a GPU. It needs no pytest, so that `benchmarks/gpu.py` can run it anywhere."""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from synthetic import TINY_PAPER, blobs, gain_db, noisy, rms

import napari_gcbd as gcbd
from napari_gcbd.learning.graphs import Step
from napari_gcbd.learning.optimisers import Fused
from napari_gcbd.learning.randomness import RandomSource
from napari_gcbd.noise.generator import Refiner

# Long enough for every kind of step to be captured and replayed.
SHORT = gcbd.Recipe(gan_steps=26, tuning_steps=8, safeguard=False)
SHORT_PAPER = replace(TINY_PAPER, gan_steps=6, epochs=3)


def quiet(update):
    """A `progress` callback that prints no notes."""


def _trained_and_compared(device, preset, image):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gcbd")
        # Plain noise would end the GAN's training before its generator took a step.
        with patch("napari_gcbd.noise.gan.GANTrainer.start_is_faulty", return_value=True):
            gcbd.fit(image, preset=preset, device=device, progress=quiet).save(path)
        model = gcbd.load(path)
    result, expected = (model.apply(image, device=d, progress=quiet) for d in (device, "cpu"))
    np.testing.assert_allclose(result, expected, atol=0.1)
    return result


def the_recipe_trains_and_agrees_with_the_cpu(device):
    image = noisy(clean := blobs((128, 128)))
    assert gain_db(_trained_and_compared(device, SHORT, image), image, clean) > 9


def the_paper_trains_and_agrees_with_the_cpu(device):
    image = noisy(blobs((128, 128), peak=2))
    assert np.isfinite(_trained_and_compared(device, SHORT_PAPER, image)).all()


def every_sampler_draws_as_on_the_cpu(device):
    skewed = np.random.default_rng(0).gamma(4, 5, (128, 128, 3))
    blocks = gcbd.extract_blocks(skewed, "YXS", preset=gcbd.Recipe(gan_steps=0), progress=quiet)
    models = [gcbd.train_noise_model(blocks, k, device="cpu") for k in ("gan", "gmm", "blocks")]
    samplers = [sampler for model in models for sampler in model.samplers.values()]
    for sampler in [*samplers, replace(samplers[0], refiner=Refiner(3))]:
        drawn, expected = (
            sampler.on(d)(torch.ones(64, 3, 37, 50, device=d), RandomSource(1, d)).cpu().numpy()
            for d in map(torch.device, (device, "cpu"))
        )
        shares = 0.01, 0.3, 0.7, 0.99
        np.testing.assert_allclose(*(np.quantile(x, shares) for x in (drawn, expected)), atol=0.1)


def a_replayed_step_takes_new_numbers_and_rates(device):
    random = RandomSource(0, torch.device(device))
    weight = torch.zeros(100, device=device, requires_grad=True)
    optimiser = Fused(torch.optim.Adam, [weight])

    def work(rate):
        weight.grad = None
        loss = (weight - 1 - 0.01 * random.normal(100)).square().mean()
        loss.backward()
        optimiser.step(rate)
        return loss

    step = Step(work, random)
    still = [step(0).item() for _ in range(8)]
    assert len(set(still)) == 8 and not weight.any()
    assert [step(0.02).item() for _ in range(200)][-1] < 0.01
    assert (step.graph is not None) == weight.is_cuda


def a_cancelled_fit_resumes(device):
    image, updates = noisy(clean := blobs((128, 128))), []

    def far_enough():
        return any(update.stage == "denoiser" and update.done > 5 for update in updates)

    with tempfile.TemporaryDirectory() as folder:
        options = {"preset": SHORT, "device": device, "progress": updates.append}
        with patch.dict(os.environ, GCBD_CHECKPOINTS=folder, GCBD_CHECKPOINT_SECONDS="0"):
            with suppress(gcbd.Cancelled):
                gcbd.fit(image, stop=far_enough, **options)
            model = gcbd.fit(image, **options)
        assert not any(Path(folder).iterdir())
    assert {u.stage for u in updates if "Resumed" in u.note} == {"noise", "denoiser"}
    assert gain_db(model.apply(image, device=device, progress=quiet), image, clean) > 9


def a_stack_borrows_and_agrees_with_the_cpu(device):
    stack = noisy(clean := np.tile(blobs((256, 256)), (8, 1, 1)))
    model = gcbd.fit(stack[:, :96, :96], "TYX", preset=SHORT, device=device, progress=quiet)
    result, expected = (
        model.apply(stack, "TYX", device=d, progress=quiet) for d in (device, "cpu")
    )
    assert rms(result - expected) < 0.1
    assert gain_db(result, stack, clean) > 18


CHECKS = (
    a_stack_borrows_and_agrees_with_the_cpu,
    a_replayed_step_takes_new_numbers_and_rates,
    every_sampler_draws_as_on_the_cpu,
    the_recipe_trains_and_agrees_with_the_cpu,
    the_paper_trains_and_agrees_with_the_cpu,
    a_cancelled_fit_resumes,
)
