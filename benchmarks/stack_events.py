"""Does a denoiser keep what happens in a plane in that plane?

A stack is denoised with and without an event. The two share their noise, but for the event's own
photons, so their difference is what the denoiser made of the event.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import simulated_stacks as simulated
from simulated_stacks import GAIN, SIDE, expose, noise_sigma, spots

Denoise = Callable[[np.ndarray], np.ndarray]

FRAMES, EXPOSURES = 16, 1
SPACING, APERTURE = 32, 4  # pixels between events, and the radius in which their flux is summed
KEPT, BESIDE = (0.9, math.inf), (-0.05, 0.05)


class Share(NamedTuple):
    title: str
    value: float
    ideal: float
    target: tuple[float, float] | None = None  # least and most


def _with_photons(noisy: np.ndarray, photons: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sum of Poisson counts is one too, so this is a true exposure of the brighter scene."""
    return noisy + np.rint(GAIN * rng.poisson(photons)).astype(noisy.dtype)


def still_stack(exposure: int = 0) -> np.ndarray:
    photons = np.broadcast_to(simulated.still_cells(), (FRAMES, SIDE, SIDE))
    return expose(photons, np.random.default_rng([exposure, 3])).noisy


class StillScene:
    """Cells that stand still, with a grid of sites for events on them and between them."""

    def __init__(self, denoise: Denoise) -> None:
        self.denoise, self.rng = denoise, np.random.default_rng(0)
        self.photons = simulated.still_cells()
        self.sigma = noise_sigma(self.photons)
        self.sites = np.array(list(product(range(SPACING // 2, SIDE, SPACING), repeat=2)))
        distance = np.linalg.norm(np.indices((SIDE, SIDE)).T - self.sites[:, None, None], axis=-1)
        self.discs = (distance <= APERTURE).transpose(0, 2, 1)
        self.stacks = [still_stack(exposure) for exposure in range(EXPOSURES)]
        self.results = [denoise(stack) for stack in self.stacks]

    def response(
        self, event: np.ndarray, steady: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """What the event's photons add to the input and to the result, over all the exposures."""
        added, seen = np.zeros((2, *event.shape))
        for stack, result in zip(self.stacks, self.results, strict=True):
            if steady is not None:
                stack = _with_photons(stack, steady, self.rng)
                result = self.denoise(stack)
            lit = _with_photons(stack, event, self.rng)
            added += lit - stack
            seen += self.denoise(lit) - result
        return added, seen

    def spots(self, centres: np.ndarray, peak: float) -> np.ndarray:
        """With peaks in units of the noise under them."""
        return spots(SIDE, centres, peak * self.sigma[tuple(centres.T)])

    def flashes(self, peak: float, frames: np.ndarray) -> np.ndarray:
        """A spot at each site, in that site's frame alone."""
        return np.stack([self.spots(self.sites[frames == t], peak) for t in range(FRAMES)])

    def flux(self, stack: np.ndarray, frames: np.ndarray) -> float:
        """Summed over the sites, each in its own frame if the stack has it."""
        sites = zip(frames, self.discs, strict=True)
        return sum(stack[t][disc].sum() for t, disc in sites if 0 <= t < FRAMES)

    def kept_and_beside(
        self, added: np.ndarray, seen: np.ndarray, frames: np.ndarray
    ) -> tuple[float, float]:
        before, now, after = (self.flux(seen, frames + lag) for lag in (-1, 0, 1))
        return now / self.flux(added, frames), (before + after) / self.flux(added, frames)

    def some_frames(self) -> np.ndarray:
        return self.rng.integers(2, FRAMES - 2, len(self.sites))


def _one_frame_spots(scene: StillScene) -> Iterator[Share]:
    cases = [(f"Spot of {peak} σ", peak, scene.some_frames()) for peak in (2, 3, 5, 10, 30)]
    ends = np.resize([0, FRAMES - 1], len(scene.sites))
    for title, peak, frames in [*cases, ("Spot of 10 σ, first or last frame", 10, ends)]:
        kept, beside = scene.kept_and_beside(*scene.response(scene.flashes(peak, frames)), frames)
        yield Share(f"{title}: flux kept", kept, 1, KEPT if peak == 10 else None)
        yield Share(f"{title}: in the frames beside", beside, 0, BESIDE if peak == 10 else None)


def _steps(scene: StillScene) -> Iterator[Share]:
    """As a share of the step where it has settled, so that a soft edge does not count as lag."""
    first, discs = FRAMES // 2, scene.discs.any(0)
    on = (np.arange(FRAMES) >= first)[:, None, None]
    for title, step, where in (
        ("Whole frame steps up by 20%", 0.2 * scene.photons, np.ones_like(discs)),
        (f"Disc of radius {APERTURE} steps up by 3 σ", 3 * scene.sigma * discs, discs),
    ):
        added, seen = (stack[:, where].sum(1) for stack in scene.response(on * step))
        whole = added[first] * seen[-4:].sum() / added[-4:].sum()
        yield Share(f"{title}: last frame before", seen[first - 1] / whole, 0, BESIDE)
        yield Share(f"{title}: first frame after", seen[first] / whole, 1, KEPT)


def _trail(scene: StillScene) -> Iterator[Share]:
    """Each frame's response is fitted as a sum of the spots where they are, were and will be."""
    starts = scene.sites[::2]
    path = np.stack([scene.spots(np.add(starts, (0, 3 * t)), 10) for t in range(FRAMES)])
    _, seen = scene.response(path)
    places = np.stack([path[2 + lag : FRAMES - 2 + lag].ravel() for lag in range(-2, 3)], axis=1)
    weights = np.linalg.lstsq(EXPOSURES * GAIN * places, seen[2:-2].ravel(), rcond=None)[0]
    title = "Spot of 10 σ moving 3 px a frame"
    yield Share(f"{title}: where it is", weights[2], 1)
    yield Share(f"{title}: where it was", weights[:2].sum(), 0, BESIDE)
    yield Share(f"{title}: where it will be", weights[3:].sum(), 0, BESIDE)


def _dips(scene: StillScene) -> Iterator[Share]:
    """The event is the light that fills the dip."""
    for depth in (0.02, 0.1):
        frames = scene.some_frames()
        dip = scene.flashes(30 * depth, frames)
        stars = (scene.spots(scene.sites, 30) - dip).clip(0)
        kept, beside = scene.kept_and_beside(*scene.response(dip, stars), frames)
        yield Share(f"Star of 30 σ dips by {depth:.0%}: depth kept", kept, 1)
        yield Share(f"Star of 30 σ dips by {depth:.0%}: in the frames beside", beside, 0)


def in_still_scene(denoise: Denoise) -> Iterator[Share]:
    scene = StillScene(denoise)
    for check in (_one_frame_spots, _steps, _trail, _dips):
        yield from check(scene)


def _leak(change: np.ndarray, seen: np.ndarray) -> tuple[float, float]:
    """The response, projected on the change: in the change's own plane, and in the two beside."""
    beside = np.sum(seen[1:] * change[:-1]) + np.sum(seen[:-1] * change[1:])
    return np.sum(seen * change) / np.sum(change**2), beside / np.sum(change**2)


def in_pile(denoise: Denoise) -> Iterator[Share]:
    """Every fifth photograph is swapped for another."""
    clean, noisy = simulated.unrelated_pile()
    other = simulated.unrelated_pile(seed=1)
    swapped = (np.arange(len(clean)) % 5 == 2)[:, None, None]
    seen = denoise(np.where(swapped, other.noisy, noisy)) - denoise(noisy)
    _, beside = _leak(swapped * (other.clean - clean), seen)
    yield Share("Unrelated pile: a plane in the planes beside", beside, 0, (-0.005, 0.005))


def in_cube(denoise: Denoise) -> Iterator[Share]:
    rng, (continuum, lines) = np.random.default_rng(0), simulated.cube_photons()
    for title, photons in (("lines of up to 15 σ", lines), ("lines of up to 3 σ", lines / 5)):
        # Both cubes have other lines as well, so that the two runs make the same choice.
        noisy = expose(continuum + np.roll(photons, 2, axis=0)[:, ::-1], rng).noisy
        seen = denoise(_with_photons(noisy, photons, rng)) - denoise(noisy)
        kept, beside = _leak(GAIN * photons, seen)
        yield Share(f"Spectral cube, {title}: kept", kept, 1)
        yield Share(f"Spectral cube, {title}: in the planes beside", beside, 0, (-0.005, 0.005))


def of_fixed_pattern(denoise: Denoise) -> Iterator[Share]:
    """Fitted to the result's error: a paired run would miss a pattern that the model has stored."""
    clean, noisy, _ = simulated.fixed_pattern()
    error, parts = (denoise(noisy) - clean).mean(0), simulated.pattern_parts()
    terms = np.stack([*parts.values(), np.ones_like(error)], axis=-1).reshape(error.size, -1)
    left = np.linalg.lstsq(terms, error.ravel(), rcond=None)[0]
    for name, share in zip(parts, left, strict=False):
        yield Share(f"Fixed {name}: left in the result", share, 0, (-math.inf, 1))
