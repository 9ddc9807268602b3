"""The results that the verdict is tried on: the default's, and others spoiled on purpose."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import stored
import torch
from data import quiet
from scipy import ndimage
from verdict_scenes import SCENES, Scene

import napari_gcbd as gcbd


@cache
def scene_of(name: str) -> Scene:
    scene = SCENES[name](np.random.default_rng(zlib.crc32(name.encode())))
    return scene._replace(noisy=scene.noisy.astype(np.float32))


def default(name: str) -> np.ndarray:
    scene = scene_of(name)
    return gcbd.denoise(scene.noisy, scene.axes, preset=stored.BASE, verdict=False, progress=quiet)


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
        told = (denoiser.exposure(own._replace(field=factor * own.field), (0, 0)) for own in read)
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
HELD_OUT = CASES[2::3]  # these were not looked at while the verdict was designed
