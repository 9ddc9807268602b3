"""How far the verdict and the report's own figures can be trusted, where the truth is known."""

import time
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import stored
import verdict_truth
from data import Pair, header, pairs, quiet, row
from scipy import ndimage
from verdict_cases import CASES, HELD_OUT, Case, scene_of
from verdict_scenes import truth_of

import napari_gcbd as gcbd
from napari_gcbd.checks.report.maps import Measure
from napari_gcbd.presets import PRESETS
from napari_gcbd.progress import Monitor


class Judged(NamedTuple):
    faults: list[str]  # by the truth
    improvement: float | None
    passed: bool
    estimate: float | None
    verdict: str


@cache
def _sources(name: str) -> list[verdict_truth.Source]:
    return verdict_truth.isolated_sources(scene_of(name))


def _judge(case: Case) -> Judged:
    scene, result = scene_of(case.scene), case.result()
    verdict = gcbd.judge(scene.noisy, result, scene.axes)
    estimates = [channel.improvement_db for channel in verdict.by_channel.values()]
    return Judged(
        verdict_truth.faults(scene, result, _sources(case.scene)),
        verdict_truth.improvement(scene, result),
        verdict.passed,
        None if None in estimates else float(np.mean(estimates)),
        str(verdict),
    )


def judged(case: Case) -> Judged:
    return Judged(*stored.remembered(f"verdict {case.scene} - {case.spoil}", partial(_judge, case)))


def _error(one: Judged) -> float | None:
    """Of the estimated improvement, in dB."""
    return None if None in (one.estimate, one.improvement) else one.estimate - one.improvement


def verdicts() -> None:
    header(
        *("Cases", "Bad results that do not pass", "Good results that pass"),
        *("Improvement stated, and within 2 dB", "Over 3 dB too high"),
    )
    seen = [case for case in CASES if case not in HELD_OUT]
    for name, cases in (("Used in the design", seen), ("Held out", HELD_OUT)):
        every = list(map(judged, cases))
        errors = np.array([error for one in every if (error := _error(one)) is not None])
        counts = (
            [not one.passed for one in every if one.faults],
            [one.passed for one in every if not one.faults],
            np.abs(errors) <= 2,
        )
        cells = (f"{sum(right)} of {len(right)}" for right in counts)
        row(f"{name}: {len(cases)}", *cells, np.sum(errors > 3))


def wrong_verdicts() -> None:
    header("Case", "By the truth", "Verdict")
    for case in CASES:
        one = judged(case)
        name = f"{case} (held out)" if case in HELD_OUT else case
        if one.passed == bool(one.faults):
            row(name, ", ".join(one.faults) or "good", ". ".join(one.verdict.split(". ")[:2]))
        elif (_error(one) or 0) > 3:
            row(name, f"{one.improvement:.1f} dB better", f"{one.estimate:.1f} dB better")


class Reported(NamedTuple):
    pair: Pair
    truth: np.ndarray  # as well as the reference gives it
    share: float  # the reference's variance, over the frame's
    rounding: float  # and what storing it as integers added
    result: np.ndarray
    standard_error: np.ndarray


def reported(name: str, pair: Pair) -> Reported:
    model = stored.model(name, pair) if name else gcbd.fit(pair.noisy, progress=quiet)
    result = model.apply(pair.noisy, verdict=False, progress=quiet)
    truth, floor = truth_of(name, pair)
    measure = Measure("standard_error", model.samplers, {}, 0)  # spares the rest of the report
    error = (
        model.plan(pair.noisy, progress=quiet)
        .computing(measure, 1024, None)
        .array(None, Monitor("map"))
    )
    rounding = 1 / 12 if name == "fmd" else 0
    return Reported(pair, truth, floor / (1 - floor), rounding, result, error)


def cases(name: str) -> list[Reported]:
    return [reported(name, pair) for pair in pairs(name, "*_4.*" if name == "fmd" else "*")]


def _coverage(one: Reported) -> list[float]:
    """In the darkest quarter and the brightest tenth: of the truth, then of the plain reference."""
    pair, scene, share, rounding = one[:4]
    error = one.standard_error
    noise = ndimage.uniform_filter((pair.noisy - scene) ** 2, 7) / (1 + share)
    tested = pair.mask & np.isfinite(error)
    level = ndimage.gaussian_filter(scene, 2)
    dark, bright = np.quantile(level[tested], (0.25, 0.9))
    covered = (
        np.abs(one.result - scene) <= 1.96 * np.sqrt(error**2 + share * noise + rounding),
        np.abs(one.result - pair.reference) <= 1.96 * error,
    )
    return [c[tested & part].mean() for c in covered for part in (level <= dark, level >= bright)]


def simulated() -> list[Reported]:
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
        reported("", Pair(name, rng.poisson(x) + rng.normal(0, 1, x.shape), x, 1, everywhere))
        for name, x in clean.items()
    ]


def coverage() -> None:
    """The share of pixels whose 95% interval holds the truth."""
    header("Image", "Dark", "Bright", "Dark, plain reference", "Bright, plain reference")
    rows = {"`fmd`, mean of 12": np.mean([_coverage(one) for one in cases("fmd")], axis=0)}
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
            list(gcbd.report(model, half, fwhm=3, adapt=False).channels[0].noise.scores().values())
            for half in halves
        )
        cells = (
            f"{abs(np.expm1(m.strength)):.0%}, {m.spectrum:.0%}, {m.tails:.2f} σ"
            for m in (seen[0], *unseen)
        )
        row(pattern.strip(".*") or name, *cells)


def cost() -> None:
    """Processor seconds for one 512² image, with the libraries already loaded."""
    image = next(pairs("eb3")).noisy
    model = gcbd.fit(image, progress=quiet)
    result = model.apply(image, verdict=False, progress=quiet)
    seconds = []
    for work in (
        partial(model.apply, image, verdict=False, progress=quiet),
        partial(gcbd.judge, image, result),
        partial(gcbd.report, model, image),
    ):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    header("Applying a model", "Its verdict", "The whole report")
    row(*seconds)
