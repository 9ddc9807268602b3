"""A before-and-after picture of the sample images."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_gcbd import pipeline, samples
from napari_gcbd.batch.options import BatchOptions
from napari_gcbd.files import formats
from napari_gcbd.files.claims import claimed
from napari_gcbd.files.image import Image

_SIDE, _GAP = 256, 6


def write_demo(out: Path, options: BatchOptions) -> None:
    formats.check(out, Image(np.zeros((1, 1), np.uint8), "YX"), overwrite=options.overwrite)
    with claimed(out):
        formats.write(out, Image(_picture(options), "YX", "demo"), overwrite=options.overwrite)
    options.say(f"Wrote {out}: noisy on the left, denoised on the right.")


def _picture(options: BatchOptions) -> NDArray:
    scenes = {
        "microscope frame": samples.microscopy_stack(1, _SIDE)[0],
        "star field": samples.star_field(_SIDE),
    }
    rows = []
    for name, noisy in scenes.items():
        options.say(f"Denoising a simulated {name}.")
        rows.append(_side_by_side(noisy, pipeline.denoise(noisy, "YX", **options.training)))
    return np.vstack(rows)


def _side_by_side(noisy: NDArray, clean: NDArray) -> NDArray:
    """Both under one contrast, in white frames."""
    low, high = np.percentile(noisy, (1, 99.5))
    grey = [np.rint(255 * ((a - low) / (high - low)).clip(0, 1)) for a in (noisy, clean)]
    return np.hstack([np.pad(a, _GAP // 2, constant_values=255) for a in grey]).astype(np.uint8)
