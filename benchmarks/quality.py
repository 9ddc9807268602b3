"""Blind PSNR and SSIM on real noise, beside the peers."""

from collections import defaultdict
from itertools import permutations
from pathlib import Path

import numpy as np
import stored
from data import Pair, header, pairs, quiet, row
from peers.catalogue import PEERS
from stored import BASE_ALONE, OURS

NAMES = {OURS: "**GCBD `standard`**", BASE_ALONE: "GCBD, base weights alone"}
NAMES |= {key: peer["name"] for key, peer in PEERS.items()}
COLUMNS = (("fmd", "*"), ("fmd", "*_4.*"), ("cc15", "*"), ("cafos", "*"), ("eb3", "*"))
CROPS = Path(__file__).parents[1] / "docs" / "images" / "peers.png"


def _result(method: str, name: str, pair: Pair) -> np.ndarray | None:
    if method == "blur":
        return pair.best_blur()
    return pair.noisy if method == "noisy" else stored.result(method, name, pair)


def _score(method: str, name: str, chosen: list[Pair]) -> str:
    """Mean PSNR and SSIM, if the method was run on every one of these."""
    results = [_result(method, name, pair) for pair in chosen]
    if any(result is None for result in results):
        return ""
    scores = [(p.psnr(r), p.ssim(r)) for p, r in zip(chosen, results, strict=True)]
    return "{:.2f} / {:.3f}".format(*np.mean(scores, axis=0))


def overview() -> None:
    sets = [(name, list(pairs(name, pattern))) for name, pattern in COLUMNS]
    header("PSNR / SSIM", *(f"`{name}` ({len(chosen)})" for name, chosen in sets), "Seconds")
    row("Noisy", *(_score("noisy", *one) for one in sets), "")
    row("Best Gaussian blur (not blind)", *(_score("blur", *one) for one in sets), "")
    for method, title in NAMES.items():
        scores = [_score(method, *one) for one in sets]
        timed = [p for p in sets[1][1] if stored.result(method, "fmd", p) is not None]
        seconds = [stored.seconds(method, "fmd", p) for p in timed]
        row(title, *scores, f"{np.median(seconds):.1f}" if seconds else "")


def by_group() -> None:
    for name, pattern in COLUMNS[1:3]:
        groups = defaultdict(list)
        for pair in pairs(name, pattern):
            groups[pair.name.rpartition("_")[0]].append(pair)
        methods = [m for m in NAMES if m != BASE_ALONE]
        scores = {m: [_score(m, name, group) for group in groups.values()] for m in methods}
        scores = {method: column for method, column in scores.items() if any(column)}
        header(f"`{name}`", *(NAMES[method] for method in scores))
        for cells in zip(groups, *scores.values(), strict=True):
            row(*cells)


def held_out() -> None:
    """Models on images from the same camera that they were not fitted on."""
    header("Model fitted on another image", "Pairs", "Best blur", "That model", "Its own model")
    for name, title in (("cc15", "other scenes"), ("fmd", "other frames of the field")):
        scores = []
        for fitted, other in permutations(list(pairs(name)), 2):
            if fitted.name[:-1] == other.name[:-1] and (name == "cc15" or fitted.name[-1] == "4"):
                result = stored.model(name, fitted).apply(
                    other.noisy, verdict=False, progress=quiet
                )
                own = stored.result(OURS, name, other)
                scores.append([other.psnr(image) for image in (other.best_blur(), result, own)])
        row(f"`{name}`, {title}", len(scores), *np.mean(scores, axis=0))


def settings() -> None:
    header("Peer", "Version", "Settings")
    for peer in PEERS.values():
        row(peer["name"], peer["version"], peer["settings"])


def crops() -> None:
    from matplotlib.figure import Figure

    shown = (
        ("fmd", "Confocal_BPAE_G_4.*", (180, 180)),
        ("fmd", "WideField_BPAE_G_4.*", (190, 190)),
        ("eb3", "*", (60, 60)),
        ("cafos", "*", (440, 440)),
        ("cc15", "d800_iso6400_3*", (170, 190)),
    )
    methods = ("noisy", "blur", OURS, "bm3d_vst", "dncnn", "tv", "reference")
    figure = Figure(figsize=(1.6 * len(methods), 1.65 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), len(methods), subplot_kw={"xticks": [], "yticks": []})
    for axes, (name, pattern, (top, left)) in zip(grid, shown, strict=True):
        pair, part = next(pairs(name, pattern)), np.s_[top : top + 128, left : left + 128]
        low, high = np.quantile(pair.reference[part], (0.002, 0.99))
        low -= 0.1 * (high - low)
        axes[0].set_ylabel(name)
        for panel, method in zip(axes, methods, strict=True):
            image = pair.reference if method == "reference" else _result(method, name, pair)
            if image is None:
                panel.text(0.5, 0.5, "not run", ha="center")
            else:
                panel.imshow(
                    ((image[part] - low) / (high - low)).clip(0, 1), "gray", vmin=0, vmax=1
                )
    for panel, method in zip(grid[0], methods, strict=True):
        panel.set_title(NAMES.get(method, method.title()).replace("*", "").replace("`", ""), size=9)
    figure.savefig(CROPS, dpi=90)
    print(f"\n![Crops of each method's result](images/{CROPS.name})")
