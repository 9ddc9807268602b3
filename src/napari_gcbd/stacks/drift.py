"""Measuring how a movie drifts and shakes as a whole, and moving its frames to match."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from napari_gcbd.signal.filters import blurred, box, ramp

_FURTHEST = 64  # pixels, and a third of the frame's side; within the halo of a tile
_SIDE = 256  # of the part that is searched. Its shifts are good to a few hundredths of a pixel
_ROUNDS = 3
_BRIGHT = 4.0  # sigmas, at which detail saturates, so that one bright mover does not lead
_SURE = 6.0  # standard errors of a match. Noise alone reaches 4.5 somewhere in the search
_LEAST_GAIN = 0.03  # of what varies between frames. Aligning noise alone gains about 0.01
_LEAST_STILL = 0.5  # of the structure. Spots that each go their own way can be aligned to 0.3
_COVERED = (0.5, 0.9)  # shares of good pixels nearby. The edge of a hole would pass for detail
_WHOLE = 0.9  # of the usual number of good pixels. A frame with fewer matches best off centre
_LOBES = 6  # of the Lanczos kernel, which then passes 94% of white noise at the worst shift


def _detail(frames: Tensor, sigma: Tensor, good: Tensor) -> Tensor:
    """(frames, height, width) of the busiest part, band-passed and tapered."""
    rows, columns = (slice(at, at + _SIDE) for at in _busiest(frames.mean(0).div_(sigma).mean(0)))
    grey, sigma = frames[..., rows, columns].mean(1), sigma[:, rows, columns].mean(0)
    detail = blurred(grey - box(grey, 15)).div_(sigma * _BRIGHT).tanh_()
    detail *= ramp(box(good[..., rows, columns].all(1).float(), 15), _COVERED)
    for axis in (1, 2):
        place = torch.arange(detail.shape[axis], device=detail.device) + 0.5
        taper = (torch.minimum(place, place.flip(0)) / 6).clamp_(max=1)
        detail *= taper[:, None] if axis == 1 else taper
    return detail


def _busiest(mean: Tensor) -> list[int]:
    energy = (box(mean[None], 3) - box(mean[None], 15)).abs_()
    side = [min(_SIDE, length) for length in mean.shape]
    scores = F.avg_pool2d(energy, side, 32)[0]
    return [32 * int(at) for at in divmod(int(scores.argmax()), scores.shape[1])]


def _phases(shift: NDArray, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """What a spectrum is multiplied by to undo a shift."""
    rows = np.exp(2j * np.pi * shift[0] * np.fft.fftfreq(shape[0])).astype(np.complex64)
    columns = np.exp(2j * np.pi * shift[1] * np.fft.rfftfreq(shape[1])).astype(np.complex64)
    return torch.outer(torch.from_numpy(rows).to(device), torch.from_numpy(columns).to(device))


def _peak(match: NDArray) -> NDArray:
    """Where a cross-correlation is highest, to a fraction of a pixel by a parabola."""
    reach = [min(_FURTHEST, length // 3) for length in match.shape]
    near = match[np.ix_(*(np.arange(-n - 1, n + 2) for n in reach))]
    inner = near[1:-1, 1:-1]
    row, column = np.add(np.unravel_index(inner.argmax(), inner.shape), 1)
    lines = np.array([near[row - 1 : row + 2, column], near[row, column - 1 : column + 2]])
    bend = np.maximum(2 * lines[:, 1] - lines[:, 0] - lines[:, 2], 1e-20)
    fraction = np.clip((lines[:, 2] - lines[:, 0]) / (2 * bend), -0.5, 0.5)
    return np.array([row, column]) - 1 - reach + fraction


def _spread(spectra: Tensor) -> float:
    return float(torch.view_as_real(spectra - spectra.mean(0)).square().sum())


def _helps(aligned: Tensor, spectra: Tensor) -> bool:
    """Whether the frames are clearly more alike, and most of what they show now stands still."""
    if _spread(aligned) > (1 - _LEAST_GAIN) * _spread(spectra):
        return False
    rows, half = torch.view_as_real(aligned).flatten(1), len(aligned) // 2
    lasting, brief = rows[:half].mean(0) @ rows[half:].mean(0), (rows[1:] * rows[:-1]).sum(1).mean()
    return bool(lasting > _LEAST_STILL * brief)


def measure_drift(frames: Tensor, sigma: Tensor, good: Tensor) -> NDArray:
    """How far the scene is in each frame from its usual place: (frames, 2), in pixels.

    All zero unless following it clearly helps. Each frame is matched with the sum of the others,
    since it would match its own noise where it already is.
    """
    still = np.zeros((len(frames), 2))
    if min(frames.shape[-2:]) < 16:
        return still
    covered = np.array([int(frame.count_nonzero()) for frame in good])
    whole = np.flatnonzero(covered >= _WHOLE * np.median(covered))
    if len(whole) < 2:
        return still
    detail, shifts = _detail(frames, sigma, good)[whole], still[whole]
    shape, spectra = detail.shape[1:], torch.fft.rfft2(detail)
    aligned, sure = spectra.clone(), np.zeros(len(whole), bool)
    for _ in range(_ROUNDS):
        total, before = aligned.sum(0), shifts.copy()
        for t, spectrum in enumerate(spectra):
            total -= aligned[t]
            match = torch.fft.irfft2(spectrum * total.conj(), shape).cpu().numpy()
            sure[t] = match.max() > _SURE * 1.4826 * np.median(np.abs(match[::3, ::3]))
            if sure[t]:
                shifts[t] = _peak(match)
                aligned[t] = spectrum * _phases(shifts[t], shape, spectrum.device)
            total += aligned[t]
        if np.abs(shifts - before).max() < 0.25:
            break
    if sure.mean() < 0.5 or not _helps(aligned, spectra):
        return still
    shifts = np.stack([np.interp(range(len(frames)), whole[sure], s[sure]) for s in shifts.T], 1)
    return shifts - np.median(shifts, 0)


def moved(frame: Tensor, corner: NDArray, shape: tuple[int, ...]) -> Tensor:
    """`shape` pixels from a corner that may lie between pixels, or beyond the repeated edge."""
    if not np.any(corner) and frame.shape[-2:] == shape:
        return frame
    for axis, start, length in zip((-2, -1), corner, shape, strict=True):
        if start != round(start):
            first = math.floor(start) - _LOBES + 1
            distances = first + np.arange(2 * _LOBES) - start
            weights = np.sinc(distances) * np.sinc(distances / _LOBES)
        else:
            first, weights = round(start), np.ones(1)
        index = torch.arange(first, first + length + len(weights) - 1, device=frame.device)
        source = frame.index_select(axis, index.clamp_(0, frame.shape[axis] - 1))
        frame = torch.zeros_like(source.narrow(axis, 0, length))
        for at, weight in enumerate(weights / weights.sum()):
            frame.add_(source.narrow(axis, at, length), alpha=weight)
    return frame
