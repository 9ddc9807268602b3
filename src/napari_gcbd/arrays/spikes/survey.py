"""Setting the rule for one channel from a sample of it, and whether its spikes may be removed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.spikes.detail import photon_and_sigma, spills_of_points, wider_detail
from napari_gcbd.arrays.spikes.rule import Candidates, Rule

SHARP = "the specimen itself may be as sharp as a pixel"
ALONE = "the image shows nothing wider, so they may be the specimen"

# Shares of a peak on the next pixel. A Gaussian's is 0.7 at a FWHM of 2.8, 0.5 at 2, 0.22 at 1.35
# and 0.04 at 0.9.
_WIDEST, _UNKNOWN, _UNDERSAMPLED, _NO_SPILL = 0.7, 0.5, 0.22, 0.04
_FEWEST_POINTS, _FEWEST_SHOWN = 3, 9  # that say how sharp the detail is; pixels that show any
_LONG = 5  # pixels, of a track that no chance row of photons makes
_TO_ONE_SIDE = 0.03  # the mean spill. Hot pixels on a texture have about 0.01, and clusters 0.03
_RARE = 0.002  # of the pixels
_ODDS = 10  # of spikes to all that could be taken for them, from which each needs less proof


class Finding(NamedTuple):
    rule: Rule | None = None  # none where nothing is to be sought
    seen: bool = False  # whether the sample has spikes, or what looks like them
    doubt: str = ""  # why they must stay


@np.errstate(all="ignore")
def survey(piles: Sequence[NDArray], mosaic: bool, is_whole: bool) -> Finding:
    """Each pile is (planes, height, width). `is_whole` if the channel has no other pixels."""
    found = [Candidates(pile, mosaic) for pile in piles]
    if not (suspects := _count(found, Rule(_WIDEST))) and is_whole:
        return Finding()
    photon, sigma = _photon_and_sigma(found)
    rule = Rule(_UNKNOWN, photon or 0.0)
    points = np.concatenate([spills_of_points(own.pixels) for own in found])
    shown, edges = wider_detail([own.values for own in found], sigma, rule)
    has_points = len(points) >= _FEWEST_POINTS
    if has_points or (points < _UNKNOWN).any():
        rule = replace(rule, spill=min(float(np.quantile(points, 0.25)), _WIDEST))
    count, size, doubt = _count(found, rule), sum(pile.size for pile in piles), ""
    if rule.spill < _UNDERSAMPLED or _spill_together(found, rule, has_points):
        doubt = SHARP
    elif not has_points and (photon is None or shown < _FEWEST_SHOWN):
        doubt = ALONE
    else:
        # Noise and texture have as many dips as peaks, and spikes have none.
        dips = [Candidates(-own.values, False) for own in found if count]
        lenient = replace(rule, tail=4.2, sure=1.0)
        many, far_out = _count(found, lenient), _count(found, replace(lenient, tail=rule.tail))
        others = len(points) + _count(dips, lenient)
        if max(_ODDS * others, _RARE / 2 * size) < many < 5 * far_out:  # noise falls off faster
            rule = lenient
        elif count < 2 * _count(dips, rule) + edges:
            doubt = SHARP
    # Where many are in doubt they are photons or texture, and part of what is to be read.
    crowd = doubt and count > _RARE * size
    sought = not crowd and (count or not is_whole)
    return Finding(rule if sought else None, bool(suspects if doubt else count), doubt)


def _count(found: Sequence[Candidates], rule: Rule) -> int:
    return sum(int(own.spikes(rule).sum()) for own in found)


def _photon_and_sigma(found: Sequence[Candidates]) -> tuple[float | None, float]:
    """Single photons must count in it, and spikes not. So it starts with nearly all, and falls."""
    chosen = [own.spikes(Rule(_WIDEST)) & (own.length >= _LONG) for own in found]
    for _ in range(4):
        pairs = list(zip(found, chosen, strict=True))
        photon, sigma = photon_and_sigma([np.where(a.mask(b), np.nan, a.values) for a, b in pairs])
        more = [before | own.spikes(Rule(_WIDEST, photon or 0.0)) for own, before in pairs]
        if all(map(np.array_equal, more, chosen)):
            break
        chosen = more
    return photon, sigma


def _spill_together(found: Sequence[Candidates], rule: Rule, has_points: bool) -> bool:
    """Narrow stars that are too faint to show their wings alone show them together.

    A ray spills to one side, as does a star that is narrower still. So that counts only where no
    points of light show how wide the stars are.
    """
    parts, loose = [], rule if has_points else replace(rule, sure=1.0)
    for own in found:
        group, run, height, beyond, _ = own.ends
        compact = own.spikes(loose) & ~own.is_track
        parts.append(np.array([run, height, beyond, own.sigma[group]])[:, compact[group]])
    run, height, beyond, sigma = np.hstack(parts)
    if len(run) <= 4:
        return False
    if has_points:
        return bool(np.quantile(beyond / height, 0.5 - len(run) ** -0.5) > _NO_SPILL)
    return bool(beyond.sum() > max(_TO_ONE_SIDE * run @ height, 2.5 * np.linalg.norm(sigma)))
