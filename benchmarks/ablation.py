"""What each source of noise is worth to the denoiser, with many blocks and with few."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import data
import detectors
import numpy as np
from data import Pair, blur_psnr, header, quiet, row
from stored import BASE, remembered

import napari_gcbd as gcbd
from napari_gcbd.presets import PRESETS

FEW = 40
VARIANTS = {
    "base": ("Base weights", "gan", BASE),
    "blocks": ("Blocks alone", "blocks", PRESETS["standard"]),
    "gmm": ("GMM", "gmm", PRESETS["standard"]),
    "start": ("Moment-matched start", "gan", replace(PRESETS["standard"], gan_steps=0)),
    "gan": ("GAN (the default)", "gan", PRESETS["standard"]),
}
FMD = ("Confocal_BPAE_R_4", "TwoPhoton_MICE_4", "WideField_BPAE_B_4")


def simulated(detector: Callable) -> tuple[list[np.ndarray], list[Pair]]:
    """Sixty noisy images to learn from, and the corners of twelve others to score."""
    rng = np.random.default_rng(0)
    others = [detector(rng, x) for x in data.clean_images("train400")[:60]]
    corners = [x[:256, :256] for x in data.clean_images("bsd68")[::6]]
    return others, [Pair("", detector(rng, x), x, 255, np.ones(x.shape, bool)) for x in corners]


@cache
def _case(name: str) -> tuple[gcbd.Blocks, list[Pair]]:
    if name in ("gaussian", "mixture"):
        images, tests = simulated(lambda rng, x: x + getattr(data, name)(rng, x.shape, 25))
    elif name in FMD or name == "cafos":
        tests = list(data.pairs("fmd", f"{name}.*") if name in FMD else data.pairs(name))
        images = [tests[0].noisy]
    else:
        images, tests = simulated(getattr(detectors, name))
    return gcbd.extract_blocks(images, progress=quiet), tests


def _with_few(blocks: gcbd.Blocks) -> gcbd.Blocks:
    """Few examples to learn from. The blocks that only give the curve stay."""
    (own,) = blocks.sets.values()
    pure = np.random.default_rng(0).choice(np.flatnonzero(own.pure), FEW, replace=False)
    return blocks.edited(keep=[*pure, *np.flatnonzero(~own.pure)])


def _run(name: str, variant: str, few: bool) -> tuple[float, bool]:
    (blocks, tests), (_, kind, preset) = _case(name), VARIANTS[variant]
    noise = gcbd.train_noise_model(
        _with_few(blocks) if few else blocks, kind, preset=preset, progress=quiet
    )
    trained = any(getattr(sampler, "refiner", None) for sampler in noise.samplers.values())
    if variant == "gan" and not trained:  # the same noise and seed give the same model
        return run(name, "start", few)
    model = gcbd.train_denoiser(noise, progress=quiet)
    results = (model.apply(t.noisy, check="off", verdict=False, progress=quiet) for t in tests)
    return np.mean([t.psnr(result) for t, result in zip(tests, results, strict=True)]), trained


def run(name: str, variant: str, few: bool = False) -> tuple[float, bool]:
    """PSNR, and whether a trained generator replaced the start."""
    key = f"ablation_{name}_{variant}_{'few' if few else 'many'}"
    return remembered(key, partial(_run, name, variant, few))


def _cell(names: tuple[str, ...], variant: str, few: bool = False) -> str:
    scores, trained = zip(*(run(name, variant, few) for name in names), strict=True)
    return f"{np.mean(scores):.2f}" + (" †" if variant == "gan" and not any(trained) else "")


def sources() -> None:
    header("PSNR", "Blocks", "Best blur", *(title for title, _, _ in VARIANTS.values()))
    cases = {"Gaussian 25": ("gaussian",), "Mixture 25": ("mixture",), "`fmd` (3)": FMD}
    for title, names in (cases | {"`cafos`": ("cafos",)}).items():
        many = round(
            np.mean([len(s.examples[0]) for n in names for s in _case(n)[0].sets.values()])
        )
        blur = blur_psnr([test for name in names for test in _case(name)[1]])
        for few in (False, True):
            row(title, FEW if few else many, blur, *(_cell(names, v, few) for v in VARIANTS))


def detector_noises() -> None:
    variants = ("base", "start", "gan")
    header("PSNR", "Noisy", "Best blur", *(VARIANTS[variant][0] for variant in variants))
    for detector in detectors.ALL:
        name, tests = detector.__name__, simulated(detector)[1]
        noisy = np.mean([t.psnr(t.noisy) for t in tests])
        row(f"`{name}`", noisy, blur_psnr(tests), *(_cell((name,), v) for v in variants))
