"""Where a plain blur would have done better, and why; and how much lower the noise is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.checks.band_errors import CELL, Errors, estimate_errors, in_cells
from napari_gcbd.checks.findings import Finding, Outcome, rounded
from napari_gcbd.checks.patterns import may_be_texture
from napari_gcbd.checks.places import Place
from napari_gcbd.checks.reading import Reading
from napari_gcbd.checks.sources import Sources

# A result is bad where it is 1.5 dB behind the best blur on a tenth of the image. The estimate
# is smoother than the truth, so it is held to 1 dB.
_BEHIND, _SHARE = 10**0.1, 0.1
_FAR_BEHIND = 2.0  # times the blur's error: lost detail then fails
_MOSTLY = 0.6  # of the area
_UNCHANGED = 0.2  # of the noise's sigma: removing that gains under 2 dB
_INVISIBLE = 0.01  # of the image's contrast: about one step of an 8-bit display
_UNSURE = 0.1  # the reader's uncertainty, past which estimates on real images were 3 dB too high
# Fitted on two thirds of the benchmark. A real denoiser is no perfect posterior mean, so its error
# is a fifth larger; and chance adds a little of the noise to an estimate that should be zero.
_IMPERFECTION, _BY_CHANCE = 0.2, 0.004
_LEAST_SHARE = 0.005  # of the noise, that the estimate can resolve: kept sources hide that much


def behind(errors: Errors, blur: int) -> NDArray:
    """For each cell: above one, the result's error is clearly larger than this blur's."""
    return errors.result.clip(0) / (_BEHIND * errors.blurs[blur] + 1e-300)


@dataclass(frozen=True, repr=False)
class Areas:
    readings: Sequence[Reading]
    errors: list[Errors]
    tested: list[NDArray]  # cells with noise, and without a source, which keeps its noise

    @staticmethod
    def of(readings: Sequence[Reading], sources: Sources) -> "Areas":
        tested = [
            in_cells(1.0 * (own.good.any(0) & ~sources.cover(own))) > CELL**2 / 2
            for own in readings
        ]
        return Areas(readings, [estimate_errors(own) for own in readings], tested)

    @cached_property
    def best_blur(self) -> int:
        return int(np.argmin(sum(errors.blurs.sum((1, 2)) for errors in self.errors)))

    @cached_property
    def is_unchanged(self) -> bool:
        """Beside the noise, or in an image that had next to none."""
        noisy, removed, variance = np.hstack([np.array(r.grey)[:, r.good] for r in self.readings])
        contrast = np.subtract(*np.quantile(noisy, (0.84, 0.16))) / 2
        least = max(_UNCHANGED * np.sqrt(variance.mean()), _INVISIBLE * contrast)
        return bool(np.sqrt(np.mean(removed**2)) < least)

    @property
    def uncertainty(self) -> float:
        """The reader's, of the noise's log sigma."""
        curves = self.readings[0].profile.curves
        return float(np.median(np.hstack([curve.uncertainty for curve in curves])))

    @cached_property
    def improvement_db(self) -> float | None:
        """None where the noise is too hard to tell from detail."""
        if self.uncertainty > _UNSURE or may_be_texture(self.readings[0].profile):
            return None
        return decibels(*(sum(own[part].sum() for own in self.errors) for part in (0, 1)))

    def flagged(self, factor: float = 1) -> list[NDArray]:
        pairs = zip(self.errors, self.tested, strict=True)
        return [tested & (behind(errors, self.best_blur) > factor) for errors, tested in pairs]

    def noise_left(self) -> Finding | None:
        if not (place := self._place(noisy=True, factor=1)):
            return None
        sentence = f"Noise is left {place[0]}: a plain blur would remove more."
        return Finding(Outcome.DOUBTFUL, sentence, place[1])

    def detail_lost(self) -> Finding | None:
        if not (place := self._place(noisy=False, factor=1)):
            return None
        far = self._place(noisy=False, factor=_FAR_BEHIND / _BEHIND)
        sentence = f"Real detail was removed with the noise {place[0]}."
        outcome = Outcome.FAILED if far else Outcome.DOUBTFUL
        return Finding(outcome, sentence, place[1], {"strength": 0.5})

    def _place(self, noisy: bool, factor: float) -> tuple[str, Place | None] | None:
        """Where the result is behind, if that is enough of the image and this is the main cause."""
        flagged = self.flagged(factor)
        share = sum(map(np.sum, flagged)) / max(1, sum(map(np.sum, self.tested)))
        by_noise = [errors.kept_noise > errors.result / 2 for errors in self.errors]
        caused = [own & (cause == noisy) for own, cause in zip(flagged, by_noise, strict=True)]
        count, total = sum(map(np.sum, caused)), sum(map(np.sum, flagged))
        if share < _SHARE or count < total / 3:
            return None
        if share * count / total > _MOSTLY:
            return "in most of the image", None
        worst = int(np.argmax([own.sum() for own in caused]))
        # Errors in coarse bands are smeared widely, so the place is halfway up to the peak.
        ratio = behind(self.errors[worst], self.best_blur)
        core = caused[worst] & (ratio >= np.sqrt(np.quantile(ratio[caused[worst]], 0.9)))
        labels, _ = ndimage.label(core)
        largest = ndimage.find_objects(labels)[np.bincount(labels.ravel())[1:].argmax()]
        pixels = (slice(CELL * span.start, CELL * span.stop) for span in largest)
        return "mainly {place}", self.readings[worst].excerpt.place.area(*pixels)


def decibels(before: float, after: float) -> float:
    """The improvement from one estimated error to another."""
    share = after / (before + 1e-300)
    share *= 1 + _IMPERFECTION * max(1 - share, 0)
    return float(-10 * np.log10(max(share - _BY_CHANCE, 0.7 * share, _LEAST_SHARE)))


def improvement_in_words(improvement_db: float) -> str:
    factor = 10 ** (abs(improvement_db) / 20)
    if improvement_db < 0:
        return f"Errors are about {rounded(factor)} times larger than in the input."
    if factor**-2 < 1.001 * _LEAST_SHARE:
        return f"Noise is about {rounded(factor)} times lower, or more."
    return f"Noise is about {rounded(factor)} times lower."
