"""Many instruments, and noise that changes across the image, beside the best blur and BM3D."""

import numpy as np
import scenes
import stored
from data import Pair, header, pairs, quiet, row, simulated
from peers.catalogue import INSTRUMENTS
from stored import BASE, BASE_ALONE, OURS

import napari_gcbd as gcbd

UNEVEN = {
    "Stars, with one quadrant twice as noisy": scenes.quadrant,
    "A flat-fielded vignette": scenes.vignette,
    "Haze that was subtracted": scenes.subtracted_haze,
    "Tiles of unequal exposure": scenes.unequal_tiles,
    "Drizzled stars with a shallow rim": scenes.shallow_rim,
}


def _mean_gain(chosen: list[Pair], results: list[np.ndarray | None]) -> float | str:
    if any(result is None for result in results):
        return ""
    gain = np.mean([pair.gain(result) for pair, result in zip(chosen, results, strict=True)])
    return gain if np.isfinite(gain) else "at the floor"


def _error_ratio(chosen: list[Pair], ours: list[np.ndarray], theirs: list) -> str:
    ratios = [p.error(a) / p.error(b) for p, a, b in zip(chosen, ours, theirs, strict=True)]
    return f"{np.mean(ratios):.3f}"


def real_sets() -> None:
    header(
        *("Gain in dB", "Images", "Best blur", "BM3D + VST", "Base weights", "**`standard`**"),
        "Its squared error over the blur's",
    )
    for name in INSTRUMENTS:
        chosen = list(pairs(name))
        results = [[pair.best_blur() for pair in chosen]]
        for method in ("bm3d_vst", BASE_ALONE, OURS):
            results.append([stored.result(method, name, pair) for pair in chosen])
        ratio = _error_ratio(chosen, results[-1], results[0])
        row(f"`{name}`", len(chosen), *(_mean_gain(chosen, own) for own in results), ratio)


def _denoised(pair: Pair, **told: object) -> np.ndarray:
    return gcbd.denoise(pair.noisy, preset=BASE, verdict=False, progress=quiet, **told)


def uneven_noise() -> None:
    """Each quarter of the pixels, by their noise, against the same scene with that everywhere."""
    header(
        "Gain in dB",
        "Best blur",
        "GCBD",
        "Told the variance",
        "Worst part, against even",
    )
    for name, scene in UNEVEN.items():
        rng, drizzled = np.random.default_rng(1), scene is scenes.shallow_rim
        truth, factor = scene(rng)
        pair = simulated(name, *scenes.exposed(rng, truth, factor, drizzled))
        result, edges, losses = _denoised(pair), np.quantile(factor, (0.25, 0.5, 0.75)), []
        for part in (np.digitize(factor, edges, right=True) == i for i in range(4)):
            if part.any():
                # Its own pixels keep their noise, so that chance does not decide the comparison.
                others, _ = scenes.exposed(rng, truth, np.median(factor[part]), drizzled)
                even = pair._replace(noisy=np.where(part, pair.noisy, others), mask=part)
                losses.append(even.gain(result) - even.gain(_denoised(even)))
        told = _denoised(pair, variance=truth * factor)
        row(name, *(pair.gain(own) for own in (pair.best_blur(), result, told)), min(losses))


def _through_anscombe(pair: Pair) -> np.ndarray:
    """Told that the pixels are counts. The inverse is the asymptotically unbiased one."""
    stable = gcbd.denoise(
        2 * np.sqrt(pair.noisy + 3 / 8), preset=BASE, verdict=False, progress=quiet
    )
    return (stable / 2) ** 2 - 1 / 8


def hard_scenes() -> None:
    header("Gain in dB", "Best blur", "GCBD", "Inside an Anscombe transform")
    cells = simulated("cells", *scenes.small_cells(np.random.default_rng(1)))
    results = cells.best_blur(), _denoised(cells), _through_anscombe(cells)
    row("Small cells of up to 33 photons, on 3", *map(cells.gain, results))
    radio = simulated("radio", *scenes.radio_map(np.random.default_rng(1)))
    blur = radio.gain(radio.best_blur())
    row("A radio map with no beam in its header", blur, radio.gain(_denoised(radio)), "")
    told = _denoised(radio, grain="noise")
    row('The same, with `grain="noise"`', blur, radio.gain(told), "")
