"""Is the noise model right? The image's quietest blocks, beside generated ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.blocks import bands
from napari_gcbd.blocks.profile import RADIUS
from napari_gcbd.evidence.check import Outcome, Remark
from napari_gcbd.evidence.figures import Figure, Pictures, Plot, Series, Table, picture
from napari_gcbd.evidence.levels import Detector, Levels
from napari_gcbd.evidence.mismatch import Mismatch, detail, mismatch, power
from napari_gcbd.evidence.patches import Patches, cut_patches
from napari_gcbd.evidence.trial import Simulated
from napari_gcbd.noise.generator import NoiseGAN
from napari_gcbd.noise.paper import DCGAN
from napari_gcbd.noise.sampler import BareBlocks, GaussianMixture, Sampler

QUESTION = "Is the noise model right?"
STRENGTH_LIMITS = (np.log(1.15), np.log(1.35))
SPECTRUM_LIMITS = (0.1, 0.2)
TAIL_LIMITS = (0.1, 0.2)
_FEWEST, _ENOUGH = 8, 72  # blocks
_EMPTY = 0.15  # the scene's variance over the noise's
_KINDS = {NoiseGAN: "GAN", DCGAN: "GAN", GaussianMixture: "GMM", BareBlocks: "Blocks"}


def kind_of(sampler: Sampler) -> str:
    return _KINDS.get(type(sampler), "Filtered noise")


def check_noise(windows: Sequence[Simulated], offset: float, seed: int) -> "NoiseCheck | Remark":
    patches = cut_patches(windows)
    if len(patches) < _FEWEST:
        return Remark(
            QUESTION, Outcome.UNTESTED, "The image has too few blocks to test the noise model."
        )
    empty = max(_ENOUGH, int(np.sum(patches.busy < _EMPTY)))
    quiet = patches.quietest(max(2 * _FEWEST, min(empty, len(patches) // 4)))
    levels = [Levels.of(patches, quiet, sample) for sample in range(patches.real.shape[1])]
    return NoiseCheck(quiet, levels, kind_of(windows[0].trial.sampler), offset, seed)


@dataclass(frozen=True, repr=False)
class NoiseCheck:
    quiet: Patches
    levels: list[Levels]  # one for each sample
    kind: str  # of the model's generator
    offset: float
    seed: int
    question = QUESTION

    @cached_property
    def mismatch(self) -> Mismatch:
        """Its strength is the mean gap over all levels, with the sign of the larger part."""
        gaps = np.concatenate([levels.gaps for levels in self.levels])
        weights = np.concatenate([levels.weights for levels in self.levels])
        strength = np.copysign(np.average(np.abs(gaps), weights=weights), gaps @ weights)
        found = mismatch(self.quiet.real, self.quiet.generated, self.quiet.crowded)
        return found._replace(strength=float(strength))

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
        words = {
            "strength": f"is {abs(np.expm1(strength)):.0%} "
            + ("stronger" if strength > 0 else "weaker"),
            "spectrum": "has another spectrum",
            "tails": "has other tails",
        }
        differences = " and ".join(words[name] for name in self.faults)
        return f"The image's noise {differences} than the model's."

    @cached_property
    def held_out(self) -> tuple[Patches, dict[str, NDArray]]:
        """Half of the quiet blocks, and what each kind of noise model gives in their place."""
        held = np.arange(len(self.quiet)) * 8 // len(self.quiet) % 2 == 0
        test, training = self.quiet[held], self.quiet[~held].real
        rng = np.random.default_rng(self.seed)
        mixture = GaussianMixture.fit(detail(training), rng).draw(test.real, rng)
        return test, {
            f"{self.kind} (used)": test.generated,
            "GMM": mixture - mixture.mean((2, 3), keepdims=True),
            "Bare blocks": training,
        }

    def scores(self) -> dict[str, Mismatch]:
        """Each kind of noise model, on the same held-out blocks."""
        test, drawn = self.held_out
        return {name: mismatch(test.real, blocks, test.crowded) for name, blocks in drawn.items()}

    def figures(self) -> list[Figure]:
        test = self.held_out[0]
        pair = {"Real": test.real, "Generated": test.generated}
        mosaics = {f"{name} blocks": picture(_mosaic(b), (-3, 3)) for name, b in pair.items()}
        curves = [_curve(levels, s, len(self.levels)) for s, levels in enumerate(self.levels)]
        tables = [self._table(), *([self.detector.table()] if self.detector else [])]
        return [Pictures(mosaics), _histograms(pair), _spectra(pair), *curves, *tables]

    def _table(self) -> Table:
        rows: list[tuple[str, ...]] = [
            (name, f"{abs(np.expm1(m.strength)):.0%}", f"{m.spectrum:.0%}", f"{m.tails:.2f}")
            for name, m in self.scores().items()
        ]
        caption = (
            f"Mismatch beyond chance on {len(self.held_out[0])} held-out blocks; zero is best. "
            "Faint scene adds to their low frequencies, and is not counted. The GMM and the bare "
            "blocks are made from the other quiet blocks. A model that was fitted on this very "
            "image has seen some of both."
        )
        return Table(("Model", "Strength", "Spectrum", "Tails, σ"), rows, caption)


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
        name: (np.bincount(ring, power(blocks).mean((0, 1)).ravel()) / np.bincount(ring))[1:]
        for name, blocks in pair.items()
    }
    series = (
        Series("Real, with scene", frequency, means["Real"]),
        Series("Generated", frequency, means["Generated"]),
    )
    return Plot(
        "Power spectrum", "Cycles per pixel", "Power, σ²", series, log_y=True, span=(0.5, 2)
    )


def _curve(levels: Levels, sample: int, samples: int) -> Plot:
    series = (
        Series("Real", levels.level, levels.measured, levels.measured * levels.error, "points"),
        Series("Generated", levels.level, levels.modelled, style="both"),
    )
    title = "Noise against level" + f": {'RGB'[sample]}" * (samples == 3)
    return Plot(title, "Level", "σ", series, span=(0, levels.modelled.max() * 1.1))
