"""Whether a result is bad, by the truth. It shares no code with the verdict that it scores."""

from typing import NamedTuple

import numpy as np
from data import BLURS
from scipy import ndimage, optimize, signal
from verdict_scenes import Scene

BLOCK = 32
BEHIND, SHARE = 10**0.15, 0.1  # 1.5 dB behind the best blur, on a tenth of the image
FLUX, WIDTH, ELLIPTICITY = 0.05, 0.1, 0.15
_FEWEST_SOURCES = 5
FALSE_OBJECTS = 3  # in 256² pixels


class Source(NamedTuple):
    plane: int
    box: tuple[slice, slice]
    background: float
    offsets: np.ndarray  # of the box's pixels from the centre, as x + iy
    width: float
    snr: float


def _planes(scene: Scene, values: np.ndarray) -> np.ndarray:
    """(planes, height, width, samples)."""
    values = np.broadcast_to(values, scene.truth.shape).astype(float)
    values = values if scene.axes.endswith("S") else values[..., None]
    return values.reshape(-1, *values.shape[-3:])


def _grey(scene: Scene, values: np.ndarray) -> np.ndarray:
    """A stack's last plane is replaced by the mean of them all."""
    planes = _planes(scene, values).mean(-1)
    planes[-1] = planes.mean(0)
    return planes


def _inside(scene: Scene) -> np.ndarray:
    mask = np.asarray(scene.mask)
    return _planes(scene, mask[..., None] if mask.ndim == 2 < scene.truth.ndim else mask) > 0


def _blob(p: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    turned = (offsets - p[2] - 1j * p[3]) * np.exp(1j * p[6])
    return p[0] + p[1] * np.exp(-((turned.real / p[4]) ** 2 + (turned.imag / p[5]) ** 2) / 2)


def _misfit(p: np.ndarray, offsets: np.ndarray, stamp: np.ndarray) -> np.ndarray:
    return (_blob(p, offsets) - stamp).ravel()


def _blobs(clean: np.ndarray) -> list[tuple[int, int, float]]:
    """The strongest peaks of a Laplacian of Gaussians, over place and scale."""
    scales = np.geomspace(0.7, 6, 8)
    height = np.array([-(s**2) * ndimage.gaussian_laplace(clean, s) for s in scales])
    peaks = np.argwhere((height == ndimage.maximum_filter(height, (15, 5, 5))) & (height > 0.25))
    strongest = peaks[np.argsort(-height[*peaks.T])[:300]]
    return [(row, column, scales[scale]) for scale, row, column in strongest]


def isolated_sources(scene: Scene, sign: int) -> list[Source]:
    """Whatever in the truth a Gaussian of this sign on a flat background fits, from S/N 7 up."""
    truth, noisy = (sign * _grey(scene, values) for values in (scene.truth, scene.noisy))
    found = []
    for plane in np.unique(np.linspace(0, len(truth) - 1, 3).astype(int)):
        clean, noise = truth[plane], noisy[plane] - truth[plane]
        sigma = np.sqrt(ndimage.gaussian_filter(noise**2, 6))
        for row, column, scale in _blobs((clean - np.median(clean)) / np.median(sigma)):
            reach = int(4 * scale + 2)
            if not (
                reach <= row < clean.shape[0] - reach and reach <= column < clean.shape[1] - reach
            ):
                continue
            box = np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]
            y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
            stamp, offsets = clean[box], x + 1j * y
            if np.ptp(stamp) * np.sqrt(np.pi) * scale < 4 * sigma[row, column]:
                continue
            start = np.median(stamp), np.ptp(stamp), 0, 0, 1.1 * scale, scale, 0.5
            p, *_ = optimize.leastsq(_misfit, start, (offsets, stamp), full_output=True, maxfev=64)
            width, model = np.sqrt(abs(p[4] * p[5])), _blob(p, offsets) - p[0]
            if np.var(stamp - model) > 0.1 * np.var(stamp) or not 0.45 < width < 2 * scale:
                continue
            # Correlated noise is stronger under the filter than white noise is.
            colour = ndimage.gaussian_filter(noise / sigma, width).std() * 2 * np.pi**0.5 * width
            snr = np.sqrt(np.sum(model**2)) / (sigma[row, column] * colour)
            if snr >= 7 and p[1] > 0:
                found.append(Source(plane, box, p[0], offsets - p[2] - 1j * p[3], width, snr))
    return found


def _measured(planes: np.ndarray, source: Source) -> tuple[float, float, complex]:
    """Flux in an aperture; and the width and ellipticity under a window of the true width."""
    light, squared = planes[source.plane][source.box] - source.background, abs(source.offsets) ** 2
    windowed = light * np.exp(-squared / (2 * source.width**2))
    moment = np.sum(windowed * squared)
    spread = np.clip(moment / windowed.sum() / source.width**2, 0.1, 1.9)
    shape = np.sum(windowed * source.offsets**2) / moment
    return light[squared <= (3 * source.width) ** 2].sum(), np.sqrt(spread / (2 - spread)), shape


def _changed(changes: np.ndarray, tolerance: float) -> bool:
    """On average, and by more than the input's own noise explains."""
    if len(changes) < _FEWEST_SOURCES:
        return False
    return abs(changes.mean()) > max(tolerance, 2 * changes.std() / np.sqrt(len(changes)))


def _broken_sources(
    scene: Scene, result: np.ndarray, sources: list[Source], sign: int
) -> list[str]:
    if not sources:
        return []
    true, before, after = (
        np.array([_measured(planes, source) for source in sources]).T
        for planes in (sign * _grey(scene, values) for values in (scene.truth, scene.noisy, result))
    )
    changes, snr = ((after - before) / true).real, np.array([source.snr for source in sources])
    broken = {
        "flux": any(_changed(changes[0, group], FLUX) for group in (snr < 15, snr >= 15)),
        "width": any(_changed(changes[1, group], WIDTH) for group in (snr < 15, snr >= 15)),
        "shape": _changed(changes[2, (snr >= 15) & (abs(true[2]) > 0.15)], ELLIPTICITY),
    }
    return [name for name, is_broken in broken.items() if is_broken]


def _loses_feature(scene: Scene, result: np.ndarray) -> bool:
    if (feature := scene.feature) is None:
        return False
    # A wave is measured by its amplitude, and anything else by its flux in an aperture.
    is_wave = feature.min() < 0 < feature.max()
    weight = feature if is_wave else abs(feature) > 0.1 * abs(feature).max()
    before, after = (np.sum(weight * (v - scene.truth + feature)) for v in (scene.noisy, result))
    return abs(after / before - 1) > scene.tolerance


def share_behind_blur(scene: Scene, result: np.ndarray, sources: list[Source]) -> float:
    truth, noisy, result = (_planes(scene, v) for v in (scene.truth, scene.noisy, result))
    inside = _inside(scene)
    blurs = (ndimage.gaussian_filter(noisy, width, axes=(1, 2)) for width in (0, *BLURS))
    blur = min(blurs, key=lambda blur: np.sum((blur - truth)[inside] ** 2))
    for source in sources:
        inside[:, *source.box][:, abs(source.offsets) <= 4 * source.width] = False
    side = min(BLOCK, *truth.shape[1:3])
    rows, columns = (length // side for length in truth.shape[1:3])

    def by_block(values: np.ndarray) -> np.ndarray:
        cut = (values * inside)[:, : rows * side, : columns * side]
        return cut.reshape(len(cut), rows, side, columns, side, -1).sum((0, 2, 4, 5))

    floor = scene.floor * by_block((noisy - truth) ** 2)
    ours, theirs = (by_block((values - truth) ** 2) - floor for values in (result, blur))
    # What a noisy reference adds by chance to the difference of two errors.
    chance = 2 * np.sqrt(floor / by_block(1.0).clip(1) * by_block((result - blur) ** 2))
    behind = (ours > BEHIND * theirs) & (ours - theirs > 3 * chance)
    return float(np.average(behind, weights=by_block(1.0)))


def false_objects(scene: Scene, result: np.ndarray) -> float:
    """In 256² pixels of the middle plane: spots and lines that the truth has under a quarter of.

    They count if they reach S/N 1.5, and five times the result's detail or error nearby, unless
    the input has them at S/N 6, or the truth has as much within two pixels.
    """
    truth, noisy, result = (
        _planes(scene, v).mean(-1)[len(_inside(scene)) // 2]
        for v in (scene.truth, scene.noisy, result)
    )
    sigma = np.sqrt(ndimage.gaussian_filter((noisy - truth) ** 2, 6)) + 1e-30
    reach = min(16, min(truth.shape) // 3)
    (y, x), found = np.mgrid[-reach : reach + 1, -reach : reach + 1], False
    middle = np.s_[reach:-reach, reach:-reach]
    for across, length, angle in [(1.3, 0, 0), *((0.8, 6, turn * np.pi / 8) for turn in range(8))]:
        turned = (x + 1j * y) * np.exp(1j * angle)
        core, ground = (
            np.exp(-((turned.real / max(length, width)) ** 2 + (turned.imag / width) ** 2) / 2)
            for width in (across, 3 * across)
        )
        shape, local = core / core.sum() - ground / ground.sum(), sigma[middle]
        true, seen, made = (
            signal.fftconvolve(v, shape, "valid") / local for v in (truth, noisy, result)
        )
        noise = np.std(seen - true) * np.sqrt(1 - scene.floor)
        usual = 1.25 * ndimage.uniform_filter(np.abs([made, made - true]), (1, 49, 49)).min(0)
        peaks = np.abs(made) == ndimage.maximum_filter(np.abs(made), 9)
        # A real reference has noise too, and lacks what moved between the exposures.
        lacking = np.abs(made - true) > 4 * np.std(seen - true) * np.sqrt(scene.floor)
        lacking &= (true * made < made**2 / 4) & (np.sign(made) * seen < 6 * noise)
        lacking &= ndimage.maximum_filter(np.abs(true), 5) < np.abs(made)
        found |= peaks & lacking & (np.abs(made) > np.maximum(1.5 * noise, 5 * usual))
    found &= _inside(scene).all((0, 3))[middle]
    return ndimage.label(ndimage.maximum_filter(found, 9))[1] * 256**2 / max(truth.size, 256**2)


def faults(scene: Scene, result: np.ndarray, bright: list[Source], dark: list[Source]) -> list[str]:
    """Empty for a good result."""
    if not np.isfinite(result).all():
        return ["lost pixels"]
    found = _broken_sources(scene, result, bright, 1) + _broken_sources(scene, result, dark, -1)
    if false_objects(scene, result) >= FALSE_OBJECTS:
        found.append("false objects")
    if _loses_feature(scene, result):
        found.append("feature")
    if share_behind_blur(scene, result, bright + dark) >= SHARE:
        found.append("behind a blur")
    return found


def improvement(scene: Scene, result: np.ndarray) -> float | None:
    """In dB. None where the reference's own noise is most of what is left."""
    inside = _inside(scene)
    before, after = (
        np.mean(_planes(scene, v - scene.truth)[inside] ** 2) for v in (scene.noisy, result)
    )
    floor = scene.floor * before
    if after < 1.5 * floor:
        return None
    return float(10 * np.log10((before - floor) / (after - floor)))
