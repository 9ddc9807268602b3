"""What borrowing from neighbouring planes gains, and what it costs, against plane by plane.

python benchmarks/stacks.py                    # every table, from stored results where it can
python benchmarks/stacks.py events --measure   # one table, measured again with the stored models
python benchmarks/stacks.py --fit              # fitted again too
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np
import simulated_stacks as simulated
import stack_events
import stored
import typer
from data import PEAK, Pair, fmd_fields, header, quiet, real_stack, row, verdict
from movie_scenes import Movie
from stack_events import Denoise, Share

import napari_gcbd as gcbd


def _eb3() -> simulated.Stack:
    """The reference shares no frame, and so no random noise, with the input."""
    frames = real_stack("ncs_eb3_time.tif")
    return simulated.Stack(frames[10:20].mean(0), frames[:10])


# How each is made, its title, its axes, and the least gain asked of it in dB.
STACKS = {
    "time_lapse": (simulated.time_lapse, "Time-lapse of cells", "TYX", 2),
    "moving_spots": (simulated.moving_spots, "Moving spots alone", "TYX", 0),
    "z_stack": (simulated.z_stack, "Z-stack", "ZYX", 2),
    "textured_still": (simulated.textured_still, "Still, dense texture", "TYX", 0),
    "fixed_pattern": (simulated.fixed_pattern, "Time-lapse with a fixed pattern", "TYX", 0),
    "spectral_cube": (simulated.spectral_cube, "Spectral cube", "QYX", 0),
    "unrelated_pile": (simulated.unrelated_pile, "Unrelated pile", "QYX", 0),
    "eb3": (_eb3, "`eb3`, frames 0 to 9 (real)", "TYX", 0.7),
}


class Denoiser:
    """A model fitted on one stack, and applied as `gcbd.denoise` applies it."""

    def __init__(self, name: str, stack: np.ndarray, axes: str) -> None:
        self.model, self.axes = stored.stack_model(name, stack, axes), axes

    def __call__(self, stack: np.ndarray, neighbours: str = "auto") -> np.ndarray:
        return self.model.apply(
            stack, self.axes, neighbours=neighbours, check="warn", verdict=False, progress=quiet
        )

    def borrows(self, stack: np.ndarray) -> bool:
        return bool(
            self.model.plan(
                stack, self.axes, check="warn", verdict=False, progress=quiet
            ).borrowing.axes
        )


def _score(name: str) -> dict:
    make, _, axes, _ = STACKS[name]
    clean, noisy = make()[:2]
    denoise, peak = Denoiser(name, noisy, axes), PEAK.get(name, float(np.ptp(clean)))
    results = noisy, denoise(noisy, "off"), denoise(noisy)
    errors = [np.mean((result.astype(float) - clean) ** 2, axis=(1, 2)) for result in results]
    return {
        "psnr": [10 * np.log10(peak**2 / error.mean()) for error in errors],
        "blur": 10
        * np.log10(peak**2 / np.mean((Movie(noisy, clean).best_blur() - clean) ** 2.0)).item(),
        "least": 10 * np.log10(errors[1] / errors[2]).min(),
        "borrowed": denoise.borrows(noisy),
    }


def quality() -> None:
    ways = "Best blur", "Noisy", "Plane by plane", "Default"
    header("PSNR", *ways, "Gain", "Least gain of a plane", "Borrowed", "Target gain", "")
    for name, (_, title, _, target) in STACKS.items():
        score = stored.remembered(f"stacks_quality_{name}", partial(_score, name))
        gain = score["psnr"][2] - score["psnr"][1]
        gains = f"{gain:+.2f}", f"{score['least']:+.2f}", "yes" if score["borrowed"] else "no"
        row(title, score["blur"], *score["psnr"], *gains, f"≥ {target}", verdict(gain >= target))


def depth_cost() -> None:
    """Of a whole `denoise`, in processor time."""
    header("Z-stack", "Plane by plane, seconds", "Default, seconds", "Ratio", "Target", "")
    for planes, side in ((24, 256), (96, 128), (40, 640)):
        stack, seconds = simulated.z_stack(1, planes, 128).noisy, []
        stack = np.pad(stack, ((0, 0), (0, side - 128), (0, side - 128)), "wrap")
        for neighbours in ("off", "auto"):
            start = time.process_time()
            gcbd.denoise(stack, "ZYX", neighbours=neighbours, verdict=False, progress=quiet)
            seconds.append(time.process_time() - start)
        ratio = seconds[1] / seconds[0]
        row(
            f"{planes} × {side}²", *(f"{s:.1f}" for s in seconds), ratio, 2.5, verdict(ratio <= 2.5)
        )


def _score_field(name: str, frames: list[Pair]) -> list[float]:
    stack = np.stack([frame.noisy for frame in frames])
    mean, result = stack.mean(0), Denoiser(name, stack, "TYX")(stack)
    matched = result * (mean.mean() / result.mean((1, 2), keepdims=True))
    results = mean, gcbd.denoise(mean, verdict=False, progress=quiet), result, matched
    return [
        np.mean(list(map(Pair.psnr, frames, np.broadcast_to(one, stack.shape)))) for one in results
    ]


def still_fields() -> None:
    """Frames come back at their own brightness. The first target is for them once matched."""
    scores = {
        name: stored.remembered(f"stacks_still_fields_{name}", partial(_score_field, name, frames))
        for name, frames in fmd_fields().items()
    }
    scores["**Mean**"] = np.mean(list(scores.values()), axis=0)
    ways = "As a stack", "Plain mean", "Mean, denoised"
    targets = "Within 0.4 dB", "Not below the plain mean"
    header("`fmd`, PSNR", *ways, "Difference", "With brightness matched", *targets)
    for name, (mean, denoised, stack, matched) in scores.items():
        differences = f"{stack - denoised:+.2f}", f"{matched - denoised:+.2f}"
        verdicts = verdict(matched >= denoised - 0.4), verdict(stack >= mean)
        row(name, stack, mean, denoised, *differences, *verdicts)


def _shares(name: str, measure: Callable[[Denoise], Iterator[Share]]) -> list:
    if name in STACKS:
        make, _, axes, _ = STACKS[name]
        denoise = Denoiser(name, make()[1], axes)
    else:
        denoise = Denoiser(name, stack_events.still_stack(), "TYX")
    borrowed = []

    def default(stack: np.ndarray) -> np.ndarray:
        # A stack that stopped borrowing would pass every check, so the table says whether it did.
        plan = denoise.model.plan(stack, denoise.axes, check="warn", verdict=False, progress=quiet)
        borrowed.append(bool(plan.borrowing.axes))
        return plan.result()

    both = zip(measure(partial(denoise, neighbours="off")), measure(default), strict=True)
    return [
        (own.title, own.ideal, float(off.value), float(own.value), borrowed[-1], own.target)
        for off, own in both
    ]


def _percent(share: float) -> str:
    return f"{round(100 * share, 1) + 0.0:.1f}%"  # adding zero drops the sign of −0.0


def _target(value: float, least: float, most: float) -> tuple[str, str]:
    words = f"≥ {100 * least:g}%" if most == math.inf else f"≤ {100 * most:g}%"
    return words, verdict(least <= value <= most)


def events() -> None:
    header("Share", "Ideal", "Plane by plane", "Default", "Borrowed", "Target", "")
    for name, measure in (
        ("still_cells", stack_events.in_still_scene),
        ("unrelated_pile", stack_events.in_pile),
        ("spectral_cube", stack_events.in_cube),
        ("fixed_pattern", stack_events.of_fixed_pattern),
    ):
        shares = stored.remembered(f"stacks_events_{name}", partial(_shares, name, measure))
        for title, ideal, off, default, borrowed, target in shares:
            cells = f"{ideal:.0%}", _percent(off), _percent(default), "yes" if borrowed else "no"
            row(title, *cells, *(_target(default, *target) if target else ("", "")))


TABLES = {table.__name__: table for table in (quality, still_fields, events)}


def main(
    tables: Annotated[list[str] | None, typer.Argument()] = None,
    measure: bool = False,
    fit: bool = False,
) -> None:
    if unknown := set(tables or ()) - set(TABLES):
        raise SystemExit(f"There is no table {unknown.pop()}. Choose from {', '.join(TABLES)}.")
    if fit:
        stored.forget("stacks/*")
    for name in tables or TABLES:
        if measure or fit:
            stored.forget(f"figures/stacks_{name}_*")
        TABLES[name]()


if __name__ == "__main__":
    typer.run(main)
