"""Noisy images with a known truth, on which the verdict is tried: real sets, and simulations."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import imageio.v3 as iio
import invention
import movie_scenes
import numpy as np
import scenes
import spikes
from data import FOLDER, Pair, pairs
from scipy import ndimage, signal, spatial

SIDE = 256
FRAMES = {"fmd": 50, "eb3": 19}  # that a reference is the mean of
AS_NOISY = ("stem_haadf", "twomass", "xray_ct")  # their references are second exposures


class Scene(NamedTuple):
    noisy: np.ndarray
    truth: np.ndarray
    axes: str = "YX"
    mask: np.ndarray | bool = True
    floor: float = 0.0  # the reference's own noise, as a share of the input's squared error
    # A part of the truth, and the share of it that a result may lose.
    feature: np.ndarray | None = None
    tolerance: float = 0.1
    difference: np.ndarray | None = None  # of its two halves, as `combine` gives it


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
    if name == "sim_raw":  # its reference is a longer exposure
        return Scene(pair.noisy[0], truth[0])
    height = SIDE**2 // min(SIDE, truth.shape[1])
    top, left = (max(0, n - m) // 4 * 2 for n, m in zip(truth.shape, (height, SIDE), strict=False))
    crop = np.s_[top : top + height, left : left + SIDE]
    return Scene(pair.noisy[crop], truth[crop], "YXS"[: truth.ndim], pair.mask[crop], floor)


def two_frames(field: str, rng) -> Scene:
    """The mean of two real frames, which knows their difference."""
    first, second = (next(pairs("fmd", f"{field}_{number}.*")) for number in (1, 2))
    one, other, reference = (1.0 * own[128:-128, 128:-128] for own in (first[1], *second[1:3]))
    mean = (one + other) / 2
    truth = as_bright_as(mean, (FRAMES["fmd"] * reference - 2 * mean) / (FRAMES["fmd"] - 2))
    return Scene(mean, truth, floor=2 / FRAMES["fmd"], difference=(one - other) / 2)


def dealt_movie(rng) -> Scene:
    movie, crop = movie_scenes.split_confocal(), np.s_[:16, 64:192, 64:192]
    return Scene(movie.noisy[crop], 1.0 * movie.truth[crop], "TYX", floor=0.5)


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


def dark_spots(rng, fwhm: float, snrs: tuple[float, float]) -> Scene:
    spots = _spots(rng, fwhm)
    depths = np.tensordot(np.geomspace(*snrs, len(spots)), spots, 1)
    return _gaussian(rng, 100 - depths, feature=-depths)


def long_slit(rng, snr: float) -> Scene:
    """A trace along the rows, under the sky's lines."""
    y, x = np.indices((96, SIDE))
    trace = np.exp(-((y - 50 - x / 200) ** 2) / (2 * 1.5**2))
    trace *= snr / np.linalg.norm(trace)
    sky = ndimage.gaussian_filter1d(40.0 * (rng.random(SIDE) < 0.03), 1.2)
    return _gaussian(rng, 20 + sky + trace, feature=trace)


def white_stars_in_colour(rng) -> Scene:
    truth = 100 + np.stack([scenes.star_field(rng, SIDE, 8)] * 3, -1)
    return Scene(truth + invention.stacked_noise(rng, SIDE, 6), truth, "YXS")


def granulation(rng, cell: int) -> Scene:
    """Bright cells between dark lanes: 4% of contrast under 1% of noise."""
    seeds = rng.uniform(0, SIDE, (SIDE**2 // cell**2, 2))
    distances, _ = spatial.KDTree(seeds).query(np.indices((SIDE, SIDE)).transpose(1, 2, 0), 2)
    cells = ndimage.gaussian_filter(np.tanh(3 * np.diff(distances)[..., 0] / cell), 1.1)
    return _photons(rng, 1e4 * (1 + 0.04 * (cells - cells.mean()) / cells.std()))


def micrograph(pattern: str, rng) -> Scene:
    """Made smaller, which averages most of its own noise away."""
    whole = 1.0 * iio.imread(min((FOLDER / "unpaired/textures").glob(pattern)))
    truth = ndimage.gaussian_filter(whole, 0.7)[::2, ::2][:SIDE, :SIDE]
    return _gaussian(rng, truth, 0.25 * np.std(truth - ndimage.uniform_filter(truth, 9)))


def spiked(make: Callable, rng) -> Scene:
    truth = 100 + spikes.stars(rng, 3)
    return Scene(rng.normal(truth) + make(rng), truth)


def with_fill_value(rng) -> Scene:
    scene = Scene(*scenes.small_cells(rng))
    scene.noisy[40, 50] = -1e30
    return scene._replace(mask=scene.noisy >= 0)


def rolling_bands(rng) -> Scene:
    truth = 30 * movie_scenes.calcium(3, 24, 80)[0].truth
    bands = 3 * np.sin(2 * np.pi * (np.arange(80)[:, None] / 11.3 + rng.random((24, 1, 1))))
    return Scene(rng.normal(truth + bands, 3), truth, "TYX")


def diffusing_spots(rng, snr: float, step: float) -> Scene:
    start = 12 + 24 * np.indices((4, 4)).reshape(2, 1, -1, 1)
    places = start + np.cumsum(rng.normal(0, step, (2, 24, 16, 1)), 1)
    down, across = np.exp(-((np.arange(96) - places) ** 2) / (2 * 1.3**2))
    spots = snr * (10 / np.pi) ** 0.5 / 1.3 * down.mT @ across
    return _photons(rng, 10 + spots, "TYX", feature=spots - spots.mean(0))


def crowded_somata(rng, photons: float, read_noise: float) -> Scene:
    """Transients of ΔF/F 0.5, of which four fifths must be kept."""
    centres = 8 + 12 * np.indices((5, 5)).reshape(2, -1, 1, 1) + rng.uniform(-2, 2, (2, 25, 1, 1))
    masks = np.hypot(*(np.indices((64, 64))[:, None] - centres)) < 4.5
    cells = photons * ndimage.gaussian_filter(1.0 * masks, (0, 0.8, 0.8))
    traces = signal.lfilter([0.5], [1, -0.88], rng.random((128, 25)) < 0.015, axis=0)
    transients = np.tensordot(traces, cells, 1)
    truth = photons / 2 + cells.sum(0) + transients
    noisy = rng.normal(rng.poisson(truth), read_noise)
    return Scene(noisy, truth, "TYX", feature=transients - transients.mean(0), tolerance=0.2)


def structured_illumination(rng, period: float) -> Scene:
    """Three angles of three phases."""
    (y, x), light = np.indices((128, 128)), 1 + scenes.small_cells(rng, 128)[1]
    turns = [(y * np.sin(angle) + x * np.cos(angle)) / period for angle in (0.3, 1.35, 2.4)]
    phases = np.repeat(turns, 3, axis=0) + np.arange(9)[:, None, None] / 3
    stripes = 0.25 * light * np.cos(2 * np.pi * phases)
    return _photons(rng, light + stripes, "TYX", feature=stripes, tolerance=0.15)


def _of_movie(make: Callable[[], movie_scenes.Movie], rng) -> Scene:
    return Scene(*make()[:3])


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
    "confocal_counts, a third": ("confocal_counts", "cell_2"),
    "cc15, a third": ("cc15", "d600_iso3200_2"),
    "cc15, a fourth": ("cc15", "d800_iso1600_3"),
    "calcium_2p, another": ("calcium_2p", "frame_15"),
    "decam, another": ("decam", "z"),
    "stem_haadf, another": ("stem_haadf", "grating_2"),
    "twomass, another": ("twomass", "strip_3"),
    "tem_lowdose, another": ("tem_lowdose", "val"),
}
_REAL |= {
    name: (name, "*")
    for name in ("afm_retrace", "colour_stack", "sim_raw", "tem_lowdose", "xray_ct")
}
REAL: dict[str, Callable[..., Scene]] = {  # their noise is an instrument's
    **{name: partial(real, *which) for name, which in _REAL.items()},
    **{f"two frames of {name}": partial(two_frames, name) for name in _FMD[1::2]},
    "confocal movie": dealt_movie,
}
SCENES: dict[str, Callable[..., Scene]] = {
    **REAL,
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
    "dim tissue": lambda rng: Scene(*invention.dim_tissue(rng, 2, 3.5, 0.35, SIDE)),
    "white stars in colour": white_stars_in_colour,
    "dim tissue, another": lambda rng: Scene(*invention.dim_tissue(rng, 5, 5, 0, SIDE)),
    "dark spots": partial(dark_spots, fwhm=3, snrs=(7, 12)),
    "long slit": partial(long_slit, snr=13),
    "wide dark spots": partial(dark_spots, fwhm=5, snrs=(8, 30)),
    "granulation": partial(granulation, cell=6),
    **{
        name: partial(micrograph, f"{name}/*.png")
        for name in ("histology_kidney", "phase_monolayer", "sem_fracture", "solar_granulation")
    },
    "sstem_vnc": partial(micrograph, "sstem_vnc/*.png"),
    "hot pixels": partial(spiked, spikes.hot_pixels),
    "a fill value": with_fill_value,
    "cosmic rays": partial(spiked, spikes.tracks),
    "long streaks of noise": partial(correlated_noise, width=(0, 8)),
    "rolling bands": rolling_bands,
    "slow spots": partial(diffusing_spots, snr=12, step=0.5),
    "diffusing spots": partial(diffusing_spots, snr=7, step=1),
    "crowded somata": partial(crowded_somata, photons=1, read_noise=1.5),
    "bright somata": partial(crowded_somata, photons=4, read_noise=0),
    "structured illumination": partial(structured_illumination, period=4.3),
    "still movie": partial(_of_movie, partial(movie_scenes.still, frames=24, side=96)),
    "shaken movie": partial(_of_movie, partial(movie_scenes.still, 2, 0.5, 24, 96)),
    "nuclei in depth": partial(_of_movie, movie_scenes.nuclei),
    "coarser stripes": partial(structured_illumination, period=6.1),
}
