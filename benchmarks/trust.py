"""How far the report's own figures can be trusted, on images that have a reference."""

import time
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import stored
from data import Pair, header, pairs, quiet, row
from scipy import ndimage

import napari_gcbd as gcbd
from napari_gcbd.presets import PRESETS

FMD_FRAMES, EB3_FRAMES = 50, 19


class Truth(NamedTuple):
    """The scene of the noisy frame, as well as the reference gives it."""

    scene: np.ndarray
    own_noise: float = 0.0  # the reference's variance, as a share of the frame's
    rounding: float = 0.0  # and what storing it as integers added


class Case(NamedTuple):
    pair: Pair
    truth: Truth
    result: np.ndarray
    report: gcbd.Report


def as_bright_as(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Frames of one field differ by up to 20% in brightness, which is scene and not noise."""
    smooth = (ndimage.uniform_filter(image, 5).ravel() for image in (reference, frame))
    scene = np.polyval(np.polyfit(*smooth, 1), reference)
    light = scene - scene.min()
    gap, around = (ndimage.gaussian_filter(image, 24) for image in (frame - scene, light))
    return scene + light * gap / around


def truth_of(name: str, pair: Pair) -> Truth:
    frame, reference = pair.noisy.astype(float), pair.reference.astype(float)
    if name == "fmd":  # the frame is one of those averaged
        others = (FMD_FRAMES * reference - frame) / (FMD_FRAMES - 1)
        return Truth(as_bright_as(frame, others), 1 / (FMD_FRAMES - 1), 1 / 12)
    if name == "eb3":
        return Truth(as_bright_as(frame, reference), 1 / EB3_FRAMES)
    return Truth(reference)


def case(name: str, pair: Pair) -> Case:
    model = stored.model(name, pair) if name else gcbd.fit(pair.noisy, progress=quiet)
    result = model.apply(pair.noisy, progress=quiet)
    return Case(pair, truth_of(name, pair), result, gcbd.report(model, pair.noisy))


@cache
def cases(name: str) -> list[Case]:
    return [case(name, pair) for pair in pairs(name, "*_4.*" if name == "fmd" else "*")]


def true_gain(one: Case) -> float:
    """With the reference's own noise taken from both errors."""
    scene, share, rounding = one.truth
    before, after = (
        np.mean((image - scene)[one.pair.mask] ** 2) - rounding
        for image in (one.pair.noisy, one.result)
    )
    noise = before / (1 + share)
    return float(10 * np.log10(noise / (after - share * noise)))


def gains() -> None:
    """The verdict, and the estimated gain in dB beside the measured one."""
    header("Image", "Verdict", "Trusted from S/N", "Estimate", "Truth", "Plain PSNR gain")
    errors = []
    for name in ("fmd", "cafos", "eb3"):
        for one in cases(name):
            (channel,) = one.report.channels
            plain = float(one.pair.psnr(one.result) - one.pair.psnr(one.pair.noisy))
            found = str(one.report.outcome), channel.faintest_snr, channel.gain_db
            row(one.pair.name if name == "fmd" else name, *found, true_gain(one), plain)
            if name == "fmd":
                errors.append(np.abs(channel.gain_db - np.array([true_gain(one), plain])))
    near = np.sum(np.less_equal(errors, 1), axis=0)
    print(
        f"\nOf {len(errors)} `fmd` groups, the estimate is within 1 dB of the truth on {near[0]},"
    )
    print(f"and of the plain PSNR gain on {near[1]}.")


def _coverage(one: Case) -> list[float]:
    """In the darkest quarter and the brightest tenth: of the truth, then of the plain reference."""
    pair, (scene, share, rounding) = one.pair, one.truth
    error = one.report.standard_error()
    noise = ndimage.uniform_filter((pair.noisy - scene) ** 2, 7) / (1 + share)
    tested = pair.mask & np.isfinite(error)
    level = ndimage.gaussian_filter(scene, 2)
    dark, bright = np.quantile(level[tested], (0.25, 0.9))
    covered = (
        np.abs(one.result - scene) <= 1.96 * np.sqrt(error**2 + share * noise + rounding),
        np.abs(one.result - pair.reference) <= 1.96 * error,
    )
    return [c[tested & part].mean() for c in covered for part in (level <= dark, level >= bright)]


def simulated() -> list[Case]:
    """Photon noise on scenes that are known exactly."""
    from napari_gcbd.denoiser import scenes

    rng, side = np.random.default_rng(0), 384
    points = rng.pareto(1.2, (side, side)).clip(max=300) * (rng.random((side, side)) < 0.005)
    clean = {
        "Simulated filaments": 2
        + 30 * scenes.through_optics(rng, scenes.filaments(rng, side), 1.2),
        "Simulated stars": 100 + 300 * ndimage.gaussian_filter(points, 1.5),
    }
    everywhere = np.ones((side, side), bool)
    return [
        case("", Pair(name, rng.poisson(x) + rng.normal(0, 1, x.shape), x, 1, everywhere))
        for name, x in clean.items()
    ]


def coverage() -> None:
    """The share of pixels whose 95% interval holds the truth."""
    header("Image", "Dark", "Bright", "Dark, plain reference", "Bright, plain reference")
    fmd = [_coverage(one) for one in cases("fmd")]
    rows = {one.pair.name: shares for one, shares in zip(cases("fmd"), fmd, strict=True)}
    rows["**`fmd`, mean**"] = list(np.mean(fmd, axis=0))
    rows |= {name: _coverage(cases(name)[0]) for name in ("cafos", "eb3")}
    rows |= {one.pair.name: _coverage(one) for one in simulated()}
    for name, shares in rows.items():
        row(name, *(f"{share:.1%}" for share in shares))


def noise_models() -> None:
    """Strength, spectrum and tails, for a model fitted on the left half of each image."""
    header("Mismatch", "Default, left half", "Default, right half", "GMM", "Bare blocks")
    recipe = replace(PRESETS["standard"], tuning_steps=0)
    for name, pattern in (("fmd", "WideField_BPAE_R_4.*"), ("cafos", "*"), ("eb3", "*")):
        halves = np.array_split(next(pairs(name, pattern)).noisy, 2, axis=1)
        model = gcbd.fit(halves[0], preset=recipe, progress=quiet)
        seen, unseen = (
            list(gcbd.report(model, half, adapt=False).channels[0].noise.scores().values())
            for half in halves
        )
        cells = (
            f"{abs(np.expm1(m.strength)):.0%}, {m.spectrum:.0%}, {m.tails:.2f} σ"
            for m in (seen[0], *unseen)
        )
        row(pattern.strip(".*") or name, *cells)


def cost(preset: str = "standard") -> None:
    """Processor seconds for one 512² image, with the libraries already loaded."""
    image = cases("eb3")[0].pair.noisy
    start = time.process_time()
    model = gcbd.fit(image, preset=preset, progress=quiet)
    model.apply(image, progress=quiet)
    denoised = time.process_time()
    str(gcbd.report(model, image))
    checking = time.process_time() - denoised
    header(f"`{preset}` run, seconds", "Report, seconds", "Added")
    row(denoised - start, checking, f"{checking / (denoised - start):.0%}")
