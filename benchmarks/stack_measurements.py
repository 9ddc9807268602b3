"""The same for stacks: light curves, and the places of still spots."""

from functools import partial

import numpy as np
from data import header, quiet, row, simulated, verdict
from faint_sources import SKY, Field, star
from measurements import SIGMA
from scipy import ndimage
from stored import BASE

import napari_gcbd as gcbd

FRAMES, SIDE = 48, 128


def _denoiser(stack: np.ndarray):
    model = gcbd.fit(stack, "TYX", preset=BASE, progress=quiet)
    return partial(model.apply, axes="TYX", check="off", verdict=False, progress=quiet)


def _best_blur(noisy: np.ndarray, truth: np.ndarray):
    """In space and along the stack."""
    blurs = [
        partial(ndimage.gaussian_filter, sigma=(along, across, across))
        for along in (1, 2, 4, 8)
        for across in (0.7, 1, 1.5, 2.5)
    ]
    return min(blurs, key=lambda blur: np.mean((blur(noisy) - truth) ** 2))


def _gains(noisy: np.ndarray, truth: np.ndarray, *results: np.ndarray) -> str:
    return "{:.1f} ({:.1f})".format(*map(simulated("", noisy, truth).gain, results))


def _curves(field: Field, stack: np.ndarray) -> np.ndarray:
    """(frames, sources): the flux within three sigmas."""
    inside = np.hypot(field.u, field.v) <= 3 * field.source.along
    return np.stack([(field.cut(frame) * inside).sum((1, 2)) for frame in stack])


def _wander(field: Field, stack: np.ndarray) -> float:
    """The centroids' mean squared step over eight frames, against that over one."""
    window = np.exp(-(field.u**2 + field.v**2) / (4 * field.source.along**2))
    cells = np.stack([field.cut(frame - SKY) for frame in stack]) * window
    places = np.stack([(cells * offset).sum((2, 3)) for offset in (field.u, field.v)], axis=-1)
    return np.mean((places[8:] - places[:-8]) ** 2) / np.mean(np.diff(places, axis=0) ** 2)


def _light_curve_row(fwhm: float, snr: float, event: str, size: float, seed: int) -> None:
    """The stack is denoised with and without the events, in the same noise."""
    rng = np.random.default_rng([seed, 2])
    field, frames = Field(star(fwhm), rng, SIDE), np.arange(FRAMES)[:, None]
    starts = rng.integers(12, 36, len(field.profiles))
    during = frames >= starts if event == "Step" else (frames - starts) % 12 == 0
    light = field.light(snr, SIGMA)
    change = size * np.stack([field.joined(field.cut(light) * on[:, None, None]) for on in during])
    truth = np.broadcast_to(SKY + light, change.shape)
    steady = rng.normal(truth, SIGMA)
    denoise, blur = _denoiser(steady), _best_blur(steady, truth)
    results = denoise(steady), blur(steady)
    # Each event's first frame, against the frame before it.
    first = (during[1:] > during[:-1]).nonzero()
    added, kept, blurred = (
        np.diff(_curves(field, stack), axis=0)[first].sum()
        for stack in (change, denoise(steady + change) - results[0], blur(change))
    )
    wander = [_wander(field, stack) / _wander(field, steady) for stack in results]
    row(
        f"{event} of {abs(size):.0%}, FWHM {fwhm:g}",
        f"{snr:g}; {snr * FRAMES**0.5:.0f}",
        f"{kept / added:.0%} ({blurred / added:.0%})",
        "{:.2f} ({:.1f})".format(*wander),
        _gains(steady, truth, *results),
        verdict(abs(kept / added - 1) <= 0.05),
    )


def light_curves() -> None:
    cases = [
        (3, 15, "Dip", -0.15),
        (2.2, 4, "Dip", -0.3),
        (4.5, 3, "Step", 0.3),
        (1.4, 2, "Flash", 1.0),
        (3, 1.05, "Flash", 0.5),
    ]
    header("Event", "S/N in a frame; in all", "Size", "Wander", "Gain, dB", "")
    for seed, case in enumerate(cases):
        _light_curve_row(*case, seed)
