"""Is the noise model right? What the reader finds in the image, beside generated noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_gcbd.arrays import bands
from napari_gcbd.arrays.planes import Region
from napari_gcbd.arrays.windows import Window
from napari_gcbd.checks.findings import Outcome, rounded
from napari_gcbd.checks.report.check import Remark
from napari_gcbd.checks.report.figures import Figure, Pictures, Plot, Series, Table, picture
from napari_gcbd.checks.report.levels import Detector, Levels
from napari_gcbd.checks.report.mismatch import Comparison, Mismatch, detail, surest_places
from napari_gcbd.checks.report.trial import Simulated, Trial
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture
from napari_gcbd.profile.measure import measure
from napari_gcbd.profile.noise_profile import RADIUS
from napari_gcbd.progress import Monitor

# A choice: past these, a difference is worth naming.
_LIMITS = Mismatch(strength=np.log(1.15), spectrum=0.1, tails=0.1)
_FEWEST = 8  # blocks
_MOST_PIXELS = 2**18
_UNTESTED = Remark(Outcome.NOTE, "The image has too few blocks to test the noise model.")


def check_noise(
    trials: Sequence[Trial], offset: float, rng: Generator, monitor: Monitor, gain_is_known: bool
) -> "NoiseCheck | Remark":
    planes = [plane for trial in trials for plane in Simulated.of(trial, rng)]
    planes = planes[:: -(-sum(plane.good.size for plane in planes) // _MOST_PIXELS)]
    sparse, grain = trials[0].denoiser.profile.sparse, trials[0].denoiser.profile.grain
    windows = [
        Window(Region(index, (), 0, 0, *plane.good.shape), plane.values, sparse, ~plane.good)
        for index, plane in enumerate(planes)
    ]
    if (found := measure(windows, monitor, grain)) is None:
        return _UNTESTED
    read = [planes[window.region.image] for window in found.windows]
    if len(places := surest_places(found.readings, read)) < _FEWEST:
        return _UNTESTED
    comparison = Comparison(found.profile, found.readings, read, places)
    return NoiseCheck(comparison, trials[0], offset, int(rng.integers(2**32)), gain_is_known)


@dataclass(frozen=True, repr=False)
class NoiseCheck:
    """It mostly explains a result and does not judge: a denoiser can bear a model that is off."""

    comparison: Comparison
    trial: Trial  # for its model
    offset: float
    seed: int
    gain_is_known: bool  # to the verdict, which has then seen how well it bore it

    @property
    def outcome(self) -> Outcome:
        doubtful = not self.gain_is_known and "spectrum" in self.faults
        return Outcome.DOUBTFUL if doubtful else Outcome.NOTE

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
    def faults(self) -> list[str]:
        """What is wrong, of "strength", "spectrum" and "tails"."""
        each = zip(Mismatch._fields, self.mismatch, _LIMITS, strict=True)
        return [name for name, gap, limit in each if abs(gap) > limit]

    @property
    def sentence(self) -> str:
        if not self.faults:
            return "The model's noise has the strength, spectrum and tails of the image's."
        strength = self.mismatch.strength
        words = {
            "strength": f"is {_amount(strength)} {'stronger' if strength > 0 else 'weaker'} than",
            "spectrum": "has another spectrum than",
            "tails": "has other tails than",
        }
        return f"The image's noise {' and '.join(words[name] for name in self.faults)} the model's."

    def scores(self) -> dict[str, Mismatch]:
        """The model's own noise, then two simple models made from half of the surest blocks."""
        own, rng = self.comparison, np.random.default_rng(self.seed)
        held = np.arange(len(own.places)) * 8 // len(own.places) % 2 == 0
        training, test = own.blocks()[0][~held], replace(own, places=own.places[held])
        scores = {f"Used: {self.trial.sampler.description}": test.mismatch()}
        others = {"GMM": GaussianMixture.fit(training, rng), "Bare blocks": BareBlocks(training)}
        for name, sampler in others.items():
            draw = replace(self.trial, sampler=sampler).unit_noise
            windows = [
                replace(w, unit_noise=draw(w.result[None], rng)[0] * w.good) for w in own.windows
            ]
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
    title = f"Noise against level: {'RGB'[sample]}" if samples == 3 else "Noise against level"
    return Plot(title, "Level", "σ", series, span=(0, levels.modelled.max() * 1.1))
