"""How far the verdict and the report's own figures can be trusted, where the truth is known."""

import re
import time
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import stored
import verdict_truth
from data import Pair, header, pairs, quiet, row
from scipy import ndimage
from verdict_cases import BAD_AS_MADE, CASES, HELD_OUT, Case, plan_of, planes_of, scene_of
from verdict_scenes import REAL, Scene, truth_of

import napari_gcbd as gcbd
from napari_gcbd.checks.findings import Outcome
from napari_gcbd.checks.report.maps import Measure
from napari_gcbd.progress import Monitor


class Judged(NamedTuple):
    faults: list[str]  # by the truth
    improvement: float | None
    outcome: int
    stated: float | None
    verdict: str


def without_fill(scene: Scene, values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(scene.noisy) < 1e29, values, scene.truth)


@cache
def _truth(name: str) -> tuple[Scene, list[verdict_truth.Source], list[verdict_truth.Source]]:
    scene = scene_of(name)
    scene = scene._replace(noisy=without_fill(scene, scene.noisy))
    return scene, *(verdict_truth.isolated_sources(scene, sign) for sign in (1, -1))


def label(case: Case) -> tuple[list[str], float | None]:
    (scene, *sources), result = (
        _truth(case.scene),
        without_fill(scene_of(case.scene), case.result()),
    )
    faults = ["as made"] * (case.spoil in BAD_AS_MADE)
    faults = faults or verdict_truth.faults(scene, result, *sources)
    return faults, verdict_truth.improvement(scene, result)


def _judge(case: Case) -> Judged:
    image = planes_of(case.scene)
    if case.spoil == "default":  # as the user gets it: with the model, which measures on halves
        verdict = plan_of(case.scene).verdict(case.result())
    else:
        verdict = gcbd.judge(image, case.result())
    each = [channel.improvement_db for channel in verdict.by_channel.values()]
    stated = float(np.mean(each)) if verdict.passed and None not in each else None
    return Judged(*label(case), verdict.outcome, stated, str(verdict))


def judged(case: Case) -> Judged:
    return Judged(*stored.remembered(f"verdict {case.scene} - {case.spoil}", partial(_judge, case)))


def _error(one: Judged) -> float | None:
    """Of the stated improvement, in dB."""
    return None if None in (one.stated, one.improvement) else one.stated - one.improvement


def score(name: str, every: dict[Case, Judged]) -> None:
    good = {case: one.outcome for case, one in every.items() if not one.faults}
    real = np.array([outcome for case, outcome in good.items() if case.scene in REAL])
    errors = np.array([error for one in every.values() if (error := _error(one)) is not None])
    counts = (
        [one.outcome != Outcome.PASSED for one in every.values() if one.faults],
        real <= Outcome.UNTESTED,
        real == Outcome.PASSED,
        [outcome <= Outcome.UNTESTED for case, outcome in good.items() if case.scene not in REAL],
        np.abs(errors) <= 2,
    )
    row(f"{name}: {len(every)}", *(f"{sum(c)} of {len(c)}" for c in counts), np.sum(errors > 3))


def verdicts() -> None:
    header(
        *("Cases", "Bad, and do not pass", "Good and real: no warning", "Good and real: pass"),
        *("Good and simulated: no warning", "Improvement within 2 dB", "Over 3 dB too high"),
    )
    seen = [case for case in CASES if case not in HELD_OUT]
    for name, cases in (("Used in the design", seen), ("Held out", HELD_OUT)):
        score(name, {case: judged(case) for case in cases})


def wrong_verdicts() -> None:
    header("Case", "By the truth", "Verdict")
    for case in CASES:
        one = judged(case)
        name = f"{case} (held out)" if case in HELD_OUT else case
        if one.outcome == Outcome.PASSED if one.faults else one.outcome > Outcome.UNTESTED:
            said = re.sub(r" (mainly|at the|in the middle).*|[:,] .*", "", one.verdict)
            row(name, ", ".join(one.faults) or "good", said)
        elif (_error(one) or 0) > 3:
            row(name, f"{one.improvement:.1f} dB better", f"{one.stated:.1f} dB better")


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


def cost() -> None:
    """Processor seconds for one 512² image, with the libraries already loaded."""
    image = next(pairs("eb3")).noisy
    model = gcbd.fit(image, progress=quiet)
    result = model.apply(image, verdict=False, progress=quiet)
    seconds = []
    for work in (
        partial(model.apply, image, verdict=False, progress=quiet),
        partial(model.plan(image, progress=quiet).verdict, result),
        partial(gcbd.report, model, image),
    ):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    header("Applying a model", "Its verdict", "The whole report")
    row(*seconds)
