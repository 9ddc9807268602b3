"""Evidence for every pixel of the image, computed in the tiles that a result is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes, as_floats
from napari_gcbd.checks.areas import behind
from napari_gcbd.checks.band_errors import estimate_errors, on_pixels
from napari_gcbd.checks.excerpts import Excerpt, Place
from napari_gcbd.checks.reading import read_noise
from napari_gcbd.checks.report.trial import Trial
from napari_gcbd.checks.report.uncertainty import standard_error
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.stretch import Stretch

Kind = Literal["residual", "excess", "standard_error"]
_MOST_PLANES = 8  # of a tile, which bounds the memory


@dataclass(frozen=True)
class Measure:
    """An operation for a `Plan`."""

    kind: Kind
    samplers: dict[Channel, Sampler]
    blurs: dict[Channel, int]  # the best, of the channels that could be tested
    seed: int

    @property
    def needs_float32(self) -> bool:
        """A response is a small difference of two results, which bf16's rounding would swamp."""
        return self.kind == "standard_error"

    @property
    def finds_noise(self) -> bool:
        return self.kind == "residual"

    def start(self, stored: NDArray) -> NDArray:
        return as_floats(stored) * (0 if self.kind == "residual" else np.nan)

    def update(self, result: NDArray, found: NDArray) -> None:
        result[:] = found

    def __call__(self, stretch: Stretch) -> NDArray:
        trial = Trial(stretch, self.samplers[stretch.channel])
        if self.kind == "residual":
            return np.where(np.isnan(trial.values), np.nan, trial.residual)
        if self.kind == "standard_error":
            return standard_error(trial, np.random.default_rng(self.seed))
        return self._excess(trial)

    def _excess(self, trial: Trial) -> NDArray:
        """The planes of a movie's tile share one map."""
        excess = np.full(trial.values.shape, np.nan)
        if (blur := self.blurs.get(trial.stretch.channel)) is None:
            return excess
        some = slice(None, None, -(-len(excess) // _MOST_PLANES))
        tile = Planes(trial.values[some], "QSYX", mosaic=False)
        whole = Place(tile, tuple(slice(0, length) for length in tile.shape))
        grain = trial.denoiser.profile.grain
        for reading in read_noise(
            [Excerpt(tile.data, trial.result[some], whole)], grain, Monitor("map")
        ):
            ratio = on_pixels(behind(estimate_errors(reading), blur), excess.shape[2:])
            excess[:] = np.where(trial.good[:, None], ratio, np.nan)
        return excess
