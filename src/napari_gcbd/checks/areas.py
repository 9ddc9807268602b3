"""Where a plain blur would have done better, and why; and how much lower the noise is."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.blocks.profile.curve import UNREAD
from napari_gcbd.checks.band_errors import CELL, Errors, estimate_errors, in_cells
from napari_gcbd.checks.findings import Finding, Outcome
from napari_gcbd.checks.places import Place
from napari_gcbd.checks.reading import Sample
from napari_gcbd.checks.spots import Spot
from napari_gcbd.signal import bands

# A result is bad where it is 1.5 dB behind the best blur on a tenth of the image. The estimate
# is smoother than the truth, so it is held to 1 dB.
_BEHIND, _SHARE = 10**0.1, 0.1
_FAR_BEHIND = 2.0  # times the blur's error: lost detail then fails
_MOSTLY = 0.6  # of the area
_UNCHANGED = 0.2  # of the noise's sigma: removing that gains under 2 dB
_INVISIBLE = 0.01  # of the image's contrast: about one step of an 8-bit display
_UNSEEN, _MISREAD = 1.2, 3.0  # tuned: of the detail that is lost; and of the uncertainty squared
REFIT = "fit a model on this image alone, with its map of variance if it has one"


def behind(errors: Errors, blur: int) -> NDArray:
    """For each cell: above one, the result's error is clearly larger than this blur's."""
    return errors.result.clip(0) / (_BEHIND * errors.blurs[blur] + 1e-30)


class Areas:
    def __init__(self, samples: Sequence[Sample], spots: Sequence[Spot]) -> None:
        self.samples, self.errors = samples, [estimate_errors(own) for own in samples]
        self.best_blur = int(np.argmin(sum(own.blurs.sum((1, 2)) for own in self.errors)))
        self.tested = []  # cells with noise, and without a spot, which keeps its noise
        for sample in samples:
            free = sample.good.any(0).astype(float)
            for spot in spots:
                free[spot.box] *= spot.sample is not sample
            self.tested.append(in_cells(free) > CELL**2 / 2)

    @cached_property
    def is_unchanged(self) -> bool:
        """Beside the noise, or in an image that had next to none."""
        noisy, removed, variance = np.hstack([own.colours[0][:, own.good] for own in self.samples])
        contrast = np.subtract(*np.quantile(noisy, (0.84, 0.16))) / 2
        least = max(_UNCHANGED * np.sqrt(variance.mean()), _INVISIBLE * contrast)
        return bool(np.sqrt(np.mean(removed**2)) < least)

    @property
    def uncertainty(self) -> float:
        """The reader's, of the noise's log sigma."""
        return float(np.median(np.hstack([c.uncertainty for c in self.samples[0].profile.curves])))

    @property
    def improvement_db(self) -> float:
        """With margins, since detail as fine as the noise passes for it."""
        before, after, kept = (sum(own[part].sum() for own in self.errors) for part in range(3))
        share = np.hypot(after, _UNSEEN * (after - kept)) / before
        # Noise in bands that the reader is unsure of may be left unseen, as JPEG's blotches are.
        profile = self.samples[0].profile
        unsure = (bands.unpool(profile.spectrum_uncertainty) - UNREAD).clip(0)
        share += np.mean(profile.spectrum * unsure**2) + _MISREAD * self.uncertainty**2
        return float(-10 * np.log10(share))

    @property
    def unremoved(self) -> float:
        """The share of the noise that is left with no specimen to excuse it."""
        return float(
            np.divide(*np.sum([(e.unremoved.sum(), e.noisy.sum()) for e in self.errors], 0))
        )

    def flagged(self, factor: float = 1) -> list[NDArray]:
        pairs = zip(self.errors, self.tested, strict=True)
        return [tested & (behind(errors, self.best_blur) > factor) for errors, tested in pairs]

    def noise_left(self) -> Finding | None:
        if not (found := self._place(noisy=True, factor=1)):
            return None
        sentence = f"Noise that a plain blur would remove is left {found[0]}: {REFIT}."
        return Finding(Outcome.DOUBTFUL, sentence, found[1])

    def detail_lost(self, strength: float) -> Finding | None:
        if not (found := self._place(noisy=False, factor=1)):
            return None
        far = self._place(noisy=False, factor=_FAR_BEHIND / _BEHIND)
        sentence = f"Real detail was removed with the noise {found[0]}: lower the strength."
        outcome = Outcome.FAILED if far else Outcome.DOUBTFUL
        return Finding(outcome, sentence, found[1], {"strength": strength / 2})

    def _place(self, noisy: bool, factor: float) -> tuple[str, Place] | None:
        """Where the result is behind, if that is enough of the image and this is the main cause."""
        flagged = self.flagged(factor)
        by_noise = [errors.kept_noise > errors.result / 2 for errors in self.errors]
        caused = [own & (cause == noisy) for own, cause in zip(flagged, by_noise, strict=True)]
        count, total, tested = (sum(map(np.sum, own)) for own in (caused, flagged, self.tested))
        if total <= _SHARE * tested or count < total / 3:
            return None
        worst = int(np.argmax([own.sum() for own in caused]))
        # Errors in coarse bands are smeared widely, so the place is halfway up to the peak.
        ratio = behind(self.errors[worst], self.best_blur)
        core = caused[worst] & (ratio >= np.sqrt(np.quantile(ratio[caused[worst]], 0.9)))
        labels, _ = ndimage.label(core)
        largest = ndimage.find_objects(labels)[np.bincount(labels.ravel())[1:].argmax()]
        pixels = (slice(CELL * span.start, CELL * span.stop) for span in largest)
        words = "in most of the image" if count > _MOSTLY * tested else "mainly {place}"
        return words, self.samples[worst].excerpt.place(*pixels)
