"""Evidence for every pixel of the image, computed in the tiles that a result is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from napari_gcbd.arrays.channels import Channel
from napari_gcbd.arrays.planes import Planes, as_floats
from napari_gcbd.checks.areas import behind
from napari_gcbd.checks.band_errors import estimate_errors, on_pixels
from napari_gcbd.checks.excerpts import Excerpt
from napari_gcbd.checks.reading import read_noise
from napari_gcbd.checks.trial import ModelledTrial, Trial
from napari_gcbd.noise.sampler import Sampler
from napari_gcbd.progress import Monitor
from napari_gcbd.stacks.stretch import Stretch

Kind = Literal["residual", "excess", "standard_error"]
_MOST_PLANES = 8  # of a tile, which bounds the memory
_DRAWS = 4
_DETAILED = 0.02  # the share of the noise that is kept, from where an area is not flat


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
        trial = Trial([stretch])
        if self.kind == "residual":
            return np.where(np.isnan(trial.values), np.nan, trial.residual)
        own = ModelledTrial(trial, self.samplers[stretch.channel])
        if self.kind == "standard_error":
            found = _standard_error(own, np.random.default_rng(self.seed))
        else:
            found = _excess(own, self.blurs.get(stretch.channel))
        return np.where(own.good[:, None], np.broadcast_to(found, trial.values.shape), np.nan)


def _excess(own: ModelledTrial, blur: int | None) -> NDArray:
    """The planes of a movie's tile share one map."""
    some = slice(None, None, -(-len(own.good) // _MOST_PLANES))
    tile = Planes(own.trial.values[some], "QSYX", mosaic=False)
    whole = Excerpt(tile, tuple(slice(0, n) for n in tile.shape), tile.data, own.trial.result[some])
    if blur is None or not (read := read_noise([whole], own.profile.grain, Monitor("map"))):
        return np.array(np.nan)
    return on_pixels(behind(estimate_errors(read[0]), blur), own.good.shape[1:])


def _standard_error(own: ModelledTrial, rng: Generator) -> NDArray:
    """For a posterior mean with Jacobian J and a draw n of the noise, n·(Jn) is the squared error.

    That is Tweedie's formula, and needs a wide average to settle. (Jn)² is the noise that is kept:
    it follows fine structure, where about as much again is lost in detail.
    """
    sigma, good = own.sigma(own.trial.result), own.good[:, None]
    whole, kept = np.zeros((2, *sigma.shape))
    for _ in range(_DRAWS):
        passed = own.trial.response(noise := sigma * own.unit_noise(rng)) * good
        whole += noise * passed / _DRAWS
        kept += passed**2 / _DRAWS

    def local(values: NDArray, width: float) -> NDArray:
        total, weight = (
            ndimage.gaussian_filter(v, width, axes=(2, 3)) for v in (values, 1.0 * good)
        )
        return total / np.maximum(weight, 1e-9)

    kept = local(kept, 1.5)
    lost = kept * np.minimum(1, kept / sigma**2 / _DETAILED)
    return np.sqrt(np.maximum(local(whole, 2), kept + lost))
