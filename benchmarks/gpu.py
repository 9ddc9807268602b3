"""The GPU's checks and timings, in one run that needs no test data, napari or pytest.

    python benchmarks/gpu.py
    python benchmarks/gpu.py --device cpu --small    # only shows that the script works

It is not named cuda.py, since torch would then import it in place of NVIDIA's package.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from gpu_checks import CHECKS, SHORT, SHORT_PAPER, quiet
from synthetic import gain_db

import napari_gcbd as gcbd
from napari_gcbd.denoiser.scenes import random_scene
from napari_gcbd.learning.devices import choose_device, describe
from napari_gcbd.learning.loop import Run
from napari_gcbd.paper import dncnn
from napari_gcbd.paper import gan as dcgan
from napari_gcbd.progress import Monitor


def scene(side: int) -> np.ndarray:
    """Two procedural scenes above, and empty background below."""
    rng = np.random.default_rng(0)
    upper = np.hstack([random_scene(rng, side // 2) for _ in range(2)])
    return 100 + 200 * np.vstack([upper, 0 * upper])


def photons(clean: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).poisson(clean).astype(np.uint16)


def spikes(clean: np.ndarray) -> np.ndarray:
    """A noise that the base weights never saw, so that fine-tuning goes on after its trial."""
    rng = np.random.default_rng(1)
    hit = rng.random(clean.shape) < 0.1
    return clean + rng.normal(0, 0.5, clean.shape) + hit * rng.uniform(-25, 25, clean.shape)


def fit_time(noise, device: str, small: bool) -> str:
    image = noise(clean := scene(128 if small else 512))
    updates, began = [], time.perf_counter()
    model = gcbd.fit(
        image,
        preset=SHORT if small else "standard",
        device=device,
        progress=lambda update: updates.append((update.stage, time.perf_counter() - began)),
    )
    seconds = time.perf_counter() - began
    stages = ", ".join(f"{stage} until {end:.1f} s" for stage, end in dict(updates).items())
    gain = gain_db(model.apply(image, device=device, verdict=False, progress=quiet), image, clean)
    return f"{seconds:.1f} s ({stages}); gains {gain:.2f} dB"


def apply_rate(device: str, small: bool) -> str:
    clean = scene(128 if small else 512)
    base = gcbd.Recipe(gan_steps=0, tuning_steps=0)
    model = gcbd.fit(photons(clean), preset=base, device=device, progress=quiet)
    # Eight different planes, so that no plane's neighbour is its copy.
    planes = photons(np.tile(clean, (4, 1, 1) if small else (8, 4, 4)))
    stack = np.tile(planes, (1 if small else 8, 1, 1))
    model.apply(planes[:2], "TYX", device=device, verdict=False, progress=quiet)  # sets up
    began = time.perf_counter()
    model.apply(stack, "TYX", device=device, verdict=False, progress=quiet)
    rate = stack.size / 1e6 / (time.perf_counter() - began)
    return f"{rate:.1f} million pixels/s on {' × '.join(map(str, stack.shape))}"


def paper_time(device: str, small: bool) -> str:
    settings, where = SHORT_PAPER if small else gcbd.Paper(), choose_device(device)
    flat = photons(np.full((256, 256), 100))
    (blocks,) = gcbd.extract_blocks(flat, preset=settings, progress=quiet).sets.values()
    gan = dcgan.seconds_needed(blocks, settings, Run(where, Monitor("noise")))
    denoiser = dncnn.seconds_needed(1, settings, Run(where, Monitor("denoiser")))
    return f"{(gan + denoiser) / 60:.1f} min (GAN {gan / 60:.1f}, DnCNN {denoiser / 60:.1f})"


def report(title: str, target: str, work) -> bool:
    """One row. A failure is shown, and the others still run."""
    try:
        result = work() or "passed"
    except Exception:
        traceback.print_exc()
        result = "FAILED"
    print(f"| {title} | {result} | {target} |", flush=True)
    return result != "FAILED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny images and presets")
    options = parser.parse_args()
    try:
        name = describe(choose_device(options.device))
    except gcbd.GCBDError as error:
        parser.error(str(error))
    print(f"{name}, torch {torch.__version__}{', tiny sizes' if options.small else ''}\n")
    print("| Check or measure | Result | Target on an H100 |\n|---|---|---|")
    timings = [
        ("`standard` fit, shot noise, first in the process", "10 s", partial(fit_time, photons)),
        ("`standard` fit, shot noise", "10 s", partial(fit_time, photons)),
        ("`standard` fit, spikes", "10 s", partial(fit_time, spikes)),
        ("`apply`, uint16 stack", "500 million pixels/s", apply_rate),
        ("`paper`, projected from timed steps", "60 min", paper_time),
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GCBD_CHECKPOINTS"] = folder  # a resumed fit would look faster than it is
        passed = [
            report(title, target, partial(work, options.device, options.small))
            for title, target, work in timings
        ]
        warnings.filterwarnings("error", "Training goes on without a CUDA graph")
        for check in CHECKS:
            title = check.__name__.replace("_", " ").capitalize()
            passed.append(report(title, "", partial(check, options.device)))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
