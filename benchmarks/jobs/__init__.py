"""What people denoise for, done on the input, after the best plain filter, and on our result.

python benchmarks/publish.py jobs.segments jobs.tracks
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby

import numpy as np
import stored
from data import header, quiet, row, verdict

import napari_gcbd as gcbd
from jobs import modulation, segmenting, sources, traces, tracking
from jobs.scoring import Denoise, Score

SEED = 12


def _denoised(image: np.ndarray | gcbd.Image, axes: str) -> np.ndarray:
    return gcbd.denoise(image, axes, verdict=False, progress=quiet)


def _table(title: str, job: Callable[[Denoise, int], Iterable[Score]]) -> None:
    def measured() -> list[tuple]:
        return [tuple(np.array(part).item() for part in score) for score in job(_denoised, SEED)]

    scores = [Score(*own) for own in stored.remembered(f"jobs_{title}", measured)]
    measures = list(dict.fromkeys(score.measure for score in scores))
    header(title, *measures, "Target")
    for case, group in groupby(scores, lambda score: score.case):
        own = list(group)
        cells = ["{:{f}}; {:{f}}; **{:{f}}**".format(*s[2:5], f=s.form) for s in own]
        row(case, *cells, ", ".join(verdict(s.met) for s in own if s.met is not None))


segments = partial(_table, "Segmenting", segmenting.scores)
tracks = partial(_table, "Tracking", tracking.scores)
activity = partial(_table, "Traces", traces.scores)
stripes = partial(_table, "Structured illumination", modulation.stripes)
lifetimes = partial(_table, "Lifetimes", modulation.lifetimes)
stars = partial(_table, "Stars", sources.stars)
lines = partial(_table, "Emission lines", sources.lines)
