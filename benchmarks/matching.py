"""Whether a model knows which images it fits, and what adapting to the others gains.

The check does not depend on training, so the models are the base weights, told of the noise.
"""

from collections import Counter, defaultdict
from functools import cache
from itertools import permutations

import numpy as np
from data import clean_images, gaussian, header, mixture, pairs, quiet, row
from scipy import ndimage
from stored import BASE

import napari_gcbd as gcbd

OUTCOMES = ("same", "adapted", "busy", "different")
TITLES = ("Same", "Adapted", "Too busy", "Stopped")


def fit(images) -> gcbd.Model:
    return gcbd.fit(images, preset=BASE, progress=quiet)


def applied(model: gcbd.Model, image: np.ndarray, check: str = "warn") -> np.ndarray:
    return model.apply(image, check=check, neighbours="off", verdict=False, progress=quiet)


def psnr(result: np.ndarray, clean: np.ndarray) -> float:
    return 10 * np.log10(255**2 / np.mean((result - clean) ** 2))


@cache
def fmd() -> dict[str, tuple[gcbd.Model, list]]:
    """Each group's model, fitted on its fourth image, and its other three."""
    groups = defaultdict(list)
    for pair in pairs("fmd"):
        groups[pair.name[:-2]].append(pair)
    return {name: (fit(own[3].noisy), own[:3]) for name, own in groups.items()}


def group_matrix() -> None:
    """Every model on the first image of every other group, and on three of its own."""
    counts = defaultdict(Counter)
    for model, own in fmd().values():
        counts["Its own group"].update(model.match(p.noisy, check="warn").outcome for p in own)
    for first, second in permutations(fmd(), 2):
        kinds = ["wide-field" if "Wide" in name else "scanning" for name in (first, second)]
        match = fmd()[first][0].match(fmd()[second][1][0].noisy, check="warn")
        counts[f"A {kinds[0]} model, another {kinds[1]} group"][match.outcome] += 1
    header("`fmd` (scanning: confocal or two-photon)", *TITLES)
    for name, count in counts.items():
        row(name, *(count[outcome] for outcome in OUTCOMES))


def changed_settings() -> None:
    """Mean PSNR over the twelve groups, on the middle 256² of an image that was not fitted on."""
    header("`fmd`, dB", "Adapted, of 12", "Checked", '`check="off"`')
    middle = np.s_[128:384, 128:384]
    changes = {"Unchanged": (1, 0), "Gain 2": (2, 0), "Gain 0.5": (0.5, 0), "Offset 100": (1, 100)}
    for name, (gain, offset) in changes.items():
        adapted, scores = 0, []
        for model, (pair, *_) in fmd().values():
            image = gain * pair.noisy[middle].astype(float) + offset
            adapted += model.match(image, check="warn").outcome == "adapted"
            results = ((applied(model, image, c) - offset) / gain for c in ("warn", "off"))
            scores.append([psnr(result, pair.reference[middle]) for result in results])
        row(name, adapted, *np.mean(scores, 0))


def stacks() -> None:
    """Simulated photons on an `fmd` reference. The model is fitted on the first of 12 frames."""
    rng, time_ = np.random.default_rng(0), np.linspace(0, 1, 12)[:, None, None]
    reference = next(pairs("fmd", "Confocal_FISH_1.png")).reference[128:384, 128:384]
    scene = 40 + ndimage.gaussian_filter(2.0 * reference, 1.5)  # without its own leftover noise
    header("Gain in dB on the last frame", "Default", "Fitted on that frame")
    for name, (light, gain, offset) in {
        "Steady": (1 + 0 * time_, 1, 0),
        "Bleaching to 3%": (0.03**time_, 1, 0),
        "Gain drifting to 3": (1 + 0 * time_, 3**time_, 0),
        "Offset drifting by 300": (1 + 0 * time_, 1, 300 * time_),
    }.items():
        clean, stack = (gain * x + offset for x in (light * scene, rng.poisson(light * scene)))
        model = fit(stack[0])
        results = (
            applied(model, stack)[-1],
            applied(fit(stack[-1]), stack[-1], "off"),
        )
        row(name, *(psnr(result, clean[-1]) - psnr(stack[-1], clean[-1]) for result in results))


def _passes(name: str, trials) -> None:
    """Trials are a model, an image and its truth. Only an adaptation can change the score."""
    count, changes = Counter(), []
    for model, noisy, clean in trials:
        count[outcome := model.match(noisy, check="warn").outcome] += 1
        if outcome == "adapted":
            checked, unchecked = (psnr(applied(model, noisy, c), clean) for c in ("warn", "off"))
            changes.append(checked - unchecked)
    effect = f"{np.mean(changes):+.2f} ({min(changes):+.2f})" if changes else ""
    row(name, *(count[outcome] for outcome in OUTCOMES), effect)


def same_camera() -> None:
    header("The same noise on another scene", *TITLES, "Adapted: mean (worst) change, dB")
    crops = {pair.name: pair for pair in pairs("cc15")}
    models = {name: fit(pair.noisy) for name, pair in crops.items()}
    _passes(
        "`cc15`, the other crops of one camera and ISO",
        (
            (models[first], crops[second].noisy, crops[second].reference)
            for first, second in permutations(crops, 2)
            if first[:-1] == second[:-1]
        ),
    )
    rng, others, tests = np.random.default_rng(0), clean_images("train400"), clean_images("bsd68")
    for noise, strength in ((gaussian, 5), (gaussian, 15), (gaussian, 25), (mixture, 25)):
        model = fit([x + noise(rng, x.shape, strength) for x in others[:30]])
        trials = ((model, x + noise(rng, x.shape, strength), x) for x in tests)
        _passes(f"BSD68, {noise.__name__} {strength}", trials)
