"""The same for stacks: light curves, the places of still spots, emission lines and transients."""

from functools import partial

import numpy as np
from data import header, quiet, row, simulated, verdict
from faint_sources import SKY, Field, star
from measurements import SIGMA
from scipy import ndimage, signal
from stored import BASE

import napari_gcbd as gcbd

FRAMES, SIDE = 48, 128


def _denoiser(stack: np.ndarray, axes: str = "TYX"):
    model = gcbd.fit(stack, axes, preset=BASE, progress=quiet)
    return partial(model.apply, axes=axes, check="off", progress=quiet)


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


def _line_row(snr: float, width: float, continuum: float, axes: str, seed: int) -> None:
    rng = np.random.default_rng([seed, 3])
    field = Field(star(3), rng, 3 * SIDE // 2)
    offsets = (np.arange(FRAMES)[:, None] - rng.uniform(0, 24, len(field.profiles))) % 24 - 12
    spectra = np.exp(-0.5 * (offsets / width) ** 2)
    # There are two lines in each spectrum. A continuum must be fitted too, which costs S/N.
    fitted = spectra - spectra.mean(0) if continuum else spectra
    light = field.cut(field.light(snr / np.sqrt(np.mean(fitted**2) * FRAMES / 2), SIGMA))
    texture = ndimage.gaussian_filter(rng.normal(size=(3 * SIDE // 2,) * 2), 4)
    beneath = SKY + continuum * SIGMA * texture / texture.std()
    truth = beneath + np.stack([field.joined(light * on[:, None, None]) for on in spectra])
    noisy = rng.normal(truth, SIGMA)
    results = _denoiser(noisy, axes)(noisy), _best_blur(noisy, truth)(noisy)

    def measured(cube: np.ndarray) -> np.ndarray:
        curves, near = _curves(field, cube - beneath), np.abs(offsets) <= 3 * width
        curves -= np.mean(curves, axis=0, where=~near)
        spread = np.average(offsets**2, weights=curves * spectra**0.5)
        return np.array([curves[near].sum(), spread**0.5])

    # The input's measurements are unbiased, but too noisy to compare with.
    kept, blurred = (measured(result) / measured(truth) for result in results)
    row(
        f"FWHM {2.355 * width:.1f} planes, on {'a textured' if continuum else 'no'} continuum",
        axes[0],
        snr,
        *(f"{a:.0%} ({b:.0%})" for a, b in zip(kept, blurred, strict=True)),
        _gains(noisy, truth, *results),
        verdict(np.abs(kept - 1).max() <= 0.1),
    )


def emission_lines() -> None:
    header("Lines", "Axis", "S/N", "Flux", "Width", "Gain, dB", "")
    for seed, case in enumerate(
        [(7, 1.2, 0, "ZYX"), (9, 1.6, 1, "ZYX"), (7, 1.6, 0, "QYX"), (7, 2.5, 1, "QYX")]
    ):
        _line_row(*case, seed)


def transients() -> None:
    """Of ΔF/F 0.25, in cells of 0.8 photons a pixel over a background of 0.5."""
    rng, frames, (y, x) = np.random.default_rng(4), 300, np.indices((96, 96))
    centres = np.argwhere(np.ones((4, 4))) * 22 + rng.uniform(11, 19, (16, 2))
    discs = np.stack([np.hypot(y - a, x - b) < rng.uniform(3.5, 5.5) for a, b in centres])
    activity = signal.lfilter([1], [1, -0.9], rng.random((frames, 16)) < 0.02, axis=0)
    cells = 0.8 * ndimage.gaussian_filter(1.0 * discs, 0.8, axes=(1, 2))
    truth = 0.5 + np.tensordot(1 + 0.25 * activity, cells, 1)
    noisy = 1.0 * rng.poisson(truth)
    results = _denoiser(noisy)(noisy), _best_blur(noisy, truth)(noisy)

    def traces(movie: np.ndarray) -> np.ndarray:
        sums = np.tensordot(movie, 1.0 * discs, ((1, 2), (1, 2)))
        return sums - sums.mean(0)

    true, raw, *others = map(traces, (truth, noisy, *results))
    heights = [np.sum(trace * true) / np.sum(raw * true) for trace in others]
    noises = [np.std(trace - true) / np.std(raw - true) for trace in others]
    header("Transients", "Height", "Error of the traces", "Gain, dB")
    shares = ("{:.0%} ({:.0%})".format(*pair) for pair in (heights, noises))
    row("ΔF/F 0.25", *shares, _gains(noisy, truth, *results))
