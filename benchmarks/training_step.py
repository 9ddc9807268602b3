"""How much of a `standard` fine-tuning step goes on making its batch, on the CPU."""

import time
from dataclasses import replace

import numpy as np
import torch

import napari_gcbd as gcbd
from napari_gcbd.denoiser import content
from napari_gcbd.denoiser.crops import Crops
from napari_gcbd.denoiser.pairs import Pairs
from napari_gcbd.denoiser.tuning import trainer_of
from napari_gcbd.learning.devices import CPU
from napari_gcbd.learning.loop import Run
from napari_gcbd.learning.network.base import base_network
from napari_gcbd.noise.generator import Refiner
from napari_gcbd.progress import Monitor

STEPS = 30


def data_share(refined: bool = True) -> float:
    """By processor time. `refined` takes the dearest noise model: a GAN that beat its start."""
    rng, run = np.random.default_rng(0), Run(CPU, Monitor("denoiser"))
    scenes = content.scenes(rng, 16, 1, run.monitor)
    image = rng.poisson(20 + 100 * np.concatenate(scenes))
    blocks = gcbd.extract_blocks(image, "TYX", progress=lambda _: None)
    ((channel, own),) = blocks.sets.items()
    start = gcbd.train_noise_model(blocks, preset=gcbd.Recipe(gan_steps=0), device="cpu")
    sampler = replace(start.samplers[channel], refiner=Refiner(1) if refined else None)
    crops = Crops(own.profile, scenes, [], scenes, CPU)
    trainer = trainer_of(base_network(1), crops, Pairs(own.profile, sampler, 0, CPU), run)
    examples, making, whole = trainer.examples, [], []

    def timed(work, seconds):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
        return result

    trainer.examples = lambda: timed(examples, making)
    for _ in range(1 + STEPS):
        timed(lambda: trainer.step(torch.tensor(0.006)), whole)
    return sum(making[1:]) / sum(whole[1:])  # the first step also sets up


if __name__ == "__main__":
    print(f"The GAN's start: {data_share(False):.1%}; the whole GAN: {data_share():.1%}")
