"""The results that the verdict is tried on: the default's, and others spoiled on purpose."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import stored
import torch
from data import quiet
from scipy import ndimage, signal
from verdict_scenes import SCENES, Scene

import napari_gcbd as gcbd
from napari_gcbd.denoiser.views import View
from napari_gcbd.model.plan import Plan


@cache
def scene_of(name: str) -> Scene:
    scene = SCENES[name](np.random.default_rng(zlib.crc32(name.encode())))
    return scene._replace(noisy=scene.noisy.astype(np.float32))


def planes_of(name: str) -> gcbd.Planes:
    scene = scene_of(name)
    return gcbd.Planes(scene.noisy, scene.axes, difference=scene.difference)


@lru_cache(maxsize=1)
def plan_of(name: str, grain: str = "auto") -> Plan:
    model = gcbd.fit(image := planes_of(name), preset=stored.BASE, grain=grain, progress=quiet)
    return model.plan(image, check="off", verdict=False, progress=quiet)


def default(name: str, **settings) -> np.ndarray:
    return plan_of(name, **settings).result()


def network_alone(name: str, factor: float = 1, white: bool = False) -> np.ndarray:
    """With nothing given back. It is told this factor on the noise, or that it is white."""
    scene = scene_of(name)
    model = gcbd.fit(scene.noisy, scene.axes, preset=stored.BASE, progress=quiet)
    (denoiser,) = model.denoisers.values()
    planes = scene.noisy.reshape(-1, 1, *scene.noisy.shape[-2:]).astype(float)
    read = [denoiser.read(*denoiser.prepared(plane)) for plane in planes]
    if white:
        spectrum = np.ones_like(denoiser.profile.spectrum)
        denoiser = replace(denoiser, profile=replace(denoiser.profile, spectrum=spectrum))
    with torch.inference_mode():
        told = (denoiser.exposure(own._replace(field=factor * own.field), View()) for own in read)
        noise = torch.cat([denoiser.network(*exposure[:3]) for exposure in told]).numpy()
    noise = noise[..., : planes.shape[2], : planes.shape[3]] * denoiser.profile.units.scale
    return (planes - noise).reshape(scene.noisy.shape)


def blurred(name: str, width) -> np.ndarray:
    return ndimage.gaussian_filter(scene_of(name).noisy, width)


def softened(name: str, width) -> np.ndarray:
    """The default's result, blurred."""
    return ndimage.gaussian_filter(Case(name).result(), width)


def in_part(name: str, part: tuple[slice, ...], width: float = 0, share: float = 1) -> np.ndarray:
    """The default's result, but in one part the input (or a blur of it)."""
    result = Case(name).result()
    result[part] += share * (blurred(name, width) - result)[part]
    return result


def median(name: str, side: int) -> np.ndarray:
    return ndimage.median_filter(scene_of(name).noisy, side)


def drawn_from_chance(name: str, length: float, count: int, sign: int = 1) -> np.ndarray:
    """Where the noise happens to look most like a spot or a line, that is put into the result."""
    result, (y, x) = Case(name).result().astype(float), np.mgrid[-24:25, -24:25]
    turned = (x + 1j * y) * np.exp(1j * np.arange(12) * np.pi / 12)[:, None, None]
    shapes = np.exp(-((turned.real / length) ** 2 + (turned.imag / 1.2) ** 2) / 2)
    removed = sign * (scene_of(name).noisy - result)
    heights = np.array([signal.fftconvolve(removed, s, "valid") / np.sum(s**2) for s in shapes])
    for _ in range(count):
        angle, top, left = np.unravel_index(heights.argmax(), heights.shape)
        result[top : top + 49, left : left + 49] += sign * heights.max() * shapes[angle]
        heights[:, max(0, top - 8) : top + 9, max(0, left - 8) : left + 9] = 0
    return result


def pasted(name: str, snr: float) -> np.ndarray:
    """Spots of which the input has no trace."""
    result, rng = Case(name).result(), np.random.default_rng(0)
    points = np.zeros(result.shape)
    points[*rng.integers(16, min(result.shape) - 16, (2, 5))] = snr * 2 * np.pi**0.5 * 1.5
    sigma = np.sqrt(ndimage.gaussian_filter((scene_of(name).noisy - result) ** 2, 8))
    return result + sigma * ndimage.gaussian_filter(points, 1.5)


def dimmed(name: str, share: float) -> np.ndarray:
    """Of the scene's feature, or else of all that stands above the median."""
    result, feature = Case(name).result(), scene_of(name).feature
    return result - share * (result - np.median(result) if feature is None else feature)


def shifted(name: str, step: tuple[float, ...]) -> np.ndarray:
    return ndimage.shift(Case(name).result(), step, mode="nearest")


def frozen(name: str, share: float) -> np.ndarray:
    result = Case(name).result()
    return result + share * (result.mean(0) - result)


def holed(name: str) -> np.ndarray:
    result = Case(name).result()
    result[70, 30] = np.nan
    return result


CORNER, STRIP = np.s_[:112, -112:], np.s_[-48:, :]
SPOILS: dict[str, Callable[[str], np.ndarray]] = {
    "default": default,
    "nothing given back": network_alone,
    "noise told 0.5 times": partial(network_alone, factor=0.5),
    "noise told 0.7 times": partial(network_alone, factor=0.7),
    "noise told 2.5 times": partial(network_alone, factor=2.5),
    "noise told 4 times": partial(network_alone, factor=4),
    "noise told white": partial(network_alone, white=True),
    "blurred by 0.8": partial(blurred, width=0.8),
    "blurred by 3": partial(blurred, width=3),
    "softened by 1": partial(softened, width=1),
    "softened by 2": partial(softened, width=2),
    "median of 7": partial(median, side=7),
    "blurred in time": partial(softened, width=(1.5, 0, 0)),
    "noise left in a corner": partial(in_part, part=CORNER),
    "half the noise left in a strip": partial(in_part, part=STRIP, share=0.6),
    "texture erased in a corner": partial(in_part, part=CORNER, width=4),
    "grain taken for noise": partial(default, grain="noise"),
    "grain taken for specimen": partial(default, grain="specimen"),
    "fibres drawn from chance": partial(drawn_from_chance, length=8, count=10),
    "spots drawn from chance": partial(drawn_from_chance, length=1.2, count=10),
    "pits drawn from chance": partial(drawn_from_chance, length=1.2, count=10, sign=-1),
    "spots pasted in": partial(pasted, snr=8),
    "dimmed by 30%": partial(dimmed, share=0.3),
    "shifted by half a pixel": partial(shifted, step=(0.3, 0.4)),
    "a frame late": partial(shifted, step=(1, 0, 0)),
    "changes halved": partial(frozen, share=0.5),
    "a pixel lost": holed,
}
# These change a result by a known amount, which even a noisy reference need not confirm.
BAD_AS_MADE = {
    *("fibres drawn from chance", "spots drawn from chance", "pits drawn from chance"),
    *("spots pasted in", "dimmed by 30%", "shifted by half a pixel", "a frame late"),
}
_SPOILED = {
    "nothing given back": (
        *("faint stars", "inclined discs", "wide spots", "tidal tail", "satellite trail"),
        *("faint cells", "lattice", "faint stripes", "emission lines", "still spots"),
    ),
    "noise told 0.5 times": ("fmd Confocal_MICE", "cafos", "small cells", "calcium_2p"),
    "noise told 0.7 times": ("fmd WideField_BPAE_G", "faint stars", "eb3"),
    "noise told 2.5 times": ("fmd Confocal_BPAE_G", "noisy fibres", "tissue", "wide spots"),
    "noise told 4 times": ("fmd TwoPhoton_MICE", "crowded field", "noisy photograph"),
    "noise told white": ("grainy noise", "streaky noise", "radio map", "neutron_ct"),
    "blurred by 0.8": ("seestar_bayer", "sharp stars", "sand", "seestar_bayer, another"),
    "blurred by 3": ("fmd Confocal_BPAE_R", "sarcomeres", "confocal_counts"),
    "softened by 1": ("faint stars", "clean photograph", "fibres"),
    "softened by 2": ("fmd Confocal_FISH", "amateur_m13", "vignette"),
    "median of 7": ("fmd TwoPhoton_BPAE_G", "crowded field", "two-way scan"),
    "blurred in time": ("transits", "deep dips", "calcium", "emission lines"),
    "noise left in a corner": ("fmd Confocal_BPAE_B", "noisier quadrant", "unequal tiles"),
    "half the noise left in a strip": ("fmd WideField_BPAE_R", "subtracted haze", "decam"),
    "texture erased in a corner": (
        "fmd Confocal_MICE",
        "noisy photograph",
        "tissue",
        "fmd Confocal_BPAE_G",
    ),
    "grain taken for noise": ("granulation", "sand", "coarse sand", "sem_fracture", "sstem_vnc"),
    "grain taken for specimen": ("grainy noise", "radio map", "fmd WideField_BPAE_B"),
    "fibres drawn from chance": (
        *("dim tissue", "dim tissue, another", "calcium_2p", "calcium_2p, another"),
        *("decam", "decam, another", "cafos"),
    ),
    "spots drawn from chance": ("pure noise", "fmd WideField_BPAE_B", "amateur_m13", "tem_lowdose"),
    "pits drawn from chance": ("brightfield", "dim tissue, another", "faint cells"),
    "spots pasted in": ("fmd Confocal_FISH", "eb3", "small cells", "stem_haadf"),
    "dimmed by 30%": ("dark spots", "wide dark spots", "long slit", "faint stars", "faint cells"),
    "shifted by half a pixel": ("wide spots", "fmd WideField_BPAE_G", "fmd TwoPhoton_BPAE_B"),
    "a frame late": ("slow spots", "bright somata", "calcium"),
    "changes halved": (
        *("diffusing spots", "crowded somata", "bright somata"),
        *("structured illumination", "coarser stripes"),
    ),
    "a pixel lost": ("confocal_counts", "tissue"),
}


class Case(NamedTuple):
    scene: str
    spoil: str = "default"

    def __str__(self) -> str:
        return f"{self.scene}: {self.spoil}"

    def result(self) -> np.ndarray:
        path = stored.FOLDER / stored.OURS / "verdicts" / f"{self.scene} - {self.spoil}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, SPOILS[self.spoil](self.scene))
        return np.load(path)


CASES = [Case(name) for name in SCENES]
CASES += [Case(name, spoil) for spoil, names in _SPOILED.items() for name in names]
# These scenes, with all that is made from them, were not looked at while the verdict was designed.
HELD_OUT = [case for case in CASES if case.scene in list(SCENES)[2::3]]
