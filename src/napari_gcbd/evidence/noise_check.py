"""Is the noise model right? What the reader finds in the image, beside generated noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.planes import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.figures import Figure, Pictures, Plot, Series, Table, picture, rounded
from napari_gcbd.evidence.levels import Detector, Levels
from napari_gcbd.evidence.mismatch import Comparison, Mismatch, detail, surest_places
from napari_gcbd.evidence.trial import Simulated, Trial
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture
from napari_gcbd.profile.measure import measure
from napari_gcbd.profile.noise_profile import RADIUS
from napari_gcbd.progress import Monitor

QUESTION = "Is the noise model right?"
STRENGTH_LIMITS = (np.log(1.15), np.log(1.35))
SPECTRUM_LIMITS = (0.1, 0.2)
TAIL_LIMITS = (0.1, 0.2)
_FEWEST = 8  # blocks
_NEARLY_NOTHING = 0.2  # of the noise's sigma; removing that gains under 2 dB
_UNTESTED = Remark(
    QUESTION, Outcome.UNTESTED, "The image has too few blocks to test the noise model."
)


def check_noise(
    windows: Sequence[Simulated], offset: float, seed: int, monitor: Monitor
) -> "NoiseCheck | Remark":
    found = measure([_to_read(w.trial, index) for index, w in enumerate(windows)], monitor)
    if found is None:
        return _UNTESTED
    read = [windows[window.region.image] for window in found.windows]
    if len(places := surest_places(found.readings, read)) < _FEWEST:
        return _UNTESTED
    return NoiseCheck(Comparison(found.profile, found.readings, read, places), offset, seed)


def _to_read(trial: Trial, index: int) -> Window:
    region = Region(index, (), 0, 0, *trial.good.shape)
    return Window(region, trial.values, trial.denoiser.profile.sparse, left_out=~trial.good)


@dataclass(frozen=True, repr=False)
class NoiseCheck:
    comparison: Comparison
    offset: float
    seed: int
    question = QUESTION

    @cached_property
    def mismatch(self) -> Mismatch:
        return self.comparison.mismatch()

    @cached_property
    def levels(self) -> list[Levels]:
        """One for each sample."""
        return self.comparison.levels()

    @property
    def detector(self) -> Detector | None:
        """Gain and read noise, for one sample whose variance is a line in the level."""
        return self.levels[0].detector(self.offset) if len(self.levels) == 1 else None

    @property
    def faults(self) -> dict[str, Outcome]:
        """What is wrong, of "strength", "spectrum" and "tails"."""
        limits = STRENGTH_LIMITS, SPECTRUM_LIMITS, TAIL_LIMITS
        outcomes = map(Outcome.of, np.abs(self.mismatch), limits)
        return {name: o for name, o in zip(Mismatch._fields, outcomes, strict=True) if o}

    @property
    def outcome(self) -> Outcome:
        return max(self.faults.values(), default=Outcome.PASSED)

    @property
    def sentence(self) -> str:
        if not self.faults:
            return "The model's noise has the strength, spectrum and tails of the image's."
        strength = self.mismatch.strength
        if "strength" in self.faults and self._share_removed < _NEARLY_NOTHING:
            return "The result is nearly the input: almost none of its noise was removed."
        words = {
            "strength": f"is {_amount(strength)} {'stronger' if strength > 0 else 'weaker'} than",
            "spectrum": "has another spectrum than",
            "tails": "has other tails than",
        }
        return f"The image's noise {' and '.join(words[name] for name in self.faults)} the model's."

    @property
    def _share_removed(self) -> float:
        trials = [window.trial for window in self.comparison.windows]
        removed = np.hstack([trial.residual[:, trial.good] for trial in trials])
        noise = np.mean([np.average(own.measured**2, weights=own.count) for own in self.levels])
        return float(np.sqrt(np.mean(removed**2) / noise))

    def scores(self) -> dict[str, Mismatch]:
        """The model's own noise, then two simple models made from half of the surest blocks."""
        own, rng = self.comparison, np.random.default_rng(self.seed)
        held = np.arange(len(own.places)) * 8 // len(own.places) % 2 == 0
        training, test = own.blocks()[0][~held], replace(own, places=own.places[held])
        scores = {f"Used: {own.windows[0].trial.sampler.description}": test.mismatch()}
        others = {"GMM": GaussianMixture.fit(training, rng), "Bare blocks": BareBlocks(training)}
        for name, sampler in others.items():
            windows = [Simulated.of(replace(w.trial, sampler=sampler), rng) for w in own.windows]
            scores[name] = replace(test, windows=windows).mismatch()
        return scores

    def figures(self) -> list[Figure]:
        pair = dict(zip(("Real", "Generated"), self.comparison.blocks(), strict=True))
        mosaics = {f"{name} blocks": picture(_mosaic(b), (-3, 3)) for name, b in pair.items()}
        spectra = _spectra(dict(zip(pair, self.comparison.spectra(), strict=True)))
        curves = [_curve(levels, s, len(self.levels)) for s, levels in enumerate(self.levels)]
        tables = [self._table(), *([self.detector.table()] if self.detector else [])]
        return [Pictures(mosaics), _histograms(pair), spectra, *curves, *tables]

    def _table(self) -> Table:
        rows: list[tuple[str, ...]] = [
            (name, _amount(m.strength), f"{m.spectrum:.0%}", f"{m.tails:.2f}")
            for name, m in self.scores().items()
        ]
        caption = (
            "Mismatch beyond uncertainty; zero is best. The GMM and the bare blocks are made from "
            "half of the surest blocks, and tails are scored on the other half. A model that was "
            "fitted on this very image has seen some of both."
        )
        return Table(("Model", "Strength", "Spectrum", "Tails, σ"), rows, caption)


def _amount(log_ratio: float) -> str:
    """Of a difference in strength."""
    factor = np.exp(abs(log_ratio))
    return f"{abs(np.expm1(log_ratio)):.0%}" if factor < 2 else f"{rounded(factor)} times"


def _mosaic(blocks: NDArray) -> NDArray:
    count = min(8, int(np.sqrt(len(blocks))))
    grid = blocks[: count**2].reshape(count, count, *blocks.shape[1:])
    return grid.transpose(2, 0, 3, 1, 4).reshape(-1, count * bands.SIZE, count * bands.SIZE)


def _histograms(pair: dict[str, NDArray]) -> Plot:
    values = {name: detail(blocks) for name, blocks in pair.items()}
    reach = 1.2 * max(np.quantile(np.abs(v), 0.9995) for v in values.values()) + 1e-9
    edges = np.linspace(-reach, reach, 42)
    middles = (edges[1:] + edges[:-1]) / 2
    series = tuple(
        Series(name, middles, np.histogram(v, edges)[0] / v.size) for name, v in values.items()
    )
    return Plot("Histogram", "Noise, σ", "Share of pixels", series, log_y=True)


def _spectra(pair: dict[str, NDArray]) -> Plot:
    ring = np.rint(RADIUS).astype(int).ravel()
    frequency = np.arange(1, ring.max() + 1) / (2 * bands.SIZE)
    means = {
        name: np.bincount(ring, bands.unpool(power).mean(0).ravel()) / np.bincount(ring)
        for name, power in pair.items()
    }
    series = tuple(Series(name, frequency, mean[1:]) for name, mean in means.items())
    return Plot(
        "Power spectrum", "Cycles per pixel", "Power, σ²", series, log_y=True, span=(0.5, 2)
    )


def _curve(levels: Levels, sample: int, samples: int) -> Plot:
    error = levels.measured * levels.uncertainty
    series = (
        Series("Real", levels.level, levels.measured, error, "points"),
        Series("Generated", levels.level, levels.modelled, style="both"),
    )
    title = "Noise against level" + f": {'RGB'[sample]}" * (samples == 3)
    return Plot(title, "Level", "σ", series, span=(0, levels.modelled.max() * 1.1))
