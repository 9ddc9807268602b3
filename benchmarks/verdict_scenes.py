"""Noisy images with a known truth, on which the verdict is tried: real sets, and simulations."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import scenes
from data import FOLDER, Pair, pairs
from scipy import ndimage, signal

SIDE = 256
FRAMES = {"fmd": 50, "eb3": 19}  # that a reference is the mean of
AS_NOISY = ("stem_haadf", "twomass")  # their references are second exposures


class Scene(NamedTuple):
    noisy: np.ndarray
    truth: np.ndarray
    axes: str = "YX"
    mask: np.ndarray | bool = True
    floor: float = 0.0  # the reference's own noise, as a share of the input's squared error
    # A part of the truth, and the share of it that a result may lose.
    feature: np.ndarray | None = None
    tolerance: float = 0.1


def as_bright_as(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Frames of one field differ by up to 20% in brightness, which is signal and not noise."""
    smooth = (ndimage.uniform_filter(image, 5).ravel() for image in (reference, frame))
    scene = np.polyval(np.polyfit(*smooth, 1), reference)
    light = scene - scene.min()
    gap, around = (ndimage.gaussian_filter(image, 24) for image in (frame - scene, light))
    return scene + light * gap / around


def truth_of(name: str, pair: Pair) -> tuple[np.ndarray, float]:
    """As well as the reference gives it, and the floor."""
    frame, reference = pair.noisy.astype(float), pair.reference.astype(float)
    if name == "fmd":  # the frame is one of those averaged
        reference = (FRAMES[name] * reference - frame) / (FRAMES[name] - 1)
    if name in FRAMES:
        return as_bright_as(frame, reference), 1 / FRAMES[name]
    return reference, 0.5 if name in AS_NOISY else pair.floor / pair.error(frame)


def real(name: str, pattern: str, rng) -> Scene:
    pair = next(pairs(name, f"{pattern}.*"))
    truth, floor = truth_of(name, pair)
    if name == "muse_cube":
        return Scene(pair.noisy[200:296], truth[200:296], "ZYX")
    height = SIDE**2 // min(SIDE, truth.shape[1])
    top, left = (max(0, n - m) // 4 * 2 for n, m in zip(truth.shape, (height, SIDE), strict=False))
    crop = np.s_[top : top + height, left : left + SIDE]
    return Scene(pair.noisy[crop], truth[crop], "YXS"[: truth.ndim], pair.mask[crop], floor)


def _gaussian(rng, truth: np.ndarray, sigma: float = 1, axes: str = "YX", **more) -> Scene:
    return Scene(rng.normal(truth, sigma), truth, axes, **more)


def _photons(rng, truth: np.ndarray, axes: str = "YX", **more) -> Scene:
    return Scene(rng.poisson(truth).astype(np.float32), truth, axes, **more)


def _texture(rng, width, side: int = SIDE) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal((side, side)), width)
    return field / field.std()


def _spots(rng, fwhm: float, ratio: float = 1, side: int = SIDE, step: int = 28) -> np.ndarray:
    """One array for each spot, with a matched-filter S/N of one in noise of sigma one."""
    y, x = np.indices((side, side))
    spots = []
    for row, column in np.ndindex(side // step, side // step):
        top, left = (np.array([row, column]) + 0.5) * step + rng.uniform(-4, 4, 2)
        turned = (x - left + 1j * (y - top)) * np.exp(1j * rng.uniform(0, np.pi))
        spot = np.exp(-(turned.real**2 + (turned.imag / ratio) ** 2) / (2 * (fwhm / 2.355) ** 2))
        spots.append(spot / np.sqrt(np.sum(spot**2)))
    return np.array(spots)


def sources(rng, fwhm: float, snrs: tuple[float, float], ratio: float = 1) -> Scene:
    spots = _spots(rng, fwhm, ratio)
    return _gaussian(rng, 100 + np.tensordot(np.geomspace(*snrs, len(spots)), spots, 1))


def trail(rng, snr: float, curvature: float = 0) -> Scene:
    y, x = np.indices((SIDE, SIDE)) - SIDE / 2
    across = (y - rng.uniform(0.2, 0.8) * x - curvature * x**2) * 0.9
    line = np.exp(-(across**2) / (2 * 1.3**2)) * (np.abs(x) < (40 if curvature else SIDE))
    line *= snr / np.sqrt(np.sum(line**2))
    return _gaussian(rng, 100 + scenes.star_field(rng, SIDE, 20) + line, feature=line)


def lattice(rng, period: float, amplitude: float, both_ways: bool = True) -> Scene:
    y, x = np.indices((SIDE, SIDE))
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0.1, 0.7)) * 2 * np.pi / period
    waves = amplitude * (np.cos(turned.real) + both_ways * np.cos(turned.imag)) / (1 + both_ways)
    return _gaussian(rng, 50 + 2 * _texture(rng, 20) + waves, feature=waves)


def sarcomeres(rng) -> Scene:
    phase = np.arange(SIDE) * 2 * np.pi / 9 + 2 * _texture(rng, (6, 25))
    return _photons(rng, 4 + 12 * (1 + np.cos(phase)) * (_texture(rng, (5, 60)) > -0.7))


def faint_cells(rng) -> Scene:
    cells = (scenes.small_cells(rng, SIDE)[1] - 3) / 30
    return _photons(rng, 0.5 + 0.9 * cells)


def uneven(make: Callable, rng) -> Scene:
    truth, factor = make(rng)
    step = len(truth) // 192 if len(truth) > 320 else 1  # the specimens are binned
    truth, factor = truth[::step, ::step], factor[::step, ::step]
    return Scene(*scenes.exposed(rng, truth, factor, make is scenes.shallow_rim))


def two_way_scan(rng) -> Scene:
    truth = scenes.specimen(side=SIDE) / 3 + 2
    truth[1::2] = np.roll(truth[1::2], 3, axis=1)
    return _photons(rng, truth)


def picture(path: str, sigma: float, rng) -> Scene:
    truth = iio.imread(FOLDER / "clean" / path).astype(float)[:SIDE, :SIDE]
    return _gaussian(rng, truth, sigma, "YXS"[: truth.ndim])


def clean_picture(path: str, rng) -> Scene:
    """Its own grain is smoothed away, so that its only noise is the rounding to 8 bits."""
    truth, axes = picture(path, 0, rng)[1:3]
    truth = ndimage.gaussian_filter(truth, 0.7, axes=(0, 1))
    return Scene(truth.round(), truth, axes)


def even_texture(rng, width, noise: float) -> Scene:
    return _gaussian(rng, 100 + 10 * _texture(rng, width), 10 * noise)


def fibres(rng, noise: float) -> Scene:
    one, other = _texture(rng, (0.8, 6)), _texture(rng, (6, 0.8))
    truth = ndimage.rotate(
        np.where(_texture(rng, 30) > 0, one, other), 25, reshape=False, mode="wrap"
    )
    return _gaussian(rng, 100 + 10 * truth, 10 * noise)


def crowded(rng) -> Scene:
    stars = rng.pareto(1.5, (SIDE, SIDE)).clip(max=300) * (rng.random((SIDE, SIDE)) < 0.1)
    return _photons(rng, 50 + 200 * ndimage.gaussian_filter(stars, 1.2))


def emission_lines(rng, snr: float) -> Scene:
    spots = _spots(rng, 3, side=96, step=19)
    lines = np.exp(-((np.arange(24) - rng.uniform(4, 20, (len(spots), 1))) ** 2) / (2 * 1.1**2))
    lines *= snr / np.linalg.norm(lines, axis=1, keepdims=True)
    cube = np.tensordot(lines.T, spots, 1)
    return _gaussian(rng, 10 + cube, axes="ZYX", feature=cube)


def light_curves(rng, snr: float, depth: float) -> Scene:
    spots = snr * _spots(rng, 3, side=96, step=19)
    dips = -depth * np.tensordot(rng.random((24, len(spots))) < 0.12, spots, 1)
    feature = dips if depth else None
    return _gaussian(rng, 100 + spots.sum(0) + dips, axes="TYX", feature=feature, tolerance=0.05)


def calcium(rng) -> Scene:
    cells = _spots(rng, 8, side=64, step=21)
    spikes = signal.lfilter([1], [1, -0.85], rng.random((64, len(cells))) < 0.04, axis=0)
    cells /= cells.max()
    transients = np.tensordot(spikes, cells, 1)
    resting = 0.8 + 1.5 * cells.sum(0)
    return _photons(rng, resting + transients, "TYX", feature=transients, tolerance=0.05)


def specimen_stack(rng, axes: str) -> Scene:
    """Along Z the gain rises, and along T the noise is Gaussian."""
    field = scenes.specimen(side=512)
    truth = np.stack([field[200 + i : 312 + i, 200:312] / 6 + 2 for i in range(12)])
    if axes == "TYX":
        return _gaussian(rng, truth, 4, axes)
    gain = np.linspace(1, 3, len(truth))[:, None, None]
    return Scene(gain * rng.poisson(truth), gain * truth, axes)


def correlated_noise(rng, width) -> Scene:
    truth = scenes.specimen("Confocal_MICE_1", SIDE)
    return Scene(truth + 12 * _texture(rng, width), truth)


_FMD = [
    f"{kind}_{what}"
    for kind, specimens in (
        ("Confocal", ("BPAE_B", "BPAE_G", "BPAE_R", "FISH", "MICE")),
        ("TwoPhoton", ("BPAE_B", "BPAE_G", "BPAE_R", "MICE")),
        ("WideField", ("BPAE_B", "BPAE_G", "BPAE_R")),
    )
    for what in specimens
]
_REAL = {f"fmd {name}": ("fmd", f"{name}_4") for name in _FMD} | {
    name: (name, "*")
    for name in (
        *("cafos", "eb3", "amateur_m13", "brightfield", "calcium_2p", "confocal_counts", "decam"),
        *("microobservatory", "muse_cube", "neutron_ct", "seestar_bayer", "stem_haadf"),
        *("twomass", "xray_rosat", "cc15", "polyu"),
    )
}
_REAL |= {
    "confocal_counts, another": ("confocal_counts", "cell_4"),
    "cc15, another": ("cc15", "d800_iso6400_1"),
    "polyu, another": ("polyu", "Sony_4_200*"),
    "polyu, a third": ("polyu", "*bicycle"),
    "seestar_bayer, another": ("seestar_bayer", "NGC7023"),
}
SCENES: dict[str, Callable[..., Scene]] = {
    **{name: partial(real, *which) for name, which in _REAL.items()},
    "small cells": lambda rng: Scene(*scenes.small_cells(rng)),
    "noisier quadrant": partial(uneven, scenes.quadrant),
    "vignette": partial(uneven, scenes.vignette),
    "subtracted haze": partial(uneven, scenes.subtracted_haze),
    "unequal tiles": partial(uneven, scenes.unequal_tiles),
    "shallow rim": partial(uneven, scenes.shallow_rim),
    "radio map": lambda rng: Scene(*scenes.radio_map(rng, SIDE)),
    "faint stars": partial(sources, fwhm=3, snrs=(7, 20)),
    "sharp stars": partial(sources, fwhm=1.2, snrs=(15, 200)),
    "wide spots": partial(sources, fwhm=6, snrs=(8, 60)),
    "inclined discs": partial(sources, fwhm=6, snrs=(15, 25), ratio=0.45),
    "tidal tail": partial(trail, snr=9, curvature=0.004),
    "satellite trail": partial(trail, snr=14),
    "faint cells": faint_cells,
    "lattice": partial(lattice, period=5, amplitude=1.2),
    "faint stripes": partial(lattice, period=8, amplitude=0.15, both_ways=False),
    "sarcomeres": sarcomeres,
    "pure noise": lambda rng: _gaussian(rng, np.full((SIDE, SIDE), 100.0)),
    "two-way scan": two_way_scan,
    "clean photograph": partial(clean_picture, "open/skimage/camera.png"),
    "histology": partial(clean_picture, "open/histology/skin_he.png"),
    "noisy photograph": partial(picture, "bsd68/test010.png", 25),
    "sand": partial(even_texture, width=0.8, noise=0.1),
    "coarse sand": partial(even_texture, width=1.2, noise=0.3),
    "tissue": partial(even_texture, width=1.5, noise=1),
    "fibres": partial(fibres, noise=0.2),
    "noisy fibres": partial(fibres, noise=1),
    "crowded field": crowded,
    "grainy noise": partial(correlated_noise, width=0.8),
    "streaky noise": partial(correlated_noise, width=(0, 2)),
    "emission lines": partial(emission_lines, snr=9),
    "transits": partial(light_curves, snr=15, depth=0.15),
    "deep dips": partial(light_curves, snr=8, depth=0.6),
    "still spots": partial(light_curves, snr=4, depth=0),
    "calcium": calcium,
    "gain rising with depth": partial(specimen_stack, axes="ZYX"),
    "Gaussian time series": partial(specimen_stack, axes="TYX"),
}
